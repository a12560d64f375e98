package receiver_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/receiver"
	"github.com/perch/perch/scheme"
)

// ledger starts each id once, and fails at one.
type ledger struct {
	sync.Mutex
	started map[string]string
	failsAt string
}

func (l *ledger) Start(_ context.Context, ev event.Event) error {
	l.Lock()
	defer l.Unlock()
	if ev.ID == l.failsAt {
		return errors.New("the disk is full")
	} else if _, again := l.started[ev.ID]; again {
		return event.ErrDuplicate
	}
	l.started[ev.ID] = string(ev.Body)
	return nil
}

type endpoint struct {
	*ledger
	scheme   scheme.Imitator
	receiver *receiver.Receiver
	source   string
}

func newEndpoint(t *testing.T, name string, source receiver.Source) endpoint {
	kind, _ := scheme.Lookup(name)
	source.Name = "s"
	source.Scheme, _ = kind.New(scheme.Options{Secrets: []string{kind.NewSecret()}})
	l := &ledger{started: map[string]string{}}
	r, err := receiver.New(receiver.Options{Starter: l, Sources: []receiver.Source{source}, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	return endpoint{l, source.Scheme.(scheme.Imitator), r, source.Name}
}

func (e endpoint) sign(body []byte) scheme.Request {
	request, _ := e.scheme.Sign(event.Event{ID: "msg_1", Body: body}, time.Now())
	return request
}

func (e endpoint) answers(t *testing.T, header http.Header, body []byte, want int) {
	t.Helper()
	req, answer := httptest.NewRequest(http.MethodPost, "/webhooks/"+e.source, bytes.NewReader(body)), httptest.NewRecorder()
	req.Header = header
	if e.receiver.ServeHTTP(answer, req); answer.Code != want {
		t.Errorf("answered %d %q, not %d", answer.Code, answer.Body, want)
	}
}

func TestABatchIsAcknowledgedOnlyWhenAllOfItIsStored(t *testing.T) {
	e := newEndpoint(t, "sendgrid", receiver.Source{})
	var events []string
	for i := range 500 {
		events = append(events, fmt.Sprintf(`{"sg_event_id":"%d"}`, i))
	}
	batch := e.sign([]byte("[" + strings.Join(events, ",") + "]"))
	for _, e.failsAt = range []string{"0", "250", "499"} {
		e.answers(t, batch.Header, batch.Body, 503)
	}
	e.failsAt = ""
	if e.answers(t, batch.Header, batch.Body, 204); len(e.started) != 500 {
		t.Errorf("started %d", len(e.started))
	}
}

func TestMailgunsSignatureIsGoodForOneEvent(t *testing.T) {
	e := newEndpoint(t, "mailgun", receiver.Source{})
	genuine := e.sign([]byte(`{"event-data":{"id":"a","event":"delivered"}}`))
	for edit, want := range map[string]int{`"event":"delivered", "id":"a"`: 200, `"id":"b","event":"delivered"`: 401, `"id":"a","event":"failed"`: 401} {
		e.answers(t, genuine.Header, genuine.Body, 200)
		e.answers(t, genuine.Header, bytes.Replace(genuine.Body, []byte(`"id":"a","event":"delivered"`), []byte(edit), 1), want)
	}
	again := receiver.Source{Name: "again", IDPrefix: "again:", Scheme: e.scheme.(scheme.Scheme)}
	if err := e.receiver.SetSources([]receiver.Source{again}); err != nil {
		t.Fatal(err)
	}
	e.source = again.Name
	if e.answers(t, genuine.Header, bytes.Replace(genuine.Body, []byte(`"a"`), []byte(`"b"`), 1), 401); len(e.started) != 1 {
		t.Errorf("started %v", e.started)
	}
}

func TestGzip(t *testing.T) {
	zip := func(text string) []byte {
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		_, _ = w.Write([]byte(text))
		_ = w.Close()
		return zipped.Bytes()
	}
	atLimit := typed + strings.Repeat(" ", 100_000-len(typed))
	for name, c := range map[string]struct {
		signed, sent []byte
		want         int
	}{
		"signed before":  {[]byte(atLimit), zip(atLimit), 204},
		"signed after":   {zip(atLimit), zip(atLimit), 204},
		"forged":         {[]byte(typed), zip(atLimit), 401},
		"a byte more":    {[]byte(atLimit + " "), zip(atLimit + " "), 413},
		"cut short":      {[]byte(atLimit), zip(atLimit)[:100], 400},
		"not compressed": {[]byte(typed), []byte(typed), 400},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEndpoint(t, "standard", receiver.Source{Gzip: true, MaxBody: 100_000})
			header := e.sign(c.signed).Header
			header.Set("Content-Encoding", "gzip")
			if e.answers(t, header, c.sent, c.want); (e.started["msg_1"] == atLimit) != (c.want == 204) {
				t.Errorf("started %d bytes", len(e.started["msg_1"]))
			}
		})
	}
}

func TestStalledUploadsKeepNobodyOut(t *testing.T) {
	const most = 25 << 20
	e := newEndpoint(t, "standard", receiver.Source{MaxBody: most})
	for range 10 {
		body, client := io.Pipe()
		defer client.Close()
		req := httptest.NewRequest(http.MethodPost, "/webhooks/s", body)
		req.ContentLength = most
		go e.receiver.ServeHTTP(httptest.NewRecorder(), req)
		_, _ = client.Write(make([]byte, 100_000))
	}
	// Together these need more than all the room there is.
	large := e.sign([]byte(typed + strings.Repeat(" ", 10<<20)))
	var sending sync.WaitGroup
	for range 8 {
		sending.Go(func() { e.answers(t, large.Header, large.Body, 204) })
	}
	sending.Wait()
}
