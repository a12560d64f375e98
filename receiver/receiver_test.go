package receiver_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"github.com/perch/perch/event"
	"github.com/perch/perch/receiver"
	"github.com/perch/perch/scheme"
)

const (
	secret = "whsec_ZXhhbXBsZS1vbGQta2V5LTI0LWJ5dGVz"
	typed  = `{"type":"private"}`
)

// door is a receiver behind the middleware that an application might have.
type door struct {
	server  *echo.Echo
	log     bytes.Buffer
	started []event.Event
	answer  error
}

func (d *door) Start(_ context.Context, ev event.Event) error {
	d.started = append(d.started, ev)
	return d.answer
}

func newDoor(t *testing.T) *door {
	bird, _ := scheme.Bird(scheme.NewSecret(), secret)
	standard, _ := scheme.Standard(secret)
	d := &door{server: echo.New()}
	r, err := receiver.New(receiver.Options{Starter: d, Logger: slog.New(slog.NewTextHandler(&d.log, nil)), Sources: []receiver.Source{
		{Name: "bird", Scheme: bird, MaxBody: 100, Ignore: func(ev event.Event) bool { return ev.Type == "noise" }},
		{Name: "shop", Scheme: standard, IDPrefix: "shop:"},
	}})
	if err != nil {
		t.Fatal(err)
	}
	d.server.Use(middleware.Recover(), middleware.RequestID())
	r.Mount(d.server)
	return d
}

func (d *door) knock(req *http.Request) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	d.server.ServeHTTP(answer, req)
	return answer
}

type change func(*http.Request)

func signed(path, body string, changes ...change) *http.Request {
	req := httptest.NewRequest(http.MethodPost, "/webhooks/"+path, strings.NewReader(body))
	signAt(time.Now(), body)(req)
	for _, apply := range changes {
		apply(req)
	}
	return req
}

func signAt(at time.Time, body string) change {
	signer, _ := scheme.NewSigner(secret)
	return func(r *http.Request) { _ = signer.Sign(r.Header, "msg_1", at, []byte(body)) }
}

func skew(seconds time.Duration) change { return signAt(time.Now().Add(seconds*time.Second), typed) }

// header sets a header, with @ standing for its old value.
func header(name, value string) change {
	return func(r *http.Request) { r.Header.Set(name, strings.ReplaceAll(value, "@", r.Header.Get(name))) }
}

func asSvix(parts ...string) change {
	return func(r *http.Request) {
		for _, part := range parts {
			r.Header.Set("svix-"+part, r.Header.Get("webhook-"+part))
			r.Header.Del("webhook-" + part)
		}
	}
}

func chunked(r *http.Request) { r.ContentLength = -1 }

