// Package https provides the TLS certificate of the public port, either from
// files or from a certificate authority through ACME.
package https

import (
	"bytes"
	"context"
	"crypto/tls"
	"log/slog"
	"sync"
	"time"

	"github.com/perch/perch/internal/idle"
	"github.com/perch/perch/internal/input/textfile"
)

const (
	// reloadInterval is the minimum time between two reads of the files.
	reloadInterval = time.Second
	// maxPEMSize limits the size of each file.
	maxPEMSize = 1 << 20
)

// FromFiles loads a certificate chain and its key from PEM files.
//
// A handshake reads the files again if a second has passed, so a renewal needs no
// restart. If the files cannot be loaded then, for example because only one of
// them has been replaced so far, the previous certificate stays in use.
func FromFiles(chainPath, keyPath string, log *slog.Logger) (*Files, error) {
	files := &Files{chainPath: chainPath, keyPath: keyPath, log: log}
	if err := files.load(); err != nil {
		return nil, err
	}
	return files, nil
}

// Files holds the last certificate that was loaded from a pair of files.
type Files struct {
	chainPath string
	keyPath   string
	log       *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	// readAt is when the files were last read, whether or not that succeeded.
	readAt time.Time
	// reloadErr is the error of the latest read.
	reloadErr error
}

// Config returns the listener's TLS configuration.
func (f *Files) Config() *tls.Config {
	getCertificate := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, _ := f.latest() // After an error, the old certificate is served.
		return certificate, nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: getCertificate}
}

// Watch reports on the certificate until ctx ends, whether or not any sender connects.
func (f *Files) Watch(ctx context.Context, reporter Reporter) {
	const fix = "Put a renewed certificate and its key in the files of --tls-cert and --tls-key. Perch loads them by itself."
	for {
		certificate, err := f.latest()
		reporter.report(f.chainPath, certificate.Leaf, err, fix)
		if !idle.For(ctx, checkInterval) {
			return
		}
	}
}

// latest returns the certificate to serve, and the reason if it is not the one in the files.
func (f *Files) latest() (*tls.Certificate, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.readAt) >= reloadInterval {
		f.reload()
	}
	return f.current, f.reloadErr
}

// reload calls load, and logs its error unless that is the same as the previous time.
func (f *Files) reload() {
	err := f.load()
	if err != nil && (f.reloadErr == nil || err.Error() != f.reloadErr.Error()) {
		f.log.Error("the certificate was not reloaded; the old one is still serving", "error", err)
	}
	f.reloadErr = err
}

// load reads both files, and replaces the current certificate if they are valid.
func (f *Files) load() error {
	f.readAt = time.Now()
	chain, err := textfile.Read(f.chainPath, maxPEMSize)
	if err != nil {
		return err
	}
	key, err := textfile.Read(f.keyPath, maxPEMSize)
	if err != nil {
		return err
	}
	loaded, err := tls.X509KeyPair([]byte(chain), []byte(key))
	if err != nil {
		return err
	}

	changed := f.current == nil || !bytes.Equal(f.current.Leaf.Raw, loaded.Leaf.Raw)
	if changed {
		// An expired certificate is still served, but it is logged as an error.
		level := slog.LevelInfo
		if time.Now().After(loaded.Leaf.NotAfter) {
			level = slog.LevelError
		}
		f.log.Log(context.Background(), level, "certificate loaded",
			"names", loaded.Leaf.DNSNames, "expires", loaded.Leaf.NotAfter)
	}
	f.current = &loaded
	return nil
}
