package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"path"
	"time"
)

// writeTarGz writes the release's files into an archive, under a folder of the release's name.
func (r release) writeTarGz(w io.Writer) error {
	compressor := gzip.NewWriter(w)
	archive := tar.NewWriter(compressor)
	files := os.DirFS(r.dir)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		header := tar.Header{Name: path.Join(r.name(), name), Mode: 0o644, ModTime: time.Now()}
		if name == "perch" {
			header.Mode = 0o755
		}
		return addToTar(archive, header, content)
	})
	if err != nil {
		return err
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return compressor.Close()
}

func addToTar(archive *tar.Writer, header tar.Header, content []byte) error {
	header.Size = int64(len(content))
	if err := archive.WriteHeader(&header); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}

// writeZip writes the release's files without a folder, because Windows makes one when it unpacks them.
func (r release) writeZip(w io.Writer) error {
	archive := zip.NewWriter(w)
	if err := archive.AddFS(os.DirFS(r.dir)); err != nil {
		return err
	}
	return archive.Close()
}
