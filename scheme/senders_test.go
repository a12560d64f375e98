package scheme_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/perch/perch/event"
	"github.com/perch/perch/scheme"
)

var (
	noon    = time.Date(2026, time.October, 20, 12, 0, 0, 0, time.UTC)
	builtIn = scheme.Names() // before an example adds one
)

type imitator interface {
	scheme.Scheme
	scheme.Imitator
}

func withSecret(t testing.TB, name, secret string, opts scheme.Options) imitator {
	t.Helper()
	opts.Secrets = []string{secret}
	s, err := scheme.New(name, opts)
	if err != nil {
		t.Fatal(name, err)
	}
	return s.(imitator)
}

// fresh is a built-in scheme with a secret of its own.
func fresh(t testing.TB, name string) imitator {
	kind, _ := scheme.Lookup(name)
	return withSecret(t, name, kind.NewSecret(), scheme.Options{
		PublicURL: "https://hooks.example.com/webhooks/twilio",
		HMAC:      scheme.HMAC{Header: "X-Signature", Signs: "{timestamp}:{body}", Timestamp: "header:X-Sent", ID: "body:meta.id", Type: "body:meta.type"},
	})
}

func sign(t rapid.TB, s imitator, ev event.Event) scheme.Request {
	t.Helper()
	if ev.Body == nil {
		ev.Body = s.Sample(ev)
	}
	request, err := s.Sign(ev, noon)
	if err != nil {
		t.Fatal(err)
	}
	return request
}

func open(t rapid.TB, s imitator, request scheme.Request) scheme.Delivery {
	t.Helper()
	delivery, err := s.Open(request)
	if err != nil {
		t.Fatalf("%v, for %s", err, request.Body)
	}
	return delivery
}

func reason(_ scheme.Delivery, err error) string {
	if refusal, refused := errors.AsType[*scheme.Refusal](err); refused {
		return refusal.Reason
	}
	return fmt.Sprint(err)
}

func TestEachSchemeOpensItsOwnSamplesAndNoOthers(t *testing.T) {
	for _, name := range builtIn {
		kind, _ := scheme.Lookup(name)
		s, stranger := fresh(t, name), fresh(t, name)
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			id := rapid.StringMatching(`[a-z][a-z0-9_"\\$&=é]{0,20}`).Draw(t, "id")
			draft := event.Event{ID: id, Type: kind.ExampleType, Time: noon, Resource: "1"}
			request := sign(t, s, draft)
			first, again := open(t, s, request).Events[0], open(t, s, sign(t, s, draft)).Events[0]
			if first.Type != draft.Type || first.ID != again.ID || name != "twilio" && !strings.HasSuffix(first.ID, id) {
				t.Fatalf("it opens as %s %s, and then as %s", first.ID, first.Type, again.ID)
			}
			if untimed := []string{"github", "twilio", "hmac"}; first.Time.Equal(noon) == slices.Contains(untimed, name) {
				t.Fatalf("its time is %v", first.Time)
			}
			if got := reason(stranger.Open(request)); got != "bad_signature" {
				t.Fatalf("with another secret: %s", got)
			}
			request.Now = noon.AddDate(0, 0, 4)
			if timeless := []string{"github", "shopify", "twilio", "postmark"}; (reason(s.Open(request)) == "clock_skew") == slices.Contains(timeless, name) {
				t.Fatalf("four days later: %s", reason(s.Open(request)))
			}
		}))
	}
}

func TestSlacksChallengeIsEchoedOnlyIfSigned(t *testing.T) {
	s := fresh(t, "slack")
	request := sign(t, s, event.Event{Body: []byte(`{"type":"url_verification","challenge":"<b>3eZ"}`)})
	if delivery := open(t, s, request); len(delivery.Events) > 0 || string(delivery.Reply.Body) != "<b>3eZ" || !strings.HasPrefix(delivery.Reply.Header.Get("Content-Type"), "text/plain") {
		t.Errorf("%+v, %+v", delivery, delivery.Reply)
	}
	if got := reason(fresh(t, "slack").Open(request)); got != "bad_signature" {
		t.Error(got)
	}
}

