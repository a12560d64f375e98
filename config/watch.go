package config

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/perch/perch/internal/text"
	"github.com/perch/perch/internal/yamlfile"
)

// pollInterval is how often files are compared. Reading them, unlike asking
// for change events, also works for symlinked secrets and network disks.
const pollInterval = 400 * time.Millisecond

// Watcher loads a config, and again when it or one of its secret files changes.
// It is not safe for concurrent use.
type Watcher struct {
	path  string
	opts  Options
	files map[string]string // as the last load saw them, by path
}

// NewWatcher returns a watcher that has loaded nothing yet.
func NewWatcher(path string, opts Options) *Watcher {
	return &Watcher{path: path, opts: opts}
}

// Load is [Load], and notes which files to watch.
func (w *Watcher) Load() (*Config, error) {
	secrets := newSecrets(filepath.Dir(w.path), w.opts.NoSecrets)
	source, err := text.ReadFile(w.path, yamlfile.MaxSize)
	w.files = secrets.files
	if w.files[w.path] = source; err != nil {
		return nil, err
	}
	return parse(w.path, source, w.opts, secrets)
}

// Wait returns true when it is time to load again: the files have changed and
// then kept still, or a signal has come. It returns false when ctx ends.
func (w *Watcher) Wait(ctx context.Context, signals <-chan os.Signal) bool {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for before := w.files; ; {
		select {
		case <-ctx.Done():
			return false
		case <-signals:
			return true
		case <-ticker.C:
		}
		now := map[string]string{}
		for path := range w.files {
			limit := int64(maxSecretFile)
			if path == w.path {
				limit = yamlfile.MaxSize
			}
			now[path], _ = text.ReadFile(path, limit) // the next load reports why
		}
		if !maps.Equal(now, w.files) && maps.Equal(now, before) {
			return true
		}
		before = now
	}
}
