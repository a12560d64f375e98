package config

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/internal/secretfile"
	"github.com/perch/perch/scheme"
)

// loadScheme reads a source's signing secrets, and leaves out those that have retired.
func (l *loader) loadScheme(path string, source *Source, section sourceSection) {
	source.options = l.schemeOptions(path, source.Name, section)
	if _, err := source.SchemeWith(source.Kind.NewSecret()); err != nil && slices.Contains([]string{"hmac", "twilio"}, section.Scheme) {
		l.Check(path, err) // no secret is to blame
		return
	}
	var all secretfile.File
	for i, reference := range section.Secrets {
		if file := l.secrets.path(reference); file != "" && source.SecretFile == "" {
			source.SecretFile = file
		} else if name, ok := variableOf(reference); ok && source.SecretVariable == "" {
			source.SecretVariable = name
		}
		read, err := l.secrets.readSigning(reference, source.Kind)
		if err == nil && len(read.Secrets) > 0 {
			_, err = source.SchemeWith(read.Secrets...)
		}
		if err != nil && !l.opts.Unconnected {
			l.Check(fmt.Sprintf("%s.secrets[%d]", path, i), err)
			return
		}
		all.Secrets, all.Notes = append(all.Secrets, read.Secrets...), append(all.Notes, read.Notes...)
	}
	source.Notes = all.Notes
	values := l.secrets.live(all)
	for _, value := range values {
		source.Secrets = append(source.Secrets, newSecret(value))
	}
	var err error
	if source.Scheme, err = source.SchemeWith(values...); !l.opts.Unconnected {
		l.Check(path+".secrets", err)
	}
}

// SchemeWith is the source's scheme, with other secrets.
func (s *Source) SchemeWith(secrets ...string) (scheme.Scheme, error) {
	options := s.options
	options.Secrets = secrets
	built, err := s.Kind.New(options)
	if err != nil {
		return nil, err
	}
	return built, nil
}

func (l *loader) schemeOptions(path, name string, section sourceSection) scheme.Options {
	for key, schemes := range map[string][]string{"hmac": {"hmac"}, "header": {"postmark"}, "id_from_body": {"github", "shopify"}} {
		if l.Has(path+"."+key) && !slices.Contains(schemes, section.Scheme) {
			l.Errorf(path+"."+key, "this is only for the scheme %s", strings.Join(schemes, " or "))
		}
	}
	options := scheme.Options{Header: section.Header, IDFromBody: section.IDFromBody}
	var err error
	options.PublicURL, err = l.secrets.read(section.PublicURL, "https://hooks.example.com")
	l.Check(path+".public_url", err)
	if u, err := url.Parse(options.PublicURL); err == nil && u.Host != "" && strings.Trim(u.Path, "/") == "" {
		u.Path = "/webhooks/" + name
		options.PublicURL = u.String()
	}
	if h := section.HMAC; h != nil {
		options.HMAC = scheme.HMAC{
			Header: h.Header, Prefix: h.Prefix, Algorithm: h.Algorithm, Encoding: h.Encoding, Key: h.Key, Signs: h.Signs,
			Timestamp: h.Timestamp, Tolerance: h.Tolerance.Std(), ID: h.ID, Type: h.Type, Time: h.Time,
		}
	}
	return options
}

func (s *secrets) readSigning(reference string, kind scheme.Kind) (read secretfile.File, err error) {
	content, err := s.read(reference, kind.NewSecret())
	if err != nil {
		return read, err
	}
	if kind.ChosenSecrets {
		read.Secrets = secretfile.Lines(content)
	} else {
		read, err = secretfile.Parse(content)
	}
	for _, value := range read.Secrets {
		s.hide(value)
	}
	return read, err
}

// live lists the secrets that have not retired, and notes when the next will.
func (s *secrets) live(f secretfile.File) []string {
	now := time.Now()
	for _, note := range f.Notes {
		if note.Retired(now) {
			f.Secrets = slices.DeleteFunc(f.Secrets, func(value string) bool { return scheme.Fingerprint(value) == note.Secret })
		} else if !note.Until.IsZero() && (s.nextRetirement.IsZero() || note.Until.Before(s.nextRetirement)) {
			s.nextRetirement = note.Until
		}
	}
	return f.Secrets
}

// signer reads a signing secret. Of several, the first signs.
func (s *secrets) signer(reference string) (*scheme.Signer, error) {
	read, err := s.readSigning(reference, scheme.Kind{NewSecret: func() string { return standInSecret }})
	if err != nil {
		return nil, err
	}
	return scheme.NewSigner(append(s.live(read), "")[0])
}
