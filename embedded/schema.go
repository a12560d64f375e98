package embedded

import (
	"context"
	"fmt"
	"slices"
	"time"

	schema "go.temporal.io/server/schema/sqlite"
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

func (f *files) prepare(ctx context.Context, retention time.Duration) error {
	if err := f.main.prepare(ctx, schema.Version); err != nil {
		return err
	}
	if err := f.visibility.prepare(ctx, schema.VisibilityVersion); err != nil {
		return err
	}
	ns, err := schema.NewNamespaceConfig(clusterName, namespaceName, false, nil)
	if err != nil {
		return err
	}
	ns.Detail.Config.Retention = durationpb.New(retention)
	used := map[string]int{}
	for _, key := range plan.Attributes {
		kind := key.GetValueType().String()
		used[kind]++
		ns.Detail.Config.CustomSearchAttributeAliases[fmt.Sprintf("%s%02d", kind, used[kind])] = key.GetName()
	}
	return schema.CreateNamespaces(f.main.config, ns) // unless it exists
}

// prepare creates the schema in a new file, and checks its version in an old
// one. Temporal itself neither records nor checks a SQLite schema's version.
func (f *file) prepare(ctx context.Context, want string) error {
	var tables int
	if err := f.db.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_schema`).Scan(&tables); err != nil {
		return fmt.Errorf("reading %s: %w", f.path, err)
	}
	if tables == 0 {
		if err := f.create(ctx, want); err != nil {
			return fmt.Errorf("creating %s: %w", f.path, err)
		}
	}
	var have string
	if err := f.db.QueryRowContext(ctx, `SELECT version FROM perch_schema`).Scan(&have); err != nil {
		return fmt.Errorf("%s was not made by Perch: %w", f.path, err)
	}
	if have != want {
		return fmt.Errorf("%s has Temporal's schema %s, and this Perch needs %s; run the version that wrote it", f.path, have, want)
	}
	return nil
}

// create is one transaction, so an interrupted first start leaves an empty
// file. The pool has one connection, so Temporal's statements are part of it.
func (f *file) create(ctx context.Context, version string) error {
	if _, err := f.db.ExecContext(ctx, `BEGIN`); err != nil {
		return err
	}
	if err := schema.SetupSchemaOnDB(f.admin); err != nil {
		return err
	}
	script := fmt.Sprintf(`CREATE TABLE perch_schema (version text NOT NULL); INSERT INTO perch_schema VALUES ('%s');`, version)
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
