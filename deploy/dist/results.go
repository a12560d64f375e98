package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
)

// results lists the archives, packages and images in the output folder.
func results() []string {
	paths, _ := filepath.Glob(filepath.Join(*out, "perch_*")) // The pattern is valid.
	return paths
}

// emptyOut makes the output folder, and removes the results of an earlier run from it.
func emptyOut() error {
	for _, path := range results() {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return os.MkdirAll(*out, 0o750)
}

// writeResult creates a file in the output folder.
func writeResult(name string, write func(io.Writer) error) error {
	file, err := os.Create(filepath.Join(*out, name))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := write(file); err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	log.Print("wrote ", name)
	return file.Close()
}

// writeChecksums writes a list that "sha256sum --check" can read.
func writeChecksums() error {
	return writeResult("SHA256SUMS", func(w io.Writer) error {
		for _, path := range results() {
			content, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintf(w, "%x  %s\n", sha256.Sum256(content), filepath.Base(path)); err != nil {
				return err
			}
		}
		return nil
	})
}
