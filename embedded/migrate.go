package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"slices"
	"strings"

	"go.temporal.io/server/schema"
	"golang.org/x/mod/semver"
)

// compareVersions orders schema versions such as "0.9" and "0.11".
func compareVersions(a, b string) int { return semver.Compare("v"+a, "v"+b) }

// migrate brings a file from an older schema with Temporal's own scripts, which its
// server never runs on SQLite. It first leaves a copy beside the file.
func (f *file) migrate(ctx context.Context, have string, log *slog.Logger) error {
	script, err := f.migration(have)
	if err != nil {
		return fmt.Errorf("%s cannot be brought from Temporal's schema %s to %s: %w", f.path, have, f.version, err)
	}
	safety := f.path + ".schema-" + have
	if err := os.Remove(safety); err != nil && !errors.Is(err, fs.ErrNotExist) { // an earlier try may have left half of one
		return err
	}
	if _, err := f.db.ExecContext(ctx, `VACUUM INTO ?`, safety); err != nil {
		return fmt.Errorf("copying %s before it is migrated: %w", f.path, err)
	}
	script = fmt.Sprintf("BEGIN;\n%s\nUPDATE perch_schema SET version = '%s'; COMMIT", script, f.version)
	if _, err := f.db.ExecContext(ctx, script); err != nil {
		return fmt.Errorf("migrating %s, which is unchanged: %w", f.path, err)
	}
	log.Info("migrated Temporal's schema; delete the copy when all is well", "from", have, "to", f.version, "copy", safety)
	return nil
}

// migration joins the scripts of every version after the given one.
func (f *file) migration(have string) (script string, err error) {
	root := path.Join("sqlite/v3", f.schema, "versioned")
	entries, _ := fs.ReadDir(schema.Assets(), root) // without any, the check below fails
	var versions []string
	for _, entry := range entries {
		if v := strings.TrimPrefix(entry.Name(), "v"); compareVersions(v, have) > 0 {
			versions = append(versions, v)
		}
	}
	if slices.SortFunc(versions, compareVersions); !slices.Contains(versions, f.version) {
		return "", errors.New("there are no scripts for it")
	}
	for _, v := range versions {
		var manifest struct{ SchemaUpdateCqlFiles []string }
		written, err := fs.ReadFile(schema.Assets(), path.Join(root, "v"+v, "manifest.json"))
		if err = errors.Join(err, json.Unmarshal(written, &manifest)); err != nil {
			return "", err
		}
		for _, name := range manifest.SchemaUpdateCqlFiles {
			statements, err := fs.ReadFile(schema.Assets(), path.Join(root, "v"+v, name))
			if err != nil {
				return "", err
			}
			script += string(statements) + "\n;"
		}
	}
	return script, nil
}
