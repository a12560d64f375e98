package config

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/perch/perch/internal/bird"
	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/input/dburl"
	"github.com/perch/perch/scheme"
)

// maxDestinationConcurrency is the largest concurrency that a destination may set.
const maxDestinationConcurrency = 10_000

// DestinationKind is "http", "sql" or "bird".
type DestinationKind string

// These are the kinds of destination.
const (
	HTTP DestinationKind = "http"
	SQL  DestinationKind = "sql"
	Bird DestinationKind = "bird"
)

// Destination is a service or database that steps send to.
type Destination struct {
	Name string
	Kind DestinationKind
	// URL is the base URL of a service, or the connection URL of a database.
	URL Secret
	// Headers are sent with every request.
	Headers map[string]Secret
	// Signer signs every request. If it is nil, the destination adds no signature.
	Signer *scheme.Signer
	// OAuth2 is nil unless requests need an access token.
	OAuth2 *OAuth2
	// TLS is nil unless the destination has a private certificate authority or needs a client certificate.
	TLS *TLS
	// Rate limits the attempts per second, across all workers. Zero means no limit.
	Rate float64
	// Concurrency limits the attempts that one worker has in progress. Zero means the default.
	Concurrency int
	// NoBreaker turns the circuit breaker off.
	NoBreaker bool
}

// Limited reports whether the destination sets a rate limit or a concurrency limit.
func (d *Destination) Limited() bool { return d.Rate > 0 || d.Concurrency > 0 }

func (l *loader) loadDestinations(sections map[string]destinationSection) {
	l.Destinations = map[string]*Destination{}
	for name, section := range sections {
		l.Destinations[name] = l.loadDestination("destinations."+name, name, section)
	}
}

// loadDestination returns a destination even if the section is invalid, so that the steps
// that name it do not report errors of their own. Its Kind may then be empty.
func (l *loader) loadDestination(path, name string, section destinationSection) *Destination {
	l.checkName(path, name)
	d := &Destination{
		Name:        name,
		Headers:     map[string]Secret{},
		Rate:        float64(section.Rate),
		Concurrency: section.Concurrency,
	}
	validConcurrency := d.Concurrency >= 1 && d.Concurrency <= maxDestinationConcurrency
	if l.Has(path+".concurrency") && !validConcurrency {
		l.Errorf(path+".concurrency", "must be from 1 to %d", maxDestinationConcurrency)
	}
	d.NoBreaker = section.Breaker == "off"
	if l.Has(path+".breaker") && !d.NoBreaker && section.Breaker != "on" {
		l.Errorf(path+".breaker", "must be on or off")
	}

	switch {
	case section.HTTP != nil && section.SQL == nil && section.Bird == nil:
		l.loadHTTPDestination(path+".http", d, section.HTTP)
	case section.HTTP == nil && section.SQL != nil && section.Bird == nil:
		l.loadSQLDestination(path+".sql", d, section.SQL)
	case section.HTTP == nil && section.SQL == nil && section.Bird != nil:
		l.loadBirdDestination(path+".bird", d, section.Bird)
	default:
		l.Errorf(path, "needs exactly one of http, sql and bird")
	}
	return d
}

func (l *loader) loadHTTPDestination(path string, d *Destination, section *httpSection) {
	d.Kind = HTTP
	d.URL = l.loadURL(path+".url", section.URL, "https", "http")
	for name, configured := range section.Headers {
		value, err := l.readHeader(name, configured)
		l.Check(path+".headers."+name, err)
		d.Headers[name] = newSecret(value)
	}
	if section.SignWith != "" {
		signer, err := l.secrets.signer(section.SignWith)
		l.Check(path+".sign_with", err)
		d.Signer = signer
	}
	if section.OAuth2 != nil {
		d.OAuth2 = l.loadOAuth2(path, section)
	}
	if section.TLS != nil {
		d.TLS = l.loadTLS(path+".tls", section.TLS)
	}
}

func (l *loader) loadSQLDestination(path string, d *Destination, section *sqlSection) {
	d.Kind = SQL
	value, err := l.readDatabaseURL(section.URL)
	if err != nil {
		l.Check(path+".url", err)
		return
	}
	d.URL = newSecret(value)
	if file := missingSQLiteFile(value); file != "" {
		l.warnf(path+".url",
			"%s does not exist, so the first step will create an empty database there", file)
	}
}

