// Package sqlite opens Perch's own SQLite files. It syncs every commit to disk,
// and prepares each statement only once on each connection.
package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"modernc.org/sqlite"
)

// Open returns a pool of up to conns connections to the file, in WAL mode with
// synchronous=FULL. Extra pragmas are written like "cache_size(-2000)". The file
// is opened or created on first use, so that is when any error appears.
func Open(path string, conns int, pragmas ...string) *sql.DB {
	return openPool(connector{path: path, dsn: durableDSN(path, pragmas)}, conns)
}

// OpenMemory returns an in-memory database, which lasts until it is closed.
func OpenMemory() *sql.DB { return openPool(connector{dsn: ":memory:"}, 1) }

// DSN returns the data source name of a file for the "sqlite" driver. The path
// may contain any characters. Transactions take the write lock when they begin,
// and wait up to 5 seconds for it.
func DSN(path string, pragmas ...string) string {
	options := url.Values{
		"_pragma":      append([]string{"busy_timeout(5000)"}, pragmas...),
		"_txlock":      {"immediate"},
		"_time_format": {"sqlite"},
	}
	location := url.URL{Path: filepath.ToSlash(path)}
	return "file:" + location.EscapedPath() + "?" + options.Encode()
}

// durableDSN is [DSN] with the pragmas that make each commit survive a crash.
func durableDSN(path string, extraPragmas []string) string {
	pragmas := append([]string{"journal_mode(WAL)", "synchronous(FULL)"}, logPragmas(UsualLogPages)...)
	return DSN(path, append(pragmas, extraPragmas...)...)
}

func openPool(c driver.Connector, conns int) *sql.DB {
	db := sql.OpenDB(c)
	db.SetMaxOpenConns(conns)
	db.SetMaxIdleConns(conns)
	return db
}

// connector is a [driver.Connector] that wraps each of the driver's connections in a [conn].
type connector struct {
	path, dsn string
	// compressor is nil if the file is not compressed.
	compressor *compressor
	addHints   func(query string) string
}

func (connector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c connector) Connect(context.Context) (driver.Conn, error) { return c.open() }

func (c connector) open() (*conn, error) {
	// SQLite would create an empty database, and delete the log of the real one.
	if c.path != "" && fileSize(c.path+LogSuffix) > 0 && fileSize(c.path) == 0 {
		return nil, fmt.Errorf("%s is missing or empty, but its %s file is still there", c.path, LogSuffix)
	}
	inner, err := c.Driver().Open(c.dsn)
	if err != nil {
		return nil, ReportIfDamage(c.path, err)
	}
	return &conn{
		path:       c.path,
		driverConn: inner.(driverConn),
		statements: map[string]*statement{},
		compressor: c.compressor,
		addHints:   c.addHints,
	}, nil
}

// fileSize returns zero for a file that is missing.
func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// primaryCode returns the primary result code of a SQLite error, such as
// SQLITE_BUSY. It reports false if err is nil or did not come from SQLite.
func primaryCode(err error) (code int, ok bool) {
	code, ok = extendedCode(err)
	return code & 0xff, ok
}

// extendedCode is like [primaryCode], but keeps the higher bits, which give the details.
func extendedCode(err error) (code int, ok bool) {
	sqliteErr, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return 0, false
	}
	return sqliteErr.Code(), true
}

// Tuning says how much memory and disk a connection may use to write less.
type Tuning struct {
	// LogPages is the length at which the write-ahead log is copied into the database.
	// The longer the log, the less often a page that keeps changing is copied.
	LogPages int
	// CacheKiB is the size of the page cache. A transaction that outgrows it writes some pages several times.
	CacheKiB int
}

// UsualLogPages is 32 MB, which is eight times SQLite's default.
const UsualLogPages = 8000

func logPragmas(pages int) []string {
	// The file is cut back only if it has grown well past its length, because growing it again is slow.
	const bytesForEachPage = 5000
	return []string{fmt.Sprintf("wal_autocheckpoint(%d)", pages), fmt.Sprintf("journal_size_limit(%d)", pages*bytesForEachPage)}
}

// Set tunes the transaction's connection, until it is tuned again.
func (t Tuning) Set(ctx context.Context, tx *sql.Tx) error {
	for _, pragma := range append(logPragmas(t.LogPages), fmt.Sprintf("cache_size(-%d)", t.CacheKiB)) {
		if _, err := tx.ExecContext(ctx, "PRAGMA "+pragma); err != nil {
			return err
		}
	}
	return nil
}
