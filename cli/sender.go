package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/perch/perch/birdevent"
	"github.com/perch/perch/scheme"
)

// sender posts signed requests, as Bird does.
type sender struct {
	url    string
	signer *scheme.Signer
	client *http.Client
}

type delivery struct {
	id   string
	body []byte
}

// answer is what a receiver said to a delivery.
type answer struct {
	ID     string `json:"id"`
	Type   string `json:"type"`
	Status int    `json:"status"`
	Reason string `json:"reason,omitempty"`
}

func newSender(url, secret string) (*sender, error) {
	signer, err := scheme.NewSigner(secret)
	return &sender{url: url, signer: signer, client: &http.Client{
		Timeout:       readTimeout,
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 1000},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, err
}

func (s *sender) post(ctx context.Context, d delivery) (answer, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(d.body))
	if err != nil {
		return answer{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	if err := s.signer.Sign(req.Header, d.id, time.Now(), d.body); err != nil {
		return answer{}, err
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return answer{}, fmt.Errorf("could not post to %s; start `perch serve`, or give its address with --url (%w)", req.URL.Redacted(), errors.Unwrap(err))
	}
	defer resp.Body.Close()
	reason, _ := io.ReadAll(io.LimitReader(resp.Body, 500)) // the status is the answer
	ev, _ := birdevent.Decode(d.body)                       // a body need not have a type
	return answer{ID: d.id, Type: ev.Type, Status: resp.StatusCode, Reason: strings.TrimSpace(string(reason))}, nil
}
