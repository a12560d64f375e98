package embedded

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"time"

	schema "go.temporal.io/server/schema/sqlite"
	"golang.org/x/mod/semver"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/perch/perch/internal/plan"
)

// keptIndexes are those of Temporal's visibility indexes that serve Perch's
// listings and the UI's usual ones. The by_keyword_02 index is on PerchType.
//
// The others are dropped, because they would take most of the disk space and a
// third of the CPU. A query that could have used one still works, by scanning.
var keptIndexes = []string{"default_idx", "by_status", "by_keyword_02"}

// createPerchIndexes adds Perch's own visibility indexes. They are smaller than
// Temporal's, because the rows that they find need little sorting.
//
// Keyword04 is PerchResource, and is indexed in the collation that STARTS_WITH can
// use. Keyword05 is PerchTrouble, and its index has every column that is needed
// to count failures.
const createPerchIndexes = `
CREATE INDEX perch_by_id ON executions_visibility (workflow_id);
CREATE INDEX perch_by_resource ON executions_visibility (namespace_id, Keyword04 COLLATE NOCASE);
CREATE INDEX perch_by_trouble ON executions_visibility (namespace_id, status, Keyword05, task_queue, workflow_type_name, TemporalNamespaceDivision) WHERE Keyword05 IS NOT NULL;
`

// listingByID matches a listing of the workflows that have given ids, up to the table's name.
var listingByID = regexp.MustCompile(`(?is)^(\s*SELECT .*?\sFROM executions_visibility)(\s+WHERE .*[ (]workflow_id (?:=|in|between) .*ORDER BY )`)

// addIndexHint makes a listing by workflow id use that index. SQLite would read every row
// instead, because another index has them in the listing's order.
func addIndexHint(query string) string {
	return listingByID.ReplaceAllString(query, "$1 INDEXED BY perch_by_id$2")
}

// updateSchemas creates or migrates the schema of each file. It checks both files before it changes either.
func (d *databases) updateSchemas(ctx context.Context, log *slog.Logger) error {
	mainVersion, err := d.main.storedVersion(ctx)
	if err != nil {
		return err
	}
	visibilityVersion, err := d.visibility.storedVersion(ctx)
	if err != nil {
		return err
	}
	if err := d.main.updateSchema(ctx, mainVersion, log); err != nil {
		return err
	}
	return d.visibility.updateSchema(ctx, visibilityVersion, log)
}

// createNamespace creates Perch's namespace, with its search attributes. It does
// nothing if the namespace exists.
func (d *databases) createNamespace(retention time.Duration) error {
	ns, err := schema.NewNamespaceConfig(clusterName, namespaceName, false, nil)
	if err != nil {
		return err
	}
	ns.Detail.Config.Retention = durationpb.New(retention)

	// Temporal keeps custom search attributes in numbered columns, such as
	// Keyword01. Each attribute gets the next free column of its type.
	columnsUsed := map[string]int{}
	for _, attribute := range plan.Attributes {
		valueType := attribute.GetValueType().String()
		columnsUsed[valueType]++
		column := fmt.Sprintf("%s%02d", valueType, columnsUsed[valueType])
		ns.Detail.Config.CustomSearchAttributeAliases[column] = attribute.GetName()
	}
	return schema.CreateNamespaces(d.main.config, ns)
}

// storedVersion returns the file's schema version, or "" for a new file. It fails
// if the file is from a newer Perch, or not from Perch at all.
//
// The version is in a table of Perch's own, because Temporal neither records nor
// checks the version of a SQLite schema.
func (d *database) storedVersion(ctx context.Context) (string, error) {
	var objectCount int
	if err := d.pool.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_schema`).Scan(&objectCount); err != nil {
		return "", fmt.Errorf("reading %s: %w", d.path, err)
	}
	if objectCount == 0 {
		return "", nil
	}
	var version string
	if err := d.pool.QueryRowContext(ctx, `SELECT version FROM perch_schema`).Scan(&version); err != nil {
		return "", fmt.Errorf("%s was not made by Perch: %w", d.path, err)
	}
	if !semver.IsValid("v"+version) || compareVersions(version, d.wantVersion) > 0 {
		return "", fmt.Errorf("%s has Temporal's schema %s, from a newer Perch; this version supports schema %s",
			d.path, version, d.wantVersion)
	}
	return version, nil
}

// updateSchema brings the file from storedVersion to the version that the server needs.
func (d *database) updateSchema(ctx context.Context, storedVersion string, log *slog.Logger) error {
	switch storedVersion {
	case d.wantVersion:
		return nil
	case "":
		if err := d.createSchema(ctx); err != nil {
			return fmt.Errorf("creating %s: %w", d.path, err)
		}
		return nil
	default:
		return d.migrate(ctx, storedVersion, log)
	}
}

// createSchema sets up a new file in one transaction, so an interrupted first start
// leaves the file empty. Nothing else uses the pool yet, so Temporal's
// statements are part of that transaction.
func (d *database) createSchema(ctx context.Context) error {
	if _, err := d.pool.ExecContext(ctx, `BEGIN`); err != nil {
		return err
	}
	if err := schema.SetupSchemaOnDB(d.admin); err != nil {
		return err
	}
	indexes, err := d.visibilityIndexes(ctx)
	if err != nil {
		return err
	}

	script := `CREATE TABLE perch_schema (version text NOT NULL);`
	script += fmt.Sprintf(`INSERT INTO perch_schema VALUES ('%s');`, d.wantVersion)
	for _, name := range indexes {
		if !slices.Contains(keptIndexes, name) {
			script += "DROP INDEX " + name + ";"
		}
	}
	_, err = d.pool.ExecContext(ctx, script+createPerchIndexes+`COMMIT`)
	return err
}

// visibilityIndexes lists the indexes of the visibility table, except for those that SQLite creates by itself.
func (d *database) visibilityIndexes(ctx context.Context) ([]string, error) {
	rows, err := d.pool.QueryContext(ctx, `
		SELECT name FROM sqlite_schema
		WHERE type = 'index' AND tbl_name = 'executions_visibility' AND sql IS NOT NULL`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var names []string
	for rows.Next() {
		var name string
		if err := rows.Scan(&name); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, rows.Err()
}
