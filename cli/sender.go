package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/perch/perch/config"
	"github.com/perch/perch/event"
	"github.com/perch/perch/scheme"
)

// sender posts signed requests, as a source's sender does.
type sender struct {
	url    string
	source *config.Source
	signer scheme.Imitator
	client *http.Client
}

// answer is what a receiver said to a delivery.
type answer struct {
	ID     string `json:"id"`
	Type   string `json:"type"`
	Status int    `json:"status"`
	Reason string `json:"reason,omitempty"`
}

func newSender(url string, source *config.Source, secret string) (*sender, error) {
	s, err := source.SchemeWith(secret)
	if err != nil {
		return nil, err
	}
	signer, ok := s.(scheme.Imitator)
	if !ok {
		return nil, fmt.Errorf("the scheme %s cannot sign", source.SchemeName)
	}
	return &sender{url: url, source: source, signer: signer, client: &http.Client{
		Timeout:       2 * readTimeout,
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 1000},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// rehearse finds what would stop an event from being sent, or from keeping its id.
func (s *sender) rehearse(ev event.Event, keepsID bool) error {
	signed, err := s.signer.Sign(ev, time.Now())
	if err != nil {
		return fmt.Errorf("cannot sign for the source %s: %w", s.source.Name, err)
	}
	if !keepsID {
		return nil
	}
	if opened, _ := s.signer.(scheme.Scheme).Open(signed); len(opened.Events) > 0 && opened.Events[0].ID != ev.ID {
		return fmt.Errorf("the event %q would reach the source %s with another id, and so be no duplicate; to send it as a new event, give --id", ev.ID, s.source.Name)
	}
	return nil
}

func (s *sender) post(ctx context.Context, ev event.Event) (answer, error) {
	signed, err := s.signer.Sign(ev, time.Now())
	if err != nil {
		return answer{}, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(signed.Body))
	if err != nil {
		return answer{}, err
	}
	req.Header, req.URL.RawQuery = signed.Header, cmp.Or(signed.Query, req.URL.RawQuery)
	resp, err := s.client.Do(req)
	if err != nil {
		return answer{}, fmt.Errorf("could not post to %s; start `perch serve`, or give its address with --url (%w)", req.URL.Redacted(), errors.Unwrap(err))
	}
	defer resp.Body.Close()
	said := answer{ID: ev.ID, Status: resp.StatusCode}
	if reason, _ := io.ReadAll(io.LimitReader(resp.Body, 500)); resp.StatusCode/100 != 2 { // the status is the answer
		said.Reason = strings.TrimSpace(string(reason))
	}
	if opened, _ := s.signer.(scheme.Scheme).Open(signed); len(opened.Events) > 0 { // a body need not be well formed
		said.ID, said.Type = opened.Events[0].ID, opened.Events[0].Type
	}
	return said, nil
}
