package cli

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/perch/perch/config"
)

func (n *node) loadConfig(context.Context) error {
	path := n.settings.config.path()
	if path == "" {
		return n.configFromFlags()
	}
	opts := n.opts.configOptions()
	opts.NoStore = n.store == "none"
	if n.role == "receiver" { // the workers' business
		opts = config.Options{}
	}
	n.watcher = config.NewWatcher(path, opts)
	cfg, err := n.watcher.Load()
	if err == nil {
		n.adopt(cfg)
	}
	return usage(err)
}

func (n *node) configFromFlags() (err error) {
	if !n.hasSecret {
		if err := n.openData(); err != nil {
			return err
		}
		if n.secret, n.devSecretFile, err = n.dir.DevSecret(); err != nil {
			return err
		}
	}
	if strings.TrimSpace(n.secret) == "" {
		return usagef("PERCH_SECRET is empty; set it to the endpoint's secret, which looks like whsec_ followed by base64, or unset it to get one for development")
	}
	cfg, err := config.Forward(strings.Fields(n.secret), n.forward, n.forwardSecret)
	n.config.Store(cfg)
	return usage(err)
}

func (n *node) adopt(cfg *config.Config) {
	n.config.Store(cfg)
	for _, warning := range cfg.Warnings {
		n.log.Warn("config warning", "warning", warning)
	}
}

// watchConfig reloads on SIGHUP and on a change to a file. Without a config
// file it still takes the signal, which would otherwise end the process.
func (n *node) watchConfig(context.Context) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	if n.watcher == nil {
		return nil
	}
	n.background(func(ctx context.Context) {
		for n.watcher.Wait(ctx, hangups) {
			if err := n.reload(); err != nil {
				n.log.Error("the config was not reloaded; the old one is still serving", "error", err)
			} else {
				n.log.Info("config reloaded")
			}
		}
	})
	return nil
}

// reload gives the config to the worker first, so that no event arrives for a
// source that the worker does not know.
func (n *node) reload() error {
	cfg, err := n.watcher.Load()
	if err == nil && n.worker != nil {
		err = n.worker.SetConfig(cfg)
	}
	if err != nil {
		return err
	}
	n.adopt(cfg)
	if n.receiver != nil {
		return n.receiver.SetSources(cfg.ReceiverSources())
	}
	return nil
}
