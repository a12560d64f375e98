package rig

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/perch/perch/scheme"
)

// Sender posts signed webhooks.
type Sender struct {
	// URL is the receiver's, without a path.
	URL string

	t      testing.TB
	signer *scheme.Signer
	client *http.Client
}

// Delivery is one webhook. An empty Source means "bird".
type Delivery struct{ Source, ID, Body string }

// NewSender returns a sender that gives up after 15 s, as Bird does.
func NewSender(t testing.TB, url, secret string) *Sender {
	t.Helper()
	signer, err := scheme.NewSigner(secret)
	if err != nil {
		t.Fatal(err)
	}
	return &Sender{URL: url, t: t, signer: signer, client: &http.Client{Timeout: 15 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
}

// UseTLS has the sender speak HTTPS.
func (s *Sender) UseTLS(config *tls.Config) {
	s.URL, s.client.Transport = strings.Replace(s.URL, "http:", "https:", 1), &http.Transport{TLSClientConfig: config}
}

// Post makes one attempt, and gives its status, or 0 if there was no answer.
func (s *Sender) Post(d Delivery) int {
	if d.Source == "" {
		d.Source = "bird"
	}
	req, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.URL+"/webhooks/"+d.Source, strings.NewReader(d.Body))
	if err != nil || s.signer.Sign(req.Header, d.ID, time.Now(), []byte(d.Body)) != nil {
		return 0
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body) // so that the connection is used again
	return resp.StatusCode
}

// Send posts an event to the source "bird", which must acknowledge it.
func (s *Sender) Send(id, body string) {
	s.t.Helper()
	if status := s.Post(Delivery{ID: id, Body: body}); status != http.StatusNoContent {
		s.t.Fatalf("%s was answered with %d", id, status)
	}
}

// Stream posts the deliveries over several connections, each until it is
// acknowledged, and returns when all are.
func (s *Sender) Stream(ctx context.Context, connections int, deliveries []Delivery) {
	queue := make(chan Delivery, len(deliveries))
	for _, d := range deliveries {
		queue <- d
	}
	close(queue)
	var senders sync.WaitGroup
	for range connections {
		senders.Go(func() {
			for d := range queue {
				for ctx.Err() == nil && s.Post(d) != http.StatusNoContent {
					time.Sleep(50 * time.Millisecond)
				}
			}
		})
	}
	senders.Wait()
}
