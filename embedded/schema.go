package embedded

import (
	"context"
	"fmt"
	"slices"

	schema "go.temporal.io/server/schema/sqlite"
	"golang.org/x/mod/semver"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/perch/perch/internal/plan"
)

// keptIndexes serve Perch's listings and the UI's usual ones. Temporal's other
// visibility indexes would take most of the disk and a third of the CPU; a query
// that could use one still works, by scanning. The numbered one is PerchType.
var keptIndexes = []string{"default_idx", "by_status", "by_keyword_02"}

// ownIndexes are leaner than Temporal's, since what they find needs little sorting.
// Keyword04 is PerchResource, in the collation that STARTS_WITH can use, and
// Keyword05 is PerchTrouble, with all that counting it needs.
const ownIndexes = `
CREATE INDEX perch_by_id ON executions_visibility (workflow_id);
CREATE INDEX perch_by_resource ON executions_visibility (namespace_id, Keyword04 COLLATE NOCASE);
CREATE INDEX perch_by_trouble ON executions_visibility (namespace_id, status, Keyword05, task_queue, workflow_type_name, TemporalNamespaceDivision) WHERE Keyword05 IS NOT NULL;
`

func (f *files) prepare(ctx context.Context, opts Options) error {
	both, versions := []*file{f.main, f.visibility}, make([]string, 2)
	for i, file := range both { // before either is changed
		var err error
		if versions[i], err = file.storedVersion(ctx); err != nil {
			return err
		}
	}
	for i, file := range both {
		if versions[i] == "" {
			if err := file.create(ctx); err != nil {
				return fmt.Errorf("creating %s: %w", file.path, err)
			}
		} else if versions[i] != file.version {
			if err := file.migrate(ctx, versions[i], opts.Logger); err != nil {
				return err
			}
		}
	}
	ns, err := schema.NewNamespaceConfig(clusterName, namespaceName, false, nil)
	if err != nil {
		return err
	}
	ns.Detail.Config.Retention = durationpb.New(opts.Retention)
	used := map[string]int{}
	for _, key := range plan.Attributes {
		kind := key.GetValueType().String()
		used[kind]++
		ns.Detail.Config.CustomSearchAttributeAliases[fmt.Sprintf("%s%02d", kind, used[kind])] = key.GetName()
	}
	return schema.CreateNamespaces(f.main.config, ns) // unless it exists
}

// storedVersion is empty for a new file. Temporal itself neither records nor
// checks a SQLite schema's version.
func (f *file) storedVersion(ctx context.Context) (have string, err error) {
	var tables int
	if err := f.db.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_schema`).Scan(&tables); err != nil {
		return "", fmt.Errorf("reading %s: %w", f.path, err)
	}
	if tables == 0 {
		return "", nil
	}
	if err := f.db.QueryRowContext(ctx, `SELECT version FROM perch_schema`).Scan(&have); err != nil {
		return "", fmt.Errorf("%s was not made by Perch: %w", f.path, err)
	}
	if !semver.IsValid("v"+have) || compareVersions(have, f.version) > 0 {
		return "", fmt.Errorf("%s has Temporal's schema %s, from a newer Perch; this one knows %s", f.path, have, f.version)
	}
	return have, nil
}

// create is one transaction, so an interrupted first start leaves an empty
// file. The pool has one connection, so Temporal's statements are part of it.
func (f *file) create(ctx context.Context) error {
	if _, err := f.db.ExecContext(ctx, `BEGIN`); err != nil {
		return err
	}
	if err := schema.SetupSchemaOnDB(f.admin); err != nil {
		return err
	}
	script := fmt.Sprintf(`CREATE TABLE perch_schema (version text NOT NULL); INSERT INTO perch_schema VALUES ('%s');`, f.version)
	indexes, err := f.db.QueryContext(ctx, `SELECT name FROM sqlite_schema WHERE type = 'index' AND tbl_name = 'executions_visibility' AND sql IS NOT NULL`)
	if err != nil {
		return err
	}
	defer indexes.Close()
	for indexes.Next() {
		var name string
		if err := indexes.Scan(&name); err != nil {
			return err
		}
		if !slices.Contains(keptIndexes, name) {
			script += "DROP INDEX " + name + ";"
		}
	}
	if err := indexes.Err(); err != nil {
		return err
	}
	_, err = f.db.ExecContext(ctx, script+ownIndexes+`COMMIT`)
	return err
}
