package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/perch/perch/scheme"
)

// Forward loads the config of a Perch that has no config file: one source,
// "bird", and, unless target is empty, one handler, "forward", that posts every
// event there. The secrets have spaces between them, or are a file:PATH.
// Requests are signed with signWith, or else the first of them.
func Forward(secrets, target, signWith string, opts Options) (*Watcher, error) {
	if _, err := scheme.Bird(strings.Fields(secrets)...); err != nil && !isReference(secrets) {
		return nil, fmt.Errorf("PERCH_SECRET: %w", err)
	}
	// JSON is YAML, so this config takes the same path as any other.
	source := fmt.Sprintf(`{"sources": {"bird": {"scheme": "bird", "secrets": %s}}`, quote(secrets))
	if target != "" {
		if u, err := url.Parse(target); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, errors.New("--forward must be a URL such as http://localhost:3000/webhooks")
		}
		if _, err := scheme.NewSigner(signWith); err != nil && signWith != "" {
			return nil, fmt.Errorf("--forward-secret: %w", err)
		}
		source += fmt.Sprintf(`, "destinations": {"app": {"http": {"url": %s, "sign_with": %s}}}`, quote(target), quote(cmp.Or(signWith, secrets)))
		source += `, "handlers": {"forward": {"on": "*", "steps": [{"id": "post", "http": {"to": "app"}}]}}`
	}
	return &Watcher{path: "flags", fixed: source + "}", opts: opts}, nil
}

func quote(s string) []byte {
	quoted, _ := json.Marshal(s) // any string can be encoded
	return quoted
}
