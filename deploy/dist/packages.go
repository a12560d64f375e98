package main

import (
	"io"

	"github.com/goreleaser/nfpm/v2"
	_ "github.com/goreleaser/nfpm/v2/deb" // Each of these registers a format.
	_ "github.com/goreleaser/nfpm/v2/rpm"
)

// packager returns a function that writes the package that nfpm.yaml describes, as a "deb" or an "rpm".
func (r release) packager(format string) func(io.Writer) error {
	return func(w io.Writer) error {
		variables := map[string]string{"FILES": r.dir, "VERSION": r.version, "ARCH": r.arch}
		config, err := nfpm.ParseFileWithEnvMapping("nfpm.yaml", func(name string) string { return variables[name] })
		if err != nil {
			return err
		}
		info, err := config.Get(format)
		if err != nil {
			return err
		}
		packager, err := nfpm.Get(format)
		if err != nil {
			return err
		}
		return packager.Package(nfpm.WithDefaults(info), w)
	}
}
