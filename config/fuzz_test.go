package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perch/perch/config"
)

// FuzzParse reads any text as a config. It must give a config, or an error that names the file.
func FuzzParse(f *testing.F) {
	examples, _ := filepath.Glob("../examples/*/perch.yaml")
	for _, path := range examples {
		content, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(content))
	}
	f.Add("sources: &a {s: {<<: *a, scheme: hmac, max_body: 1.5MiB, split: 'body:a', hmac: {header: X, signs: '{body}'}}}")
	path := filepath.Join(f.TempDir(), "perch.yaml")
	f.Fuzz(func(t *testing.T, source string) {
		cfg, err := config.Parse(path, source, config.Options{NoSecrets: true})
		if err == nil && cfg == nil {
			t.Error("there is neither a config nor an error")
		}
		if err != nil && !strings.Contains(err.Error(), path) {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