func TestIDFromBodyMakesAReplayUnderANewIDADuplicate(t *testing.T) {
	for name, header := range map[string]string{"github": "X-GitHub-Delivery", "shopify": "X-Shopify-Webhook-Id"} {
		for _, fromBody := range []bool{false, true} {
			s := withSecret(t, name, "secret", scheme.Options{IDFromBody: fromBody})
			request := sign(t, s, event.Event{ID: "1", Type: "push"})
			first := open(t, s, request).Events[0].ID
			request.Header.Set(header, "2")
			if same := open(t, s, request).Events[0].ID == first; same != fromBody {
				t.Errorf("%s with id_from_body %v: the ids are the same: %v", name, fromBody, same)
			}
		}
	}
}

func TestTwiliosIDSurvivesWhatItsSignatureDoes(t *testing.T) {
	s := fresh(t, "twilio")
	request := sign(t, s, event.Event{Body: []byte("MessageSid=SM1&MessageStatus=sent")})
	want := open(t, s, request).Events[0].ID
	for _, body := range []string{"MessageStatus=sent&MessageSid=SM%31", "MessageSid=SM1&MessageStatus=sent&MessageStatus=sent", "MessageSidS=M1&MessageStatus=sent"} {
		if request.Body = []byte(body); open(t, s, request).Events[0].ID != want {
			t.Errorf("%s is another event", body)
		}
	}
}

func TestSendGridsBatchKeepsOddElements(t *testing.T) {
	s := fresh(t, "sendgrid")
	events := open(t, s, sign(t, s, event.Event{Body: []byte("[{\"sg_event_id\":\"a\",\"event\":\"open\"},\r\n{\"event\":\"click\"},\r\n7]\r\n")})).Events
	if len(events) != 3 || events[0].ID != "a" || events[1].ID == events[2].ID || !bytes.Equal(events[1].Body, []byte(`{"event":"click"}`)) {
		t.Errorf("%+v", events)
	}
}

func TestPostmarksPassword(t *testing.T) {
	for _, c := range []struct{ secret, header, user, password, want string }{
		{"pw", "", "anyone", "pw", "<nil>"},
		{"me:pw", "", "me", "pw", "<nil>"},
		{"me:pw", "", "you", "pw", "bad_signature"},
		{"pw", "", "pw", "", "missing_header"},
		{"pw", "X-Secret", "anyone", "pw", "missing_header"},
	} {
		r := &http.Request{Header: http.Header{}}
		r.SetBasicAuth(c.user, c.password)
		s := withSecret(t, "postmark", c.secret, scheme.Options{Header: c.header})
		if got := reason(s.Open(scheme.Request{Header: r.Header, Body: []byte(`{"RecordType":"Open"}`)})); got != c.want {
			t.Errorf("%+v: %s", c, got)
		}
	}
}

// The signatures are from RFC 2202 and RFC 4231, second cases.
func TestHMAC(t *testing.T) {
	for _, c := range []struct {
		hmac                    scheme.HMAC
		secret, signature, body string
	}{
		{scheme.HMAC{}, "Jefe", "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843", "what do ya want for nothing?"},
		{scheme.HMAC{Algorithm: "sha1", Encoding: "base64", Key: "hex", Prefix: "sha1="}, "4a656665", "sha1=7/zfauXrL6LSdBbV8YTfnCWafHk=", "what do ya want for nothing?"},
		{scheme.HMAC{Algorithm: "SHA1", Key: "base64", Header: ":v1", ID: "header:X-Id", Signs: "{id} do {body}?"}, "SmVmZQ==", "v1=00; v1=effcdf6ae5eb2fa2d27416d5f184df9c259a7c79", "ya want for nothing"},
	} {
		c.hmac.Header = "X-Signature" + c.hmac.Header
		s := withSecret(t, "hmac", c.secret, scheme.Options{HMAC: c.hmac})
		open(t, s, scheme.Request{Header: http.Header{"X-Signature": {c.signature}, "X-Id": {"what"}}, Body: []byte(c.body)})
	}
	for words, unsafe := range map[string]scheme.HMAC{
		"anyone could change an event": {Header: "X", Signs: "{timestamp}", Timestamp: "header:T"},
		"anyone could change the time": {Header: "X", Timestamp: "header:T"},
		"stands for no header":         {Header: "X", Signs: "{id}.{body}", ID: "body:id"},
		"header:NAME or body:PATH":     {Header: "X", Type: "type"},
		"sha1, sha256, sha512":         {Header: "X", Algorithm: "md5"},
	} {
		if _, err := scheme.New("hmac", scheme.Options{Secrets: []string{"s"}, HMAC: unsafe}); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("want %q, got %v", words, err)
		}
	}
}
