package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/perch/perch/internal/idle"
)

// Checker is a read-only connection that looks for damage in a file. While it is open, SQLite
// does not delete the file's write-ahead log.
type Checker struct{ db *sql.DB }

// OpenChecker returns a checker, which opens the file on first use and never creates it.
func OpenChecker(path string) *Checker {
	// The driver's own connection is used, because it can be interrupted.
	db, _ := sql.Open("sqlite", DSN(path)+"&mode=ro") // Open fails only if the driver is not registered.
	db.SetMaxOpenConns(1)
	return &Checker{db: db}
}

// Close closes the connection.
func (c *Checker) Close() error { return c.db.Close() }

// HasTables reports false for a new file.
func (c *Checker) HasTables(ctx context.Context) (found bool, err error) {
	err = c.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM sqlite_schema)`).Scan(&found)
	return found, err
}

// CheckPages reads every page. It checks one table with its indexes at a time, so that the log can
// be checkpointed in between. After each table it rests restFactor times as long as the table took.
func (c *Checker) CheckPages(ctx context.Context, restFactor int) error {
	// A page that is still in the cache would not be read from the disk.
	if _, err := c.db.ExecContext(ctx, `PRAGMA shrink_memory`); err != nil {
		return err
	}
	tables, err := c.tables(ctx)
	if err != nil {
		return err
	}
	// The check of sqlite_schema includes the list of free pages.
	for _, table := range append(tables, "sqlite_schema") {
		began := time.Now()
		if err := c.checkTable(ctx, table); err != nil {
			return err
		}
		if !idle.For(ctx, time.Since(began)*time.Duration(restFactor)) {
			return ctx.Err()
		}
	}
	return nil
}

// tables lists the tables that have pages, which a virtual table does not.
func (c *Checker) tables(ctx context.Context) ([]string, error) {
	rows, err := c.db.QueryContext(ctx, `SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0`)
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

func (c *Checker) checkTable(ctx context.Context, table string) error {
	var result string
	err := c.db.QueryRowContext(ctx, `PRAGMA quick_check(`+quoteName(table)+`)`).Scan(&result)
	if IsDamage(err) || (err == nil && result != "ok") {
		return fmt.Errorf("%w: the table %s has a bad page", ErrDamaged, table)
	}
	return err
}

// CheckFile reads every page of a file, without resting.
func CheckFile(ctx context.Context, path string) error {
	checker := OpenChecker(path)
	return errors.Join(checker.CheckPages(ctx, 0), checker.Close())
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
