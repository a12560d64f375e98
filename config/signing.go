package config

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/internal/secretfile"
	"github.com/perch/perch/scheme"
)

// loadScheme reads a source's signing secrets, and builds its scheme from those that have not expired.
func (l *loader) loadScheme(path string, source *Source, section sourceSection) {
	source.options = l.loadSchemeOptions(path, source, section)

	// Try the options with a secret that is known to be good, so that an error in them is not
	// reported against the user's secret.
	withMadeUpSecret, err := source.SchemeWith(source.Kind.NewSecret())
	hasOptions := source.Kind.Starter != "" || len(source.Kind.Settings) > 0
	if err != nil && hasOptions {
		l.Check(path, err)
		return
	}
	// A sender that checks the URL may show the secret only once that check has passed.
	awaitSecret := func(reason string) {
		l.warnf(path, "%s, so the source answers probes but accepts no event yet", reason)
		source.Scheme = withMadeUpSecret
		source.AwaitingSecret = true
	}
	mayAwaitSecret := (source.Kind.SecretComesLater || section.AnswerProbes) && !source.Kind.FetchesKeys && err == nil
	if mayAwaitSecret && len(section.Secrets) == 0 {
		awaitSecret("there is no secret")
		return
	}

	var all secretfile.File
	for i, reference := range section.Secrets {
		l.recordSecretLocation(source, reference)
		found, err := l.secrets.readSigningSecrets(reference, source.Kind)
		if err != nil && mayAwaitSecret && len(section.Secrets) == 1 {
			awaitSecret(err.Error())
			return
		}
		if err == nil && len(found.Secrets) > 0 {
			// Check each reference by itself, so that an error names the one that is wrong.
			_, err = source.SchemeWith(found.Secrets...)
		}
		if err != nil && !l.opts.Unconnected {
			l.Check(fmt.Sprintf("%s.secrets[%d]", path, i), err)
			return
		}
		all.Secrets = append(all.Secrets, found.Secrets...)
		all.Notes = append(all.Notes, found.Notes...)
	}

	source.Notes = all.Notes
	values := l.secrets.dropExpired(all)
	for _, value := range values {
		source.Secrets = append(source.Secrets, newSecret(value))
	}
	source.Scheme, err = source.SchemeWith(values...)
	if !l.opts.Unconnected {
		l.Check(path+".secrets", err)
	}
}

// recordSecretLocation sets the source's SecretFile or SecretVariable from a reference,
// unless an earlier reference has set it.
func (l *loader) recordSecretLocation(source *Source, reference string) {
	if source.SecretFile == "" {
		source.SecretFile = l.secrets.filePath(reference)
	}
	if name, ok := envVariableName(reference); ok && source.SecretVariable == "" {
		source.SecretVariable = name
	}
}

// SchemeWith builds the source's scheme with the given secrets in place of the configured ones.
func (s *Source) SchemeWith(secrets ...string) (scheme.Scheme, error) {
	options := s.options
	options.Secrets = secrets
	built, err := s.Kind.New(options)
	if err != nil {
		return nil, err
	}
	return built, nil
}

// PublicURL returns the URL that the sender was given, or "" if the config does not say.
func (s *Source) PublicURL() string { return s.options.PublicURL }

// loadSchemeOptions returns the options for a source's scheme, apart from the secrets.
func (l *loader) loadSchemeOptions(path string, source *Source, section sourceSection) scheme.Options {
	l.checkSchemeSettings(path, source.Kind)
	read := func(key, reference, placeholder string) string {
		value, err := l.secrets.read(reference, placeholder)
		l.Check(path+"."+key, err)
		return value
	}
	publicURL := read("public_url", section.PublicURL, "https://hooks.example.com")
	options := scheme.Options{
		PublicURL:      withDefaultPath(publicURL, cmp.Or(section.Path, "/webhooks/"+source.Name)),
		Header:         section.Header,
		IDFromBody:     section.IDFromBody,
		Token:          section.Token,
		VerifyToken:    read("verify_token", section.VerifyToken, "stand-in"),
		ServiceAccount: read("service_account", section.ServiceAccount, "push@example.com"),
		Audience:       read("audience", section.Audience, "stand-in"),
		WebhookID:      read("webhook_id", section.WebhookID, "stand-in"),
	}
	for i, topic := range section.Topics {
		options.Topics = append(options.Topics, read(fmt.Sprintf("topics[%d]", i), topic, "arn:aws:sns:us-east-1:123456789012:stand-in"))
	}
	if h := section.HMAC; h != nil {
		options.HMAC = scheme.HMAC{
			Header:          h.Header,
			Prefix:          h.Prefix,
			Algorithm:       h.Algorithm,
			Encoding:        h.Encoding,
			Key:             h.Key,
			Signs:           h.Signs,
			Timestamp:       h.Timestamp,
			TimestampFormat: h.TimestampFormat,
			Tolerance:       h.Tolerance.Std(),
			ID:              h.ID,
			Type:            h.Type,
			Time:            h.Time,
		}
	}
	return options
}

