// Package layout checks which of Perch's packages may import which.
package layout

import (
	"cmp"
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/perch/perch"

// layers lists the folders from the bottom up. A package may import only its own layer
// and those below it. A folder includes its subfolders, unless they are listed too.
var layers = [][]string{
	{"internal/text", "internal/idle", "internal/problem", "internal/httponce", "internal/keyfetch", "event", "birdevent"},
	{"internal/input", "internal/secretfile", "internal/encryption", "internal/engine", "internal/server/listen", "internal/server/https"},
	{"scheme", "internal/input/capture", "receiver", "internal/plan", "internal/expr", "internal/search", "internal/report", "internal/attemptlog", "internal/flow"},
	{"internal/disk", "internal/store", "internal/cluster"},
	{"internal/step", "internal/bird", "config"},
	{"internal/destination", "internal/flow/dispatch", "internal/wake", "internal/bulk"},
	{"workflows", "activities", "worker"},
	{"internal/ops"},
	{"internal/admin"},
	{"internal/server", "embedded", "perchtest"},
	{"."},
	{"cli"},
	{"cmd", "examples", "internal/testenv", "test"},
}

// layerOf returns the layer of the longest folder that holds the package, or -1.
func layerOf(importPath string) int {
	path := cmp.Or(strings.Trim(strings.TrimPrefix(importPath, module), "/"), ".")
	found := -1
	longest := 0
	for layer, folders := range layers {
		for _, folder := range folders {
			if strings.HasPrefix(path+"/", folder+"/") && len(folder) > longest {
				found = layer
				longest = len(folder)
			}
		}
	}
	return found
}

func goList(t *testing.T, args ...string) string {
	t.Helper()
	output, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(output)
}

func TestPackagesImportOnlyLowerLayers(t *testing.T) {
	for line := range strings.Lines(goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"/...")) {
		paths := strings.Fields(line)
		importer := paths[0]
		if layerOf(importer) < 0 {
			t.Errorf("%s is in no layer", importer)
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, module) && layerOf(imported) > layerOf(importer) {
				t.Errorf("%s imports %s, which is in a higher layer", importer, imported)
			}
		}
	}
}

func TestTheLibraryLinksNoServerAndHandlesNoSignals(t *testing.T) {
	linked := goList(t, "-deps", module)
	for _, unwanted := range []string{"go.temporal.io/server", "ui-server", "spf13/cobra"} {
		if strings.Contains(linked, unwanted) {
			t.Errorf("package perch links %s", unwanted)
		}
	}
	for line := range strings.Lines(goList(t, "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module)) {
		if strings.HasPrefix(line, module) && strings.Contains(line, " os/signal") {
			t.Errorf("%s imports os/signal", strings.Fields(line)[0])
		}
	}
}

func TestAWorkerNeedsNoTimeZoneFiles(t *testing.T) {
	if !strings.Contains(goList(t, "-deps", module+"/activities"), "time/tzdata") {
		t.Error("package activities does not link the time zone database")
	}
}
