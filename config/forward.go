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

// Forward is the config of a Perch that has no config file: one source, "bird",
// and, unless target is empty, one handler, "forward", that posts every event
// there. Requests are signed with signWith, or else the first of the secrets.
func Forward(secrets []string, target, signWith string) (*Config, error) {
	if _, err := scheme.Bird(secrets...); err != nil {
		return nil, fmt.Errorf("PERCH_SECRET: %w", err)
	}
	// JSON is YAML, so this config takes the same path as any other.
	source := fmt.Sprintf(`{"sources": {"bird": {"scheme": "bird", "secrets": %s}}`, quote(strings.Join(secrets, " ")))
	if target != "" {
		if u, err := url.Parse(target); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, errors.New("--forward must be a URL such as http://localhost:3000/webhooks")
		}
		signWith = cmp.Or(signWith, secrets[0])
		if _, err := scheme.NewSigner(signWith); err != nil {
			return nil, fmt.Errorf("--forward-secret: %w", err)
		}
		source += fmt.Sprintf(`, "destinations": {"app": {"http": {"url": %s, "sign_with": %s}}}`, quote(target), quote(signWith))
		source += `, "handlers": {"forward": {"on": "*", "steps": [{"id": "post", "http": {"to": "app"}}]}}`
	}
	return Parse("flags", source+"}", Options{})
}

func quote(s string) []byte {
	quoted, _ := json.Marshal(s) // any string can be encoded
	return quoted
}
