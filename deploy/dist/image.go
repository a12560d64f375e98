package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// imageUser is the id of the user and the group perch, as in the Dockerfile.
const imageUser = 1000

// writeImage writes an image that "docker load" and "crane push" can read. It has no base image, and so no shell.
func (r release) writeImage(w io.Writer) error {
	files, err := r.imageFiles()
	if err != nil {
		return err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(files)), nil
	}, tarball.WithCompressedCaching)
	if err != nil {
		return err
	}
	base, err := mutate.ConfigFile(empty.Image, r.imageConfig())
	if err != nil {
		return err
	}
	image, err := mutate.AppendLayers(base, layer)
	if err != nil {
		return err
	}
	tag, err := name.NewTag("perch:" + strings.ReplaceAll(r.version, "+", "-"))
	if err != nil {
		return err
	}
	return tarball.Write(tag, image, w)
}

func (r release) imageConfig() *v1.ConfigFile {
	return &v1.ConfigFile{
		OS:           r.os,
		Architecture: r.arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint:   []string{"perch"},
			Cmd:          []string{"serve"},
			User:         "1000:1000",
			WorkingDir:   "/home/perch",
			Env:          []string{"PATH=/usr/local/bin", "PERCH_DATA=/data", "USER=perch"},
			Volumes:      map[string]struct{}{"/data": {}},
			ExposedPorts: map[string]struct{}{"8080/tcp": {}},
			Labels:       map[string]string{"org.opencontainers.image.version": r.version},
		},
	}
}

// imageFiles returns the image's file system as a tar archive.
func (r release) imageFiles() ([]byte, error) {
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	for _, entry := range []struct {
		header tar.Header
		// The content is either given, or is that of one of the release's files.
		content, source string
	}{
		{header: tar.Header{Name: "data/", Mode: 0o700, Uid: imageUser, Gid: imageUser}},
		{header: tar.Header{Name: "home/perch/", Mode: 0o755, Uid: imageUser, Gid: imageUser}},
		{header: tar.Header{Name: "tmp/", Mode: 0o1777}},
		{header: tar.Header{Name: "etc/passwd", Mode: 0o644}, content: "perch:x:1000:1000::/home/perch:/sbin/nologin\n"},
		{header: tar.Header{Name: "etc/group", Mode: 0o644}, content: "perch:x:1000:\n"},
		{header: tar.Header{Name: "etc/ssl/certs/ca-certificates.crt", Mode: 0o644}, content: rootCertificates()},
		{header: tar.Header{Name: "usr/local/bin/perch", Mode: 0o755}, source: "perch"},
		{header: tar.Header{Name: "usr/share/licenses/perch/LICENSE", Mode: 0o644}, source: "LICENSE"},
		{header: tar.Header{Name: "usr/share/licenses/perch/THIRD_PARTY_LICENSES", Mode: 0o644}, source: "THIRD_PARTY_LICENSES"},
	} {
		content := []byte(entry.content)
		if entry.source != "" {
			var err error
			if content, err = os.ReadFile(filepath.Join(r.dir, entry.source)); err != nil {
				return nil, err
			}
		}
		if err := addToTar(archive, entry.header, content); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return files.Bytes(), nil
}

// rootCertificates returns Mozilla's trusted roots in PEM. It leaves out those that are
// trusted only with a constraint, which PEM cannot express.
func rootCertificates() string {
	var roots strings.Builder
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			roots.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate}))
		}
	}
	return roots.String()
}