// missingSQLiteFile returns the absolute path of a SQLite database that does not exist. For any
// other database it returns "". An ORM may resolve the same relative path from another folder.
func missingSQLiteFile(rawURL string) string {
	database, err := dburl.Parse(rawURL)
	if err != nil || database.Kind != dburl.SQLite {
		return ""
	}
	file, _ := database.SQLiteFile()
	if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	absolute, _ := filepath.Abs(file) // This fails only without a working folder.
	return absolute
}

// readDatabaseURL reads and checks a database's URL, and marks its secret parts for redaction.
func (l *loader) readDatabaseURL(reference string) (string, error) {
	value, err := l.readAddress(reference, "postgres")
	if err != nil {
		return "", err
	}
	database, err := dburl.Parse(value)
	if err != nil {
		return "", err
	}
	// Where the secrets are absent, the certificates may be too.
	if !l.secrets.usePlaceholders {
		if err := database.CheckFiles(); err != nil {
			return "", err
		}
	}
	l.secrets.redactor.addURL(database.URL, false)
	for _, password := range database.Passwords() {
		l.secrets.redactor.addCredential(password)
	}
	return value, nil
}

func (l *loader) loadBirdDestination(path string, d *Destination, section *birdSection) {
	account := l.loadBirdAccount(path, "url", *section)
	d.Kind = Bird
	d.URL = newSecret(account.URL)
	header := account.Header()
	for name := range header {
		d.Headers[name] = newSecret(header.Get(name))
	}
}

// loadBirdAccount reads the Bird credentials of a source or a destination. The two use
// different keys for the URL of the API, so urlKey says which one to name in an error.
func (l *loader) loadBirdAccount(path, urlKey string, section birdSection) bird.Account {
	key, err := l.secrets.read(section.APIKey, "bk_us1_standin")
	if err != nil {
		l.Check(path+".api_key", err)
		return bird.Account{}
	}
	l.secrets.redactor.addCredential(key)

	var apiURL string
	if section.URL != "" {
		loaded := l.loadURL(path+"."+urlKey, section.URL, "https", "http")
		// An invalid URL has been reported already. It must not become empty, or NewAccount
		// would look for a region in the key and might report a second error.
		apiURL = cmp.Or(loaded.Reveal(), "invalid")
	}
	account, err := bird.NewAccount(key, section.WorkspaceID, apiURL)
	l.Check(path+".api_key", err)
	return account
}

// loadURL reads a URL, or a reference to one, that must have one of the given URL schemes.
// If the URL is invalid, loadURL records the problem and returns an empty Secret.
func (l *loader) loadURL(path, reference string, schemes ...string) Secret {
	value, err := l.readURL(reference, schemes)
	if err != nil {
		l.Check(path, err)
		return Secret{}
	}
	return newSecret(value)
}

// readURL does the work of loadURL, and marks the secret parts of the URL for redaction.
// Its errors never quote the URL, which may contain a password.
func (l *loader) readURL(reference string, schemes []string) (string, error) {
	value, err := l.readAddress(reference, schemes[0])
	if err != nil {
		return "", err
	}
	u, err := url.Parse(value)
	if err != nil {
		return "", errors.New("this is not a valid URL; special characters in a password must be percent-encoded")
	}
	if !slices.Contains(schemes, u.Scheme) {
		return "", errors.New("the URL must begin with " + strings.Join(schemes, ":// or ") + "://")
	}
	if u.Host == "" {
		return "", errors.New("the URL has no host")
	}
	// An HTTP URL that is kept out of the config may be a credential itself, as a chat webhook's is.
	l.secrets.redactor.addURL(u, isReference(reference))
	return value, nil
}

// readAddress returns the text of a URL, or of the secret that holds it. If secrets are not
// being read, it returns a stand-in that has the given URL scheme.
func (l *loader) readAddress(reference, urlScheme string) (string, error) {
	if expr.IsTemplate(reference) {
		return "", errors.New("a destination cannot contain ${{ }}; " +
			"use env:NAME here, or put the changing part in the step's path")
	}
	return l.secrets.read(reference, urlScheme+"://stand-in.invalid")
}
