package bird

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	maxAnswer = 8 << 20
	// maxPause is the longest wait between tries. Past it, the caller hears of the limit.
	maxPause = time.Minute
)

// Client manages an account's webhook endpoints. A refusal is an [*Error].
type Client struct {
	account Account
	http    *retryablehttp.Client
}

// NewClient returns a client that tries each call up to four times.
func NewClient(account Account) *Client {
	c := retryablehttp.NewClient()
	c.Logger, c.RetryMax, c.RetryWaitMin, c.RetryWaitMax = nil, 3, 250*time.Millisecond, 4*time.Second
	c.CheckRetry, c.ErrorHandler = worthRetrying, retryablehttp.PassthroughErrorHandler
	c.Backoff = func(least, most time.Duration, attempt int, resp *http.Response) time.Duration {
		return min(max(retryablehttp.DefaultBackoff(least, most, attempt, resp), pauseAskedFor(resp)), maxPause)
	}
	c.HTTPClient.Timeout = 30 * time.Second
	c.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{account: account, http: c}
}

func pauseAskedFor(resp *http.Response) time.Duration {
	if resp == nil || resp.StatusCode != http.StatusTooManyRequests {
		return 0
	}
	return max(retryablehttp.DefaultBackoff(0, 0, 0, resp), QuotaReset(resp.Header))
}

// worthRetrying reads the whole answer, so that one cut short is tried again too.
func worthRetrying(ctx context.Context, resp *http.Response, err error) (bool, error) {
	if err != nil {
		return retryablehttp.DefaultRetryPolicy(ctx, resp, err)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	_ = resp.Body.Close() // nothing more is wanted of it
	if resp.Body = io.NopCloser(bytes.NewReader(body)); err != nil {
		return ctx.Err() == nil, err
	}
	switch refusal := ParseError(resp.StatusCode, resp.Header, body); resp.StatusCode {
	case http.StatusTooManyRequests:
		return refusal.Name != nameQuotaExceeded && pauseAskedFor(resp) <= maxPause, nil
	case http.StatusConflict:
		return refusal.Code == CodeInFlight, nil
	}
	return resp.StatusCode >= 500 || resp.StatusCode == http.StatusRequestTimeout, nil
}

// call is one request. Its body, unless nil, is sent as JSON.
type call struct {
	method, path string
	query        url.Values
	body         any
	// key is the Idempotency-Key, the same on every try.
	key string
}

func do[Answer any](ctx context.Context, c *Client, call call) (answer Answer, err error) {
	var body []byte
	if call.body != nil {
		if body, err = json.Marshal(call.body); err != nil {
			return answer, err
		}
	}
	req, err := retryablehttp.NewRequestWithContext(ctx, call.method, c.account.URL+"/v1/webhooks"+call.path, body)
	if err != nil {
		return answer, errors.New("the URL of Bird's API is not valid")
	}
	req.URL.RawQuery, req.Header = call.query.Encode(), c.account.Header()
	req.Header.Set("User-Agent", "Perch")
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if call.key != "" {
		req.Header.Set("Idempotency-Key", call.key)
	}
	resp, err := c.http.Do(req)
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err
	}
	if err != nil {
		return answer, fmt.Errorf("no answer from Bird at %s: %w", req.URL.Host, err)
	}
	defer resp.Body.Close()
	body, _ = io.ReadAll(resp.Body) // it is in memory
	switch {
	case resp.StatusCode/100 != 2:
		refusal := ParseError(resp.StatusCode, resp.Header, []byte(strings.ReplaceAll(string(body), c.account.key(), "[redacted]")))
		refusal.Pause = pauseAskedFor(resp)
		return answer, refusal
	case resp.StatusCode != http.StatusAccepted && json.Unmarshal(body, &answer) != nil:
		// The body is not quoted: it may hold a secret.
		return answer, fmt.Errorf("the answer from %s is not the JSON that Bird's API gives; is a proxy in the way?", req.URL.Host)
	}
	return answer, nil
}