// checkSchemeSettings reports each key of a source that only other schemes allow.
func (l *loader) checkSchemeSettings(path string, kind scheme.Kind) {
	schemesByKey := map[string][]string{}
	for _, name := range scheme.Names() {
		other, _ := scheme.Lookup(name) // The name comes from the registry.
		for _, key := range other.Settings {
			schemesByKey[key] = append(schemesByKey[key], name)
		}
	}
	for key, schemes := range schemesByKey {
		if l.Has(path+"."+key) && !slices.Contains(kind.Settings, key) {
			l.Errorf(path+"."+key, "this is only for the scheme %s", strings.Join(schemes, " or "))
		}
	}
}

// withDefaultPath adds the path to a URL that has a host and no path. It returns any other text as it is.
func withDefaultPath(rawURL, path string) string {
	u, err := url.Parse(rawURL)
	if err != nil || u.Host == "" || strings.Trim(u.Path, "/") != "" {
		return rawURL
	}
	u.Path = path
	return u.String()
}

// readSigningSecrets reads the signing secrets in a reference, and marks them for redaction.
func (s *secrets) readSigningSecrets(reference string, kind scheme.Kind) (secretfile.File, error) {
	content, err := s.read(reference, kind.NewSecret())
	if err != nil {
		return secretfile.File{}, err
	}
	var found secretfile.File
	if kind.ChosenSecrets {
		// A secret that a person chose may contain spaces or a #, so each line is one secret.
		found.Secrets = secretfile.Lines(content)
	} else {
		found, err = secretfile.Parse(content)
	}
	for _, value := range found.Secrets {
		s.redactor.addCredential(value)
	}
	return found, err
}

// dropExpired returns the secrets in f that have not expired. It also updates s.nextExpiry,
// so that the config is loaded again when the next one does.
func (s *secrets) dropExpired(f secretfile.File) []string {
	now := time.Now()
	values := f.Secrets
	for _, note := range f.Notes {
		if note.Retired(now) {
			values = slices.DeleteFunc(values, func(value string) bool { return scheme.Fingerprint(value) == note.Secret })
			continue
		}
		if note.Until.IsZero() {
			continue
		}
		if s.nextExpiry.IsZero() || note.Until.Before(s.nextExpiry) {
			s.nextExpiry = note.Until
		}
	}
	return values
}

// signer returns a signer for outgoing requests. If the reference holds several secrets,
// the signer uses the first that has not expired.
func (s *secrets) signer(reference string) (*scheme.Signer, error) {
	kind := scheme.Kind{NewSecret: func() string { return placeholderSecret }}
	found, err := s.readSigningSecrets(reference, kind)
	if err != nil {
		return nil, err
	}
	values := s.dropExpired(found)
	if len(values) == 0 {
		return scheme.NewSigner("") // This returns the usual error for an empty secret.
	}
	return scheme.NewSigner(values[0])
}

// Signer returns the signer for a step's sign_with reference. A running workflow may
// use a reference that has since been removed from the config. Such a reference is
// read again on each call.
func (c *Config) Signer(reference string) (*scheme.Signer, error) {
	if signer := c.secrets.signers[reference]; signer != nil {
		return signer, nil
	}
	return newSecrets(c.secrets.dir, c.secrets.usePlaceholders).signer(reference)
}
