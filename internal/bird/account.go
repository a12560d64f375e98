// Package bird holds everything that is particular to Bird's API: credentials,
// errors, and the client that connects a webhook
// endpoint, rotates its secret and replays its missed events.
//
// The package prints nothing. It cannot import package config, which imports
// it, so callers pass it plain values.
package bird

import (
	"errors"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// IdempotencyTTL is how long Bird stores an idempotency key and its response.
const IdempotencyTTL = 3 * time.Hour

// apiKeyPattern matches a workspace key (bk_) or an organization key (bm_). Its
// only group is the region.
var apiKeyPattern = regexp.MustCompile(`^(?:bk|bm)_([a-z]{2}[0-9]+)_[\x21-\x7e]+$`)

// Account is the address of Bird's API and the credentials for calling it.
type Account struct {
	// URL is the base URL of the API, without a trailing slash.
	URL string
	// key returns the API key. It is a function so that printing an Account does
	// not show the key.
	key       func() string
	workspace string
}

// NewAccount checks an API key and returns its account. If url is empty, the
// region in the key decides the URL. Only an organization key needs a workspace
// id. The errors never quote the key.
func NewAccount(key, workspace, url string) (Account, error) {
	if strings.HasPrefix(key, "whsec_") {
		return Account{}, errors.New("this is a webhook secret; an API key looks like bk_<region>_<token>")
	}
	if strings.HasPrefix(key, "bm_") && workspace == "" {
		return Account{}, errors.New("an organization key needs a workspace_id beside it")
	}
	match := apiKeyPattern.FindStringSubmatch(key)
	regionUnknown := url == "" && match == nil
	if regionUnknown || strings.ContainsAny(key, " \r\n") {
		return Account{}, errors.New("a Bird API key looks like bk_<region>_<token>, with a region such as us1 or eu1")
	}
	if url == "" {
		region := match[1]
		url = "https://" + region + ".platform.bird.com"
	}
	return Account{
		URL:       strings.TrimSuffix(url, "/"),
		key:       func() string { return key },
		workspace: workspace,
	}, nil
}

// Header returns the HTTP headers that carry the account's credentials. It is
// empty for the zero Account.
func (a Account) Header() http.Header {
	header := http.Header{}
	if a.key != nil {
		header.Set("Authorization", "Bearer "+a.key())
	}
	if a.workspace != "" {
		header.Set("X-Workspace-Id", a.workspace)
	}
	return header
}
