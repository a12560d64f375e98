package config

import (
	"fmt"
	"slices"
	"time"

	"github.com/perch/perch/internal/secretfile"
	"github.com/perch/perch/internal/text"
	"github.com/perch/perch/scheme"
)

// loadScheme reads a source's signing secrets, and leaves out those that have retired.
func (l *loader) loadScheme(path string, source *Source, section sourceSection) {
	if !slices.Contains(scheme.Names(), section.Scheme) {
		l.Errorf(path+".scheme", "%q is not a scheme%s", section.Scheme, text.Hint(section.Scheme, scheme.Names()))
		return
	}
	var all secretfile.File
	for i, reference := range section.Secrets {
		if file := l.secrets.path(reference); file != "" && source.SecretFile == "" {
			source.SecretFile = file
		} else if name, ok := variableOf(reference); ok && source.SecretVariable == "" {
			source.SecretVariable = name
		}
		read, err := l.secrets.readSigning(reference)
		if err == nil && len(read.Secrets) > 0 {
			_, err = scheme.New(section.Scheme, scheme.Options{Secrets: read.Secrets})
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
	if source.Scheme, err = scheme.New(section.Scheme, scheme.Options{Secrets: values}); !l.opts.Unconnected {
		l.Check(path+".secrets", err)
	}
}

func (s *secrets) readSigning(reference string) (secretfile.File, error) {
	content, err := s.read(reference, standInSecret)
	if err != nil {
		return secretfile.File{}, err
	}
	read, err := secretfile.Parse(content)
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
	read, err := s.readSigning(reference)
	if err != nil {
		return nil, err
	}
	return scheme.NewSigner(append(s.live(read), "")[0])
}
