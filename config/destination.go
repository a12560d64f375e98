package config

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/perch/perch/internal/bird"
	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/scheme"
)

// DestinationKind is "http", "sql" or "bird".
type DestinationKind string

// The kinds of destination.
const (
	HTTP DestinationKind = "http"
	SQL  DestinationKind = "sql"
	Bird DestinationKind = "bird"
)

// Destination is somewhere that steps send to.
type Destination struct {
	Name string
	Kind DestinationKind
	URL  Secret
	// Headers go with every request.
	Headers map[string]Secret
	// Signer, unless nil, signs every request.
	Signer *scheme.Signer
	// Rate is attempts a second across all workers. Zero means no limit.
	Rate float64
	// Concurrency is attempts in flight on one worker. Zero means the default.
	Concurrency int
}

// Limited reports whether the destination has a rate or a concurrency.
func (d *Destination) Limited() bool { return d.Rate > 0 || d.Concurrency > 0 }

func (l *loader) loadDestinations(sections map[string]destinationSection) {
	l.Destinations = map[string]*Destination{}
	for name, section := range sections {
		path := "destinations." + name
		l.checkName(path, name)
		d := &Destination{Name: name, Headers: map[string]Secret{}, Rate: float64(section.Rate), Concurrency: section.Concurrency}
		l.Destinations[name] = d
		if l.Has(path+".concurrency") && (d.Concurrency < 1 || d.Concurrency > 10_000) {
			l.Errorf(path+".concurrency", "must be from 1 to 10000")
		}
		switch {
		case section.HTTP != nil && section.SQL == nil && section.Bird == nil:
			l.loadHTTP(path+".http", d, section.HTTP)
		case section.HTTP == nil && section.SQL != nil && section.Bird == nil:
			d.Kind = SQL
			d.URL = l.loadURL(path+".sql.url", section.SQL.URL, "postgres", "postgresql", "mysql", "sqlite")
		case section.HTTP == nil && section.SQL == nil && section.Bird != nil:
			l.loadBird(path+".bird", d, section.Bird)
		default:
			l.Errorf(path, "needs exactly one of http, sql and bird")
		}
	}
}

func (l *loader) loadHTTP(path string, d *Destination, section *httpSection) {
	d.Kind = HTTP
	d.URL = l.loadURL(path+".url", section.URL, "https", "http")
	for name, written := range section.Headers {
		value, err := l.readHeader(name, written)
		l.Check(path+".headers."+name, err)
		d.Headers[name] = newSecret(value)
	}
	if section.SignWith != "" {
		var err error
		d.Signer, err = l.secrets.signer(section.SignWith)
		l.Check(path+".sign_with", err)
	}
}

func (l *loader) readHeader(name, written string) (string, error) {
	if err := checkHeaderName(name); err != nil {
		return "", err
	}
	if expr.IsTemplate(written) {
		return "", errors.New("a destination takes no ${{ }}; put this header on the step")
	}
	lead, reference := "", written
	if word, rest, _ := strings.Cut(written, " "); isReference(rest) {
		lead, reference = word+" ", rest
	}
	value, err := l.secrets.read(reference, "stand-in")
	if err != nil {
		return "", err
	}
	if !httpguts.ValidHeaderFieldValue(value) {
		return "", errors.New("the value must be a single line")
	}
	if isReference(reference) || isCredentialHeader(name) {
		l.secrets.hide(value)
	}
	return lead + value, nil
}

func checkHeaderName(name string) error {
	if !httpguts.ValidHeaderFieldName(name) {
		return errors.New("this is not a valid header name")
	}
	if slices.Contains([]string{"Content-Length", "Transfer-Encoding", "Connection"}, http.CanonicalHeaderKey(name)) {
		return errors.New("this header is set by the HTTP client")
	}
	return nil
}

func isCredentialHeader(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"authorization", "cookie", "api-key", "apikey", "token", "secret"}, func(ending string) bool {
		return strings.HasSuffix(name, ending)
	})
}

func (l *loader) loadBird(path string, d *Destination, section *birdSection) {
	account := l.loadBirdAccount(path, "url", *section)
	d.Kind, d.URL = Bird, newSecret(account.URL)
	for name := range account.Header() {
		d.Headers[name] = newSecret(account.Header().Get(name))
	}
}

func (l *loader) loadBirdAccount(path, urlKey string, section birdSection) bird.Account {
	key, err := l.secrets.read(section.APIKey, "bk_us1_standin")
	if err != nil {
		l.Check(path+".api_key", err)
		return bird.Account{}
	}
	l.secrets.hide(key)
	var override string
	if section.URL != "" {
		override = cmp.Or(l.loadURL(path+"."+urlKey, section.URL, "https", "http").Reveal(), "invalid")
	}
	account, err := bird.NewAccount(key, section.WorkspaceID, override)
	l.Check(path+".api_key", err)
	return account
}

// loadURL never quotes the URL, which may hold a password.
func (l *loader) loadURL(path, reference string, schemes ...string) Secret {
	if expr.IsTemplate(reference) {
		l.Errorf(path, "a destination takes no ${{ }}; use env:NAME here, or put the changing part in the step's path")
		return Secret{}
	}
	value, err := l.secrets.read(reference, schemes[0]+"://stand-in.invalid")
	if err != nil {
		l.Check(path, err)
		return Secret{}
	}
	u, err := url.Parse(value)
	switch {
	case err != nil:
		l.Errorf(path, "this is not a valid URL; special characters in a password must be percent-encoded")
	case !slices.Contains(schemes, u.Scheme):
		l.Errorf(path, "the URL must begin with %s://", strings.Join(schemes, ":// or "))
	case u.Host == "" && (strings.HasPrefix(u.Scheme, "http") || u.Scheme == "mysql"):
		l.Errorf(path, "the URL has no host")
	default:
		l.secrets.hideURL(u, isReference(reference) && strings.HasPrefix(u.Scheme, "http"))
		return newSecret(value)
	}
	return Secret{}
}
