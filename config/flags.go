package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/receiver"
	"github.com/perch/perch/scheme"
)

// Flags describe the config that Perch uses when it has no config file. That config has one source
// and, if Target is not empty, one handler, named "forward", which sends every event to that URL.
type Flags struct {
	// Scheme is the source's scheme, and its name. If it is set, events are forwarded as the sender
	// would send them. Empty means "bird", with requests that are signed as Standard Webhooks.
	Scheme string
	// Secrets are the source's secrets. They are one on each line, or are given as file:PATH.
	Secrets string
	// Path and PublicURL are the source's settings of those names. They may be empty.
	Path, PublicURL string
	// Target is the app's URL.
	Target string
	// SignWith, if it is set, is a Standard Webhooks secret that signs the requests to the app, whatever the scheme.
	SignWith string
}

// Forward is [FromFlags] for the source "bird".
func Forward(secrets, target, signWith string, opts Options) (*Watcher, error) {
	return FromFlags(Flags{Secrets: secrets, Target: target, SignWith: signWith}, opts)
}

// FromFlags returns a watcher for the config that the flags describe.
func FromFlags(f Flags, opts Options) (*Watcher, error) {
	name := cmp.Or(f.Scheme, defaultSourceName)
	if err := f.checkSource(name); err != nil {
		return nil, err
	}
	generated := file{Sources: map[string]sourceSection{
		name: {Scheme: name, Secrets: []string{f.Secrets}, Path: f.Path, PublicURL: f.PublicURL},
	}}
	if f.Target != "" {
		if err := checkForwardFlags(f.Target, f.SignWith); err != nil {
			return nil, err
		}
		app := &httpSection{URL: f.Target, SignWith: f.SignWith}
		if f.Scheme == "" {
			app.SignWith = cmp.Or(f.SignWith, f.Secrets)
		}
		post := stepSection{ID: "post", Action: plan.Action{HTTP: &plan.HTTP{To: "app", Forward: app.SignWith == ""}}}
		generated.Destinations = map[string]destinationSection{"app": {HTTP: app}}
		generated.Handlers = map[string]handlerSection{"forward": {On: []string{"*"}, Steps: []stepSection{post}}}
	}
	// JSON is also YAML, so the config is loaded and checked in the same way as a file.
	encoded, err := json.Marshal(generated)
	return &Watcher{path: "flags", generated: string(encoded), opts: opts}, err
}

// checkSource checks the source before the loader does, so that an error names a flag.
func (f Flags) checkSource(name string) error {
	kind, err := scheme.Lookup(name)
	if err != nil {
		return fmt.Errorf("--scheme: %w", err)
	}
	if err := receiver.CheckPath(f.Path); err != nil && f.Path != "" {
		return fmt.Errorf("--path %w", err)
	}
	options := scheme.Options{Secrets: []string{kind.NewSecret()}, PublicURL: "https://hooks.example.com"}
	built, err := kind.New(options)
	if err != nil && kind.Starter != "" {
		return fmt.Errorf("the scheme %s needs settings that only a config has; write one with `perch init --scheme %[1]s`", name)
	}
	if err == nil && f.Target != "" && f.SignWith == "" {
		if err := (scheme.Layout{}).CheckForward(built); err != nil {
			return fmt.Errorf("the requests of %s cannot be made again, because %w; "+
				"pass --forward-secret, and let the app verify that Standard Webhooks signature", name, err)
		}
	}
	if err == nil && !isReference(f.PublicURL) {
		if _, err := kind.New(scheme.Options{Secrets: options.Secrets, PublicURL: f.PublicURL}); err != nil {
			return fmt.Errorf("%s signs the URL that it was given, so pass that URL as --public-url", name)
		}
	}
	if isReference(f.Secrets) || kind.ChosenSecrets {
		return nil
	}
	options.Secrets = strings.Fields(f.Secrets)
	if _, err := kind.New(options); err != nil {
		return fmt.Errorf("PERCH_SECRET: %w", err)
	}
	return nil
}

// checkForwardFlags checks the values before the loader does, so that an error names
// the flag and not a line of the generated config.
func checkForwardFlags(target, signWith string) error {
	u, err := url.Parse(target)
	validTarget := err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
	if !validTarget && !isReference(target) {
		return errors.New("--forward must be a URL such as http://localhost:3000/webhooks")
	}
	if signWith == "" || isReference(signWith) {
		return nil
	}
	if _, err := scheme.NewSigner(signWith); err != nil {
		return fmt.Errorf("--forward-secret: %w", err)
	}
	return nil
}