func TestAnswers(t *testing.T) {
	atLimit := typed + strings.Repeat(" ", 100-len(typed))
	for name, c := range map[string]struct {
		request *http.Request
		status  int
		logged  string
	}{
		"a query":              {signed("bird?v=1", typed), 204, ""},
		"a form's type":        {signed("bird", typed, header("Content-Type", "application/x-www-form-urlencoded")), 204, ""},
		"a trailing slash":     {signed("bird/", typed), 204, ""},
		"svix headers":         {signed("bird", typed, asSvix("id", "timestamp", "signature")), 204, ""},
		"mixed families":       {signed("bird", typed, asSvix("id")), 401, "missing webhook-id"},
		"several signatures":   {signed("bird", typed, header("Webhook-Signature", "v1,YmFk v1a,x junk @")), 204, ""},
		"no good signature":    {signed("bird", typed, header("Webhook-Signature", "v1,YmFk v1a,x junk")), 401, "no secret matches"},
		"another id":           {signed("bird", typed, header("Webhook-Id", "msg_2")), 401, "no secret matches"},
		"forged and malformed": {signed("bird", "private", signAt(time.Now(), typed)), 401, "no secret matches"},
		"290 s old":            {signed("bird", typed, skew(-290)), 204, ""},
		"290 s early":          {signed("bird", typed, skew(290)), 204, ""},
		"310 s old":            {signed("bird", typed, skew(-310)), 401, "s behind our clock"},
		"310 s early":          {signed("bird", typed, skew(310)), 401, "s ahead of our clock"},
		"milliseconds":         {signed("bird", typed, signAt(time.Unix(time.Now().UnixMilli(), 0), typed)), 401, "in milliseconds"},
		"a wordy timestamp":    {signed("bird", typed, header("Webhook-Timestamp", "123abc")), 401, "not a whole number"},
		"null data":            {signed("bird", `{"type":"email.delivered","data":null}`), 204, ""},
		"no type":              {signed("bird", `{"Type":"private"}`), 400, "the signature is valid"},
		"a numeric type":       {signed("bird", `{"type":1}`), 400, "the signature is valid"},
		"an empty body":        {signed("bird", ``), 400, "the signature is valid"},
		"any JSON":             {signed("shop", `[1]`), 204, ""},
		"no JSON":              {signed("shop", `private`), 400, "not JSON"},
		"deep nesting":         {signed("shop", strings.Repeat("[", 100_000)+strings.Repeat("]", 100_000)), 400, "not JSON"},
		"no such source":       {signed("private", typed), 404, "no configured source"},
		"a GET":                {signed("bird", typed, func(r *http.Request) { r.Method = http.MethodGet }), 405, "a redirect"},
		"gzip":                 {signed("bird", typed, header("Content-Encoding", "gzip")), 415, "compression"},
		"the limit":            {signed("bird", atLimit), 204, ""},
		"the limit, chunked":   {signed("bird", atLimit, chunked), 204, ""},
		"a byte more":          {signed("bird", atLimit+" "), 413, "max_body of 100"},
		"a byte more, chunked": {signed("bird", atLimit+" ", chunked), 413, "max_body of 100"},
		"a broken body":        {signed("bird", typed, func(r *http.Request) { r.Body = io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF)) }), 408, "hung up"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDoor(t)
			answer := d.knock(c.request)
			if answer.Code != c.status || (len(d.started) == 1) != (c.status == 204) {
				t.Errorf("answered %d %q, and started %d", answer.Code, answer.Body, len(d.started))
			}
			if said := d.log.String() + answer.Body.String(); !strings.Contains(d.log.String(), c.logged) || strings.Contains(said, "private") || strings.Contains(said, secret[6:]) {
				t.Errorf("want %q and nothing private in: %s", c.logged, said)
			}
		})
	}
}

func TestOnlyWhatIsStoredIsAcknowledged(t *testing.T) {
	d := newDoor(t)
	d.answer = errors.New("the disk is full")
	answer := d.knock(signed("shop", typed))
	if answer.Code != 503 || answer.Header().Get("Retry-After") == "" || strings.Contains(answer.Body.String(), "disk") || !strings.Contains(d.log.String(), "disk") {
		t.Errorf("answered %d %q, and logged %s", answer.Code, answer.Body, &d.log)
	}
	// The start did succeed, and only its reply was lost.
	d.answer = event.ErrDuplicate
	if answer := d.knock(signed("shop", typed)); answer.Code != 204 {
		t.Errorf("a duplicate was answered with %d", answer.Code)
	}
	if ev := d.started[1]; ev.WorkflowID() != "shop:msg_1" || ev.Source != "shop" || string(ev.Body) != typed || ev.ReceivedAt.IsZero() {
		t.Errorf("started %+v", ev)
	}
}

func TestAnIgnoredEventStartsNothing(t *testing.T) {
	d := newDoor(t)
	if answer := d.knock(signed("bird", `{"type":"noise"}`)); answer.Code != 204 || len(d.started) > 0 {
		t.Errorf("answered %d, and started %v", answer.Code, d.started)
	}
}

func TestAFloodOfForgeriesHidesNoOtherRefusal(t *testing.T) {
	d := newDoor(t)
	for range 1000 {
		d.knock(signed("bird", typed, header("Webhook-Id", "forged")))
	}
	d.knock(signed("bird", typed, skew(-3600)))
	if log := d.log.String(); strings.Count(log, "\n") > 20 || !strings.Contains(log, "1h0m") {
		t.Errorf("logged:\n%s", log)
	}
}

func TestSourcesThatCouldConfuseIDsAreRefused(t *testing.T) {
	s, _ := scheme.Standard(secret)
	for _, second := range []receiver.Source{{Name: "b", Scheme: s}, {Name: "b", Scheme: s, IDPrefix: "b"}, {Name: "a", Scheme: s, IDPrefix: "b:"}} {
		if _, err := receiver.New(receiver.Options{Starter: &door{}, Sources: []receiver.Source{{Name: "a", Scheme: s}, second}}); err == nil {
			t.Errorf("%+v was taken", second)
		}
	}
}
