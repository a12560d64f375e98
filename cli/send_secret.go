package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/secretfile"
	"github.com/perch/perch/scheme"
)

// firstSigningSecret returns the first secret of --secret that has not been retired. The
// setting holds secrets that are separated by spaces, or is file:PATH or env:NAME.
func firstSigningSecret(setting string) (string, error) {
	content, err := secretfile.Resolve(setting)
	if err != nil {
		return "", usageErrorf("--secret: %v", err)
	}
	file, err := secretfile.Parse(content)
	if err != nil {
		return "", usageErrorf("--secret: %v", err)
	}
	for _, secret := range file.Secrets {
		isRetired := slices.ContainsFunc(file.Notes, func(note secretfile.Note) bool {
			return note.Secret == scheme.Fingerprint(secret) && note.Retired(time.Now())
		})
		if !isRetired {
			return secret, nil
		}
	}
	return "", usageErrorf("--secret holds no secret that is still in use")
}

// findSourceAndSecret loads the source that lookup names and chooses the secret
// to sign with. It looks for secrets in the same places as `perch serve`.
func (r *sendRun) findSourceAndSecret(lookup sourceFlags) (*config.Source, string, error) {
	if lookup.config.path() == "" {
		// Without a config file there is only one source, so it is used for any name.
		lookup.source = ""
	}
	source, err := lookup.loadSource(config.Options{NoSecrets: true})
	if err != nil {
		return nil, "", err
	}
	if r.badSignature {
		return source, source.Kind.NewSecret(), nil
	}
	given := strings.TrimSpace(r.secret)
	if given != "" && isBirdCompatible(source) {
		secret, err := firstSigningSecret(given)
		return source, secret, err
	}

	// PERCH_SECRET also sets r.secret, but it holds a Bird secret. For other
	// schemes, only a different value, which must be from the flag, is used.
	fromFlag := given != "" && given != strings.TrimSpace(os.Getenv("PERCH_SECRET"))
	source, err = lookup.loadSource(config.Options{OnlySource: source.Name, Unconnected: fromFlag})
	if err != nil {
		return nil, "", err
	}
	if fromFlag && lookup.config.path() != "" {
		secret, err := secretfile.ResolveOne(given)
		return source, secret, asUsageError(err)
	}
	if len(source.Secrets) == 0 {
		return nil, "", fmt.Errorf("the source %s has no secret to sign with; "+
			"give it the one for development that `perch init --scheme %s` makes", source.Name, source.SchemeName)
	}
	return source, source.Secrets[0].Reveal(), nil
}
