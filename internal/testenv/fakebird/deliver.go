package fakebird

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// speed is how many times faster than Bird's the retry clock runs: all eight
// attempts take a second.
const speed = 100_000

var retryWaits = []time.Duration{0, 5 * time.Second, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 5 * time.Hour, 10 * time.Hour, 10 * time.Hour}

// Attempt is the record of one request.
type Attempt struct {
	ID        string    `json:"id"`
	EventID   string    `json:"event_id"`
	EventType string    `json:"event_type"`
	Status    string    `json:"status"`
	Code      *int      `json:"response_status_code"`
	Body      string    `json:"response_body,omitempty"`
	Cause     string    `json:"failure_reason,omitempty"`
	At        time.Time `json:"attempted_at"`

	payload string
}

// Raise sends an event to the first endpoint, on Bird's schedule of retries, and
// returns its webhook-id. An endpoint that is paused, or not subscribed, never gets it.
func (b *Bird) Raise(eventType, data string) (webhookID string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.endpoints[0]
	a := Attempt{EventID: b.newID("whe"), EventType: eventType}
	a.payload = fmt.Sprintf(`{"type":%q,"timestamp":%q,"data":%s}`, eventType, time.Now().UTC().Format(time.RFC3339Nano), data)
	if slices.Contains(e.Events, eventType) {
		b.deliver(e, a, retryWaits)
	}
	return "msg_" + a.EventID
}

// Settle waits until no attempt is in flight or due.
func (b *Bird) Settle() { b.sending.Wait() }

func (b *Bird) deliver(e *Endpoint, a Attempt, waits []time.Duration) {
	b.sending.Go(func() {
		for _, wait := range waits {
			time.Sleep(wait / speed)
			b.mu.Lock()
			to := *e
			b.mu.Unlock()
			if to.Status == "paused" {
				return
			}
			made := post(to, a)
			b.mu.Lock()
			made.ID = b.newID("msgatt")
			if e.Attempts = append(e.Attempts, made); e.Status != "paused" {
				e.Status = map[string]string{"delivered": "active", "failed": "degraded"}[made.Status]
			}
			b.mu.Unlock()
			if made.Status == "delivered" {
				return
			}
		}
	})
}

// post makes one attempt, signed with every live secret.
func post(e Endpoint, a Attempt) Attempt {
	a.At, a.Status, a.Code, a.Body, a.Cause = time.Now().UTC().Truncate(time.Millisecond), "failed", nil, "", ""
	req, err := http.NewRequest(http.MethodPost, e.URL, strings.NewReader(a.payload))
	if err != nil {
		return a
	}
	id, timestamp := "msg_"+a.EventID, strconv.FormatInt(a.At.Unix(), 10)
	var signatures []string
	for _, secret := range e.Secrets {
		key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		mac := hmac.New(sha256.New, key)
		fmt.Fprint(mac, id, ".", timestamp, ".", a.payload)
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	req.Close = true
	req.Header = http.Header{"Webhook-Id": {id}, "Webhook-Timestamp": {timestamp}, "Webhook-Signature": {strings.Join(signatures, " ")}}
	resp, err := (&http.Client{Timeout: 15 * time.Second}).Do(req)
	if err != nil {
		a.Cause = "connection failed"
		return a
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 1024))
	if a.Code, a.Body = &resp.StatusCode, string(body); resp.StatusCode/100 == 2 {
		a.Status = "delivered"
	}
	return a
}

// test works while the endpoint is paused, and leaves no record.
func (b *Bird) test(w http.ResponseWriter, r request) {
	asked, ok := decode[struct {
		EventType string `json:"event_type"`
	}](w, r)
	if ok {
		made := post(*r.endpoint, Attempt{EventID: b.newID("test"), payload: fmt.Sprintf(`{"type":%q}`, cmp.Or(asked.EventType, r.endpoint.Events[0]))})
		reply(w, http.StatusOK, struct {
			Attempt
			Error string `json:"error,omitempty"`
		}{made, made.Cause})
	}
}

// attempts are newest first, with exclusive bounds and no cursor.
func (b *Bird) attempts(w http.ResponseWriter, r request) {
	query := r.URL.Query()
	limit, _ := strconv.Atoi(cmp.Or(query.Get("limit"), "50"))
	before, beforeErr := time.Parse(time.RFC3339, cmp.Or(query.Get("before"), "9999-01-01T00:00:00Z"))
	after, afterErr := time.Parse(time.RFC3339, cmp.Or(query.Get("after"), "0001-01-01T00:00:00Z"))
	for _, declared := range []string{"limit", "before", "after"} {
		query.Del(declared)
	}
	if len(query) > 0 || limit < 1 || limit > 100 || beforeErr != nil || afterErr != nil {
		invalid(w)
		return
	}
	found := slices.DeleteFunc(slices.Clone(r.endpoint.Attempts), func(a Attempt) bool { return !a.At.Before(before) || !a.At.After(after) || tooOld(a) })
	slices.SortStableFunc(found, func(x, y Attempt) int { return y.At.Compare(x.At) })
	reply(w, http.StatusOK, map[string][]Attempt{"data": found[:min(limit, len(found))]})
}

func tooOld(a Attempt) bool { return time.Since(a.At) > 72*time.Hour }

// SetReplaysUsed sets how much of the day's quota of 20 is gone.
func (b *Bird) SetReplaysUsed(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.replays = n
}

// replay makes one attempt at each of the oldest 10,000 events that failed in
// the window and did not succeed in it.
func (b *Bird) replay(w http.ResponseWriter, r request) {
	asked, ok := decode[struct{ Since, Until time.Time }](w, r)
	if !ok {
		return
	}
	if b.replays++; b.replays > 20 {
		Refuse(w, http.StatusTooManyRequests, "E00005", "WebhookReplayQuotaExceeded")
		return
	}
	since, until := cmp.Or(asked.Since, time.Now().Add(-24*time.Hour)), cmp.Or(asked.Until, time.Now())
	window := slices.DeleteFunc(slices.Clone(r.endpoint.Attempts), func(a Attempt) bool { return a.At.Before(since) || a.At.After(until) || tooOld(a) })
	excluded, left := map[string]bool{}, 10_000
	for _, a := range window {
		excluded[a.EventID] = excluded[a.EventID] || a.Status == "delivered"
	}
	for _, a := range window {
		if !excluded[a.EventID] && left > 0 {
			excluded[a.EventID], left = true, left-1
			b.deliver(r.endpoint, a, retryWaits[:1])
		}
	}
	w.WriteHeader(http.StatusAccepted)
}
