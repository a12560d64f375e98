package bird_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perch/perch/internal/bird"
	"github.com/perch/perch/internal/testenv/fakebird"
)

func connect(t *testing.T) (*fakebird.Bird, *bird.Client, string) {
	fake := fakebird.New(t)
	fake.Add("https://hooks.example.com/webhooks/bird", "whsec_b2xk", "sms.sent")
	account, err := bird.NewAccount(fakebird.APIKey, "", fake.URL)
	if err != nil {
		t.Fatal(err)
	}
	return fake, bird.NewClient(account), fake.Endpoint().ID
}

func TestPagingLosesNoRowOfASharedMillisecond(t *testing.T) {
	for _, crowds := range [][]int{{0}, {100}, {1, 99, 1}, {70, 70, 70, 70}, {99, 99, 2}, slices.Repeat([]int{7}, 60), {5, 130, 5}} {
		fake, c, id := connect(t)
		began, want, crowded := time.Now().Add(-time.Hour).Truncate(time.Millisecond), 0, 0
		fake.Edit(func(e *fakebird.Endpoint) {
			for ms, crowd := range crowds {
				for i := range crowd {
					e.Attempts = append(e.Attempts, fakebird.Attempt{ID: fmt.Sprint(ms, "-", i), At: began.Add(time.Duration(ms) * time.Millisecond)})
				}
				want, crowded = want+min(crowd, 100), crowded+crowd/100
			}
		})
		h, err := c.Attempts(t.Context(), id, began)
		if err != nil || len(h.Deliveries) != want || len(h.Crowded) != crowded {
			t.Errorf("%v: %d of %d rows, crowded at %v, %v", crowds, len(h.Deliveries), want, h.Crowded, err)
		}
	}
}

func TestFaultsAreRetriedOrExplained(t *testing.T) {
	say := func(status int, header, body string) fakebird.Fault {
		return func(w http.ResponseWriter, _ *http.Request, _ func()) {
			if name, value, ok := strings.Cut(header, ": "); ok {
				w.Header().Set(name, value)
			}
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	drop := func(_ http.ResponseWriter, _ *http.Request, do func()) {
		do()
		panic(http.ErrAbortHandler)
	}
	for name, c := range map[string]struct {
		faults []fakebird.Fault
		want   string
	}{
		"a lost answer":       {[]fakebird.Fault{drop, say(409, "", `{"error":{"code":"E01004"}}`), say(429, "Retry-After: 0", "")}, ""},
		"an answer cut short": {[]fakebird.Fault{say(200, "Content-Length: 99", `{"sec`)}, ""},
		"every answer lost":   {slices.Repeat([]fakebird.Fault{drop}, 9), "no answer from Bird at 127.0.0.1"},
		"a long rate limit":   {[]fakebird.Fault{say(429, `RateLimit: "webhooks";r=0;t=600`, "")}, "Bird answered 429 Too Many Requests; try again in 10m"},
		"a gateway's page":    {slices.Repeat([]fakebird.Fault{say(502, "", "<h1>Bad\ngateway</h1>")}, 4), "Bird answered 502 Bad Gateway: <h1>Bad gateway</h1>"},
		"a login page":        {[]fakebird.Fault{say(200, "", "<html>")}, "is not the JSON that Bird's API gives"},
		"an empty answer":     {[]fakebird.Fault{say(200, "", "{}")}, "holds no secret"},
		"an echoed key":       {[]fakebird.Fault{say(401, "", `{"message":"Bad key `+fakebird.APIKey+`"}`)}, "Bad key [redacted]; check the API key"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake, client, id := connect(t)
			fake.Fail("POST /v1/webhooks/{id}/rotate-secret", c.faults...)
			secret, err := client.Rotate(t.Context(), id, "key")
			if c.want == "" && (err != nil || !slices.Equal(fake.Endpoint().Secrets, []string{"whsec_b2xk", secret})) || !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, and the endpoint has %d secrets", err, len(fake.Endpoint().Secrets))
			}
		})
	}
}

func TestFindNeverGuesses(t *testing.T) {
	fake, c, id := connect(t)
	fake.Add("https://hooks.example.com/webhooks/other", "")
	if found, err := c.Find(t.Context(), "", "bird"); found.ID != id {
		t.Errorf("found %v, %v", found, err)
	}
	fake.Add("https://user:password@staging.example.com/webhooks/bird/", "")
	if _, err := c.Find(t.Context(), "", "bird"); !strings.Contains(fmt.Sprint(err), "several endpoints fit") || strings.Contains(err.Error(), "password") {
		t.Error(err)
	}
}
