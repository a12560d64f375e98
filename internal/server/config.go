package server

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/disk/datadir"
	"github.com/perch/perch/scheme"
)

// needsDevelopmentSecret reports whether the node has neither a config file nor a secret.
func (n *Node) needsDevelopmentSecret() bool { return n.opts.ConfigFile == "" && n.opts.Secret == "" }

// useDevelopmentSecret makes a secret in the data folder, if one is needed, and loads the config with it.
func (n *Node) useDevelopmentSecret(context.Context) error {
	if !n.needsDevelopmentSecret() {
		return nil
	}
	if !acceptsDevelopmentSecret(n.opts.Scheme) {
		return &ConfigError{Err: fmt.Errorf("set PERCH_SECRET to the key that %s shows, "+
			"or write a config with a key for development: `perch init --scheme %[1]s`", n.opts.Scheme)}
	}
	if err := n.openDataDir(); err != nil {
		return err
	}
	if err := n.dataDir.EnsureSecret(); err != nil {
		return err
	}
	n.info.DevelopmentSecretFile = datadir.SecretFile(n.dataDir.Path)
	return n.loadConfig("file:" + n.info.DevelopmentSecretFile)
}

// acceptsDevelopmentSecret reports false for a scheme whose keys have a form of their own.
// It leaves any other problem with the scheme for the config loader to report.
func acceptsDevelopmentSecret(schemeName string) bool {
	kind, err := scheme.Lookup(schemeName)
	if err != nil {
		return true
	}
	_, withOwnKey := kind.New(scheme.Options{Secrets: []string{kind.NewSecret()}})
	_, withUsualSecret := kind.New(scheme.Options{Secrets: []string{scheme.NewSecret()}})
	return withUsualSecret == nil || withOwnKey != nil
}

// loadConfig loads the config file or, if there is none, a config with one source that has these secrets.
func (n *Node) loadConfig(secrets string) (err error) {
	if n.opts.ConfigFile != "" {
		n.watcher = config.NewWatcher(n.opts.ConfigFile, n.opts.ConfigOptions())
	} else {
		n.watcher, err = config.FromFlags(config.Flags{
			Scheme:    n.opts.Scheme,
			Secrets:   secrets,
			Path:      n.opts.Path,
			PublicURL: n.opts.PublicURL,
			Target:    n.opts.Forward,
			SignWith:  n.opts.ForwardSecret,
		}, n.opts.ConfigOptions())
		if err != nil {
			return &ConfigError{Err: err}
		}
	}
	cfg, err := n.watcher.Load()
	if err != nil {
		return &ConfigError{Err: err}
	}
	n.setConfig(cfg)
	return nil
}

// ConfigOptions tells the config loader what a node with these options can offer to handlers.
func (o *Options) ConfigOptions() config.Options {
	filled := *o
	filled.setDefaults()
	noStore := filled.Store == storeNone
	if filled.Role == roleReceiver {
		// Handlers run on the workers, which may have a store and functions that this node lacks.
		return config.Options{SmallBodies: noStore, BulkObstacle: filled.bulkObstacle()}
	}
	return config.Options{
		NoStore:      noStore,
		BulkObstacle: filled.bulkObstacle(),
		Funcs:        slices.AppendSeq([]string{}, maps.Keys(o.Funcs)),
		Workflows:    slices.AppendSeq([]string{}, maps.Keys(o.Workflows)),
	}
}

func (n *Node) setConfig(cfg *config.Config) {
	n.monitor.Declare(cfg)
	n.config.Store(cfg)
	for _, warning := range cfg.Warnings {
		n.log.Warn("config warning", "warning", warning)
	}
}

// startWatchingConfig reloads the config whenever its file or a secret file changes.
func (n *Node) startWatchingConfig(context.Context) error {
	n.runInBackground(func(ctx context.Context) {
		for n.watcher.Wait(ctx, nil) {
			n.Reload()
		}
	})
	return nil
}

// Config returns the config that is serving now.
func (n *Node) Config() *config.Config { return n.config.Load() }

// ConfigError returns the reason why the latest reload failed, or nil.
func (n *Node) ConfigError() error {
	n.reloading.Lock()
	defer n.reloading.Unlock()
	return n.configError
}

// Reload is [Node.ReloadConfig] for callers that read the result from [Node.ConfigError].
func (n *Node) Reload() { _ = n.ReloadConfig() }

// ReloadConfig loads the config again. If the new one is broken, the old one keeps serving.
func (n *Node) ReloadConfig() error {
	n.reloading.Lock()
	defer n.reloading.Unlock()
	if n.stopping.Err() != nil {
		return errStopped
	}
	if n.watcher == nil {
		return nil // Start will load the config, once it has made the development secret.
	}
	n.configError = n.replaceConfig()
	if n.configError != nil {
		n.log.Error("the config was not reloaded; the old one is still serving", "error", n.configError)
		return n.configError
	}
	n.monitor.ForgetRemovedDestinations(n.Config())
	if n.worker != nil {
		if err := n.worker.StartError(); err != nil {
			n.log.Warn("config reloaded, but not every destination is being served", "error", err)
			return fmt.Errorf("the new config is serving, but %w", err)
		}
	}
	n.log.Info("config reloaded")
	return nil
}

// replaceConfig gives the new config to the worker before the receiver, so that no
// event arrives for a source that the worker does not know.
func (n *Node) replaceConfig() error {
	cfg, err := n.watcher.Load()
	if err != nil {
		return &ConfigError{Err: err}
	}
	if n.worker != nil {
		if err := n.worker.SetConfig(cfg); err != nil {
			return err
		}
	}
	n.setConfig(cfg)
	if n.receiver != nil {
		return n.receiver.SetSources(cfg.ReceiverSources())
	}
	return nil
}
