package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var licenceName = regexp.MustCompile(`(?i)^(un)?(licen[cs]e|copying|notice|patents)([-_.].*)?$`)

// withoutLicenceFile has a note for each module that is known to have none. Both come with Temporal.
var withoutLicenceFile = map[string]string{
	"github.com/cactus/go-statsd-client/statsd v0.0.0-20200423205355-cb0885a1018c": "Its source names its repository's licence, " +
		"which is given here for github.com/cactus/go-statsd-client/v5.",
	"github.com/nexus-rpc/nexus-proto-annotations v0.1.0": "See its repository.",
}

// packageFormat prints, for each package of another module, that module, its folder and the package's folder.
const packageFormat = `{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}|{{.Dir}}|{{$.Dir}}{{end}}{{end}}`

// addLicences writes one file with the licences and notices of Go and of every module that is linked into the binary.
func (r release) addLicences() error {
	folders, err := r.linkedFolders()
	if err != nil {
		return err
	}
	var all bytes.Buffer
	for _, module := range slices.Sorted(maps.Keys(folders)) {
		files := licenceFiles(folders[module])
		if len(files) == 0 {
			note, isKnown := withoutLicenceFile[module]
			if !isKnown {
				return fmt.Errorf("%s has no licence file", module)
			}
			fmt.Fprintf(&all, "======== %s\n\nThis module was published without a licence file. %s\n\n", module, note)
		}
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				return err
			}
			fmt.Fprintf(&all, "======== %s: %s\n\n%s\n\n", module, filepath.Base(file), bytes.TrimSpace(text))
		}
	}
	return writeFile(filepath.Join(r.dir, "THIRD_PARTY_LICENSES"), all.Bytes(), 0o644)
}

// linkedFolders lists, for each module, the folders from its root down to each package that is linked.
func (r release) linkedFolders() (map[string][]string, error) {
	goRoot, err := r.runGo("env", "GOROOT")
	if err != nil {
		return nil, err
	}
	// Some systems install Go without the licence at its root, but its vendored modules have the same one.
	dir := strings.TrimSpace(string(goRoot))
	folders := map[string][]string{"The Go standard library": {dir, filepath.Join(dir, "src/vendor/golang.org/x/net")}}

	packages, err := r.runGo("list", "-deps", "-f", packageFormat, "./cmd/perch")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(packages)) {
		fields := strings.Split(strings.TrimSpace(line), "|")
		module, moduleDir, packageDir := fields[0], fields[1], fields[2]
		for dir := packageDir; len(dir) >= len(moduleDir); dir = filepath.Dir(dir) {
			folders[module] = append(folders[module], dir)
		}
	}
	return folders, nil
}

func licenceFiles(folders []string) (files []string) {
	slices.Sort(folders)
	for _, dir := range slices.Compact(folders) {
		entries, _ := os.ReadDir(dir) // The caller reports a module for which nothing is found.
		for _, entry := range entries {
			if !entry.IsDir() && licenceName.MatchString(entry.Name()) && filepath.Ext(entry.Name()) != ".go" {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return files
}
