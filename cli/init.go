package cli

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perch/perch/config"
	"github.com/perch/perch/scheme"
)

var (
	//go:embed starter/perch.yaml
	starterConfig string
	//go:embed starter/cases.yaml
	starterCases string
)

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [FOLDER]",
		Short: "Write a commented starter config, with test cases",
		Args:  cobra.MaximumNArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return writeStarter(cmp.Or(strings.Join(args, ""), ".")) },
	}
}

// writeStarter overwrites nothing.
func writeStarter(dir string) error {
	if _, err := os.Lstat(filepath.Join(dir, defaultConfig)); err == nil {
		return fmt.Errorf("%s is there already; nothing was written", filepath.Join(dir, defaultConfig))
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	t := newTable()
	for _, file := range []struct {
		name, content, about string
		mode                 fs.FileMode
	}{
		{defaultConfig, starterConfig, "sources, destinations and handlers", 0o644},
		{defaultCases, starterCases, "tests of those handlers", 0o644},
		{"perch.schema.json", config.Schema, "completion and checks in your editor", 0o644},
		{"bird.secret", scheme.NewSecret() + "\n", "a development secret; put your endpoint's here, and keep it out of version control", 0o600},
	} {
		path := filepath.Join(dir, file.name)
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, file.mode)
		if errors.Is(err, fs.ErrExist) {
			t.row("Kept", path)
			continue
		}
		if err != nil {
			return err
		}
		_, err = f.WriteString(file.content)
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
		t.row("Wrote", path, file.about)
	}
	t.print()
	fmt.Println("Next: `perch test`, then `perch serve`.")
	return nil
}
