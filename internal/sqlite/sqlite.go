// Package sqlite opens Perch's own SQLite files: every commit synced, and every
// statement prepared once.
package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"net/url"
	"path/filepath"

	"modernc.org/sqlite"
)

// Open returns a pool of up to conns connections to the file, in WAL mode with
// synchronous=FULL. Further pragmas are written as "cache_size(-2000)".
func Open(path string, conns int, pragmas ...string) *sql.DB {
	return open(DSN(path, append([]string{"journal_mode(WAL)", "synchronous(FULL)", "journal_size_limit(16777216)"}, pragmas...)...), conns)
}

// OpenMemory returns a database that lasts until it is closed.
func OpenMemory() *sql.DB { return open(":memory:", 1) }

// DSN names a file for the "sqlite" driver, whatever characters its path holds.
func DSN(path string, pragmas ...string) string {
	options := url.Values{"_pragma": append([]string{"busy_timeout(5000)"}, pragmas...), "_txlock": {"immediate"}, "_time_format": {"sqlite"}}
	return "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() + "?" + options.Encode()
}

func open(dsn string, conns int) *sql.DB {
	db := sql.OpenDB(connector(dsn))
	db.SetMaxOpenConns(conns)
	db.SetMaxIdleConns(conns)
	return db
}

type connector string

func (connector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	inner, err := c.Driver().Open(string(c))
	if err != nil {
		return nil, err
	}
	return &conn{innerConn: inner.(innerConn), statements: map[string]*statement{}}, nil
}
