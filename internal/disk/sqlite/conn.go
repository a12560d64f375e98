package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"regexp"
	"strconv"

	sqlite3 "modernc.org/sqlite/lib"
)

// maxStatements limits the number of prepared statements that one connection caches.
const maxStatements = 256

// driverConn is the part of the driver's connection that [conn] uses.
type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.QueryerContext
}

// conn is a connection that caches its prepared statements.
//
// It lets a statement finish even if the statement's context ends. To be able to
// interrupt, the driver would start a goroutine for every statement, and a
// connection that has been interrupted is thrown away.
type conn struct {
	driverConn
	// path is the file, under which damage is reported.
	path string
	// statements is keyed by SQL text.
	statements map[string]*statement
	compressor *compressor
	// addHints may be nil.
	addHints func(query string) string
}

type statement struct {
	driver.Stmt
	// inUse is true while the statement's rows are open.
	inUse bool
}

// cachedStatement returns the prepared statement for a query, and prepares it on first use.
func (c *conn) cachedStatement(query string) (*statement, error) {
	if stmt := c.statements[query]; stmt != nil {
		return stmt, nil
	}
	if len(c.statements) >= maxStatements {
		c.closeIdleStatements()
	}
	hinted := query
	if c.addHints != nil {
		hinted = c.addHints(query)
	}
	prepared, err := c.Prepare(withoutNumbers(hinted))
	if err != nil {
		return nil, ReportIfDamage(c.path, err)
	}
	stmt := &statement{Stmt: prepared}
	c.statements[query] = stmt
	return stmt, nil
}

// placeholderOrText matches a numbered placeholder, or a quoted text in which one would not count.
var placeholderOrText = regexp.MustCompile(`\$\d+|'[^']*'|"[^"]*"`)

// withoutNumbers writes the placeholders $1, $2 and so on as ?, if each is used once and in order.
// The driver takes time to bind numbered ones that grows with the square of their count.
func withoutNumbers(query string) string {
	next, isInOrder := 1, true
	rewritten := placeholderOrText.ReplaceAllStringFunc(query, func(match string) string {
		if match[0] != '$' {
			return match
		}
		isInOrder = isInOrder && match == "$"+strconv.Itoa(next)
		next++
		return "?"
	})
	if !isInOrder {
		return query
	}
	return rewritten
}

func (c *conn) closeIdleStatements() {
	for query, stmt := range c.statements {
		if !stmt.inUse {
			_ = stmt.Close() // Close can only repeat the error of the statement's last run.
			delete(c.statements, query)
		}
	}
}

func (c *conn) Close() error {
	c.closeIdleStatements()
	return c.driverConn.Close()
}

func (c *conn) BeginTx(_ context.Context, opts driver.TxOptions) (driver.Tx, error) {
	inner, err := c.driverConn.BeginTx(context.Background(), opts)
	if err != nil {
		return nil, ReportIfDamage(c.path, err)
	}
	return transaction{Tx: inner, path: c.path}, nil
}

// transaction reports the damage that its commit meets.
type transaction struct {
	driver.Tx
	path string
}

func (t transaction) Commit() error { return ReportIfDamage(t.path, t.Tx.Commit()) }

func (c *conn) ExecContext(_ context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	stmt, err := c.cachedStatement(query)
	if err != nil {
		return nil, stripErrorType(err)
	}
	if hasLargeBlob(args) {
		end := beginLargeWrite()
		defer end()
	}
	c.compressor.compressArgs(args)
	result, err := stmt.Stmt.(driver.StmtExecContext).ExecContext(context.Background(), args)
	return result, stripErrorType(ReportIfDamage(c.path, err))
}

func (c *conn) QueryContext(_ context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	stmt, err := c.cachedStatement(query)
	if err != nil {
		return nil, err
	}
	c.compressor.compressArgs(args)

	var inner driver.Rows
	if stmt.inUse {
		// An earlier query is still reading from the cached statement, so this one
		// runs without it. The placeholder keeps rows.Close from releasing the cached one.
		stmt = &statement{}
		inner, err = c.driverConn.QueryContext(context.Background(), query, args)
	} else {
		inner, err = stmt.Stmt.(driver.StmtQueryContext).QueryContext(context.Background(), args)
	}
	if err != nil {
		return nil, ReportIfDamage(c.path, err)
	}
	stmt.inUse = true
	return &rows{Rows: inner, stmt: stmt, conn: c}, nil
}

// rows decompresses the results of a query, and releases its statement when it is closed.
type rows struct {
	driver.Rows
	stmt *statement
	conn *conn
}

func (r *rows) Next(row []driver.Value) error {
	err := r.Rows.Next(row)
	if errors.Is(err, io.EOF) {
		return err
	}
	if err == nil {
		err = r.conn.compressor.decompressRow(row)
	}
	return ReportIfDamage(r.conn.path, err)
}

func (r *rows) Close() error {
	r.stmt.inUse = false
	return r.Rows.Close()
}

// stripErrorType turns any SQLite error except a constraint violation into a plain error.
//
// Temporal's SQLite plugin tests result codes as if they were bit flags. If it
// saw the code, it would mistake a full disk or an I/O error for a duplicate row.
func stripErrorType(err error) error {
	if code, ok := primaryCode(err); ok && code != sqlite3.SQLITE_CONSTRAINT {
		return errors.New(err.Error())
	}
	return err
}
