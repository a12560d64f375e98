// Package httpdest sends requests to http and bird destinations, and decides
// whether a failed one should be retried.
package httpdest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"time"

	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/step"
	"github.com/perch/perch/scheme"
)

// Sender sends requests to the destinations of one config.
type Sender struct {
	Config *config.Config
	// ReplayID is the id of the replay that is running. It is empty for an event's first run.
	ReplayID string
	// Do sends a finished request. It usually calls [Clients.Do].
	Do func(*http.Request) (*http.Response, error)
	// ReserveMemory, unless it is nil, is called before a large body that is needed whole is read.
	ReserveMemory func(ctx context.Context, bytes int64) error
}

// Send makes one request, with messageID as its Webhook-Id header unless it is forwarded.
// Any response but success is a [*step.Error].
func (s Sender) Send(ctx context.Context, messageID string, request step.Request) (*step.Response, error) {
	d := s.Config.Destinations[request.To]
	if d == nil || d.Kind == config.SQL {
		// This is retried, because the worker may have the old config of a rolling deploy.
		return nil, fmt.Errorf("this worker's config has no destination %q of the kind that the step needs", request.To)
	}
	req, err := s.newSignedRequest(ctx, d, messageID, request)
	if err != nil {
		return nil, err
	}

	// The client may fetch a token first, which must count as older than the request.
	sentAt := time.Now()
	if d.OAuth2 != nil {
		req = req.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) { sentAt = time.Now() }}))
	}
	resp, err := s.Do(req)
	if _, noToken := errors.AsType[tokenError](err); noToken {
		// This is retried whatever the cause, because a new secret in the config cures every event at once.
		return nil, &step.Error{Err: fmt.Errorf("could not get a token for %s: %w", d.Name, err), Effect: plan.EffectNoneThisTime, IsOutage: true}
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // The URL is left out, because it may be a secret.
	}
	if err != nil {
		return nil, step.Outage(fmt.Errorf("could not reach %s: %w", d.Name, err))
	}
	defer resp.Body.Close()

	response := &step.Response{Status: resp.StatusCode, Header: resp.Header}
	if !isSuccess(request, response.Status) {
		response.Body, _ = readUpTo(resp.Body, minRead) // The status says enough.
		return nil, s.responseError(d, request, response, sentAt)
	}
	if response.Body, err = s.readBody(ctx, request, resp); err != nil {
		return nil, fmt.Errorf("reading the response from %s: %w", d.Name, err)
	}
	response.KeepLink = func(target string) (string, error) { return s.keepLink(d, req, target) }
	return response, nil
}

func (s Sender) newSignedRequest(
	ctx context.Context, d *config.Destination, messageID string, request step.Request,
) (*http.Request, error) {
	if request.Forward != nil {
		return s.newForwardedRequest(ctx, d, request)
	}
	signer, err := s.signer(d, request)
	if err != nil {
		return nil, err
	}
	req, err := s.newRequest(ctx, d, messageID, request)
	if err == nil && signer != nil {
		err = signer.Sign(req.Header, messageID, time.Now(), request.Body)
	}
	if err != nil {
		return nil, step.NotSent(err)
	}
	return req, nil
}

// signer returns nil if the request is not to be signed.
func (s Sender) signer(d *config.Destination, request step.Request) (*scheme.Signer, error) {
	if request.SignWith == "" {
		return d.Signer, nil
	}
	signer, err := s.Config.Signer(request.SignWith)
	if err != nil {
		return nil, fmt.Errorf("sign_with: %w", err)
	}
	return signer, nil
}
