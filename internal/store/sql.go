package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// transact migrates the database if needed, and runs fn in a transaction. It commits unless fn fails.
func (s *Store) transact(ctx context.Context, fn func(*sql.Tx) error) error {
	if err := s.Migrate(ctx); err != nil {
		return err
	}
	s.writers.Add(1)
	defer s.writers.Add(-1)
	tx, err := s.writeDB.BeginTx(ctx, nil)
	if err != nil {
		return wrapError(err)
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after a commit
	if err := fn(tx); err != nil {
		return wrapError(err)
	}
	return wrapError(tx.Commit())
}

// exec migrates the database if needed, runs one statement, and returns the number of rows that it changed.
func (s *Store) exec(ctx context.Context, query string, args ...any) (int64, error) {
	if err := s.Migrate(ctx); err != nil {
		return 0, err
	}
	s.writers.Add(1)
	defer s.writers.Add(-1)
	result, err := s.writeDB.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, wrapError(err)
	}
	return result.RowsAffected()
}

// insertNumbered runs an INSERT into a table whose key is seq. It returns the new row's, or zero if none was inserted.
func (s *Store) insertNumbered(ctx context.Context, tx *sql.Tx, statement string, args ...any) (seq int64, err error) {
	if s.isPostgres {
		err = queryOn(ctx, tx, scanInto(&seq), statement+` RETURNING seq`, args...)
		return seq, err
	}
	// In SQLite, RETURNING would make a temporary table each time.
	result, err := tx.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	if inserted, err := result.RowsAffected(); inserted == 0 {
		return 0, err
	}
	return result.LastInsertId()
}

// errStopScan is returned by a scan function to end its query early, without an error.
var errStopScan = errors.New("stop scanning")

// query migrates the database if needed, runs a query, and calls scan for each
// row until scan returns an error. A result with no rows is not an error.
func (s *Store) query(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	if err := s.Migrate(ctx); err != nil {
		return err
	}
	return wrapError(queryOn(ctx, s.readDB, scan, query, args...))
}

// querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// queryOn is [Store.query] for a database that has been migrated, or for a transaction.
func queryOn(ctx context.Context, q querier, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		err := scan(rows)
		if errors.Is(err, errStopScan) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return rows.Err()
}

// scanAll returns a scan function that appends the only column of each row to a list.
func scanAll[T any](list *[]T) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		var value T
		err := rows.Scan(&value)
		*list = append(*list, value)
		return err
	}
}

// scanInto returns a scan function for a query with one column and at most one row.
func scanInto(dest any) func(*sql.Rows) error {
	return func(rows *sql.Rows) error { return rows.Scan(dest) }
}

// appendArgs appends values to a statement's arguments, and returns their placeholders, such as "$3, $4".
func appendArgs[T any](args *[]any, values []T) string {
	var placeholders []string
	for _, value := range values {
		*args = append(*args, value)
		placeholders = append(placeholders, fmt.Sprintf("$%d", len(*args)))
	}
	return strings.Join(placeholders, ", ")
}

// execForEach runs a statement that ends in the name of a column, for the rows in which that column has one of the values.
func execForEach[T any](ctx context.Context, tx *sql.Tx, statement string, values []T, args ...any) error {
	for chunk := range slices.Chunk(values, idsPerStatement) {
		args := slices.Clone(args)
		list := ` IN (` + appendArgs(&args, chunk) + `)`
		if _, err := tx.ExecContext(ctx, statement+list, args...); err != nil {
			return err
		}
	}
	return nil
}

// wrapError marks an error as coming from the store. It returns nil for nil.
func wrapError(err error) error {
	if err != nil {
		return fmt.Errorf("store: %w", err)
	}
	return nil
}

// timeFormat sorts correctly as text in SQLite, and PostgreSQL reads it as a timestamptz.
const timeFormat = "2006-01-02T15:04:05.000000Z"

// timeArg converts a time to a statement argument. The zero time becomes NULL.
func timeArg(t time.Time) sql.NullString {
	return sql.NullString{String: t.UTC().Format(timeFormat), Valid: !t.IsZero()}
}

// timeScanner is a [sql.Scanner] for a time column of either database. NULL leaves dest unchanged.
type timeScanner struct{ dest *time.Time }

func (s timeScanner) Scan(value any) (err error) {
	switch value := value.(type) {
	case time.Time:
		*s.dest = value.UTC()
	case string:
		*s.dest, err = time.Parse(timeFormat, value)
	}
	return err
}
