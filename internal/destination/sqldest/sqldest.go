// Package sqldest runs statements on sql destinations: PostgreSQL, MySQL and SQLite.
package sqldest

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/input/dburl"
	"github.com/perch/perch/internal/step"
)

// defaultConnections is the size of the pool of a destination that sets no concurrency.
const defaultConnections = 10

// dialect is what differs between databases. Each pool has one of its own.
type dialect interface {
	// run executes one statement, and returns how many rows it changed or returned.
	run(ctx context.Context, conn *sql.Conn, query string, args []step.SQLArg, rows *rowCollector) (int64, error)
	// isTransient reports whether a statement that failed with this error is worth retrying.
	isTransient(error) bool
}

// openers holds the function that opens each kind of database. None of them connects.
var openers = map[dburl.Kind]func(*dburl.Database) (*sql.DB, dialect, error){
	dburl.Postgres: openPostgres,
	dburl.MySQL:    openMySQL,
	dburl.SQLite:   openSQLite,
}

// Pool is the connection pool of one destination.
type Pool struct {
	DB      *sql.DB
	name    string
	dialect dialect
}

// Run executes a statement. It collects the returned rows until they take more than maxBytes.
//
// The statement is sent at most once. It runs on a [sql.Conn], because a [sql.DB] would move
// it to another connection after some errors.
func (p *Pool) Run(ctx context.Context, query string, args []step.SQLArg, maxBytes int) (step.Rows, error) {
	conn, err := p.DB.Conn(ctx)
	if err != nil {
		// This is always retried, because it can be fixed without changing the step.
		return step.Rows{}, step.Outage(fmt.Errorf("could not reach %s: %w", p.name, err))
	}
	defer conn.Close()

	rows := rowCollector{maxBytes: maxBytes}
	affected, err := p.dialect.run(ctx, conn, query, args, &rows)
	if errors.Is(err, errRowTooLarge) {
		return step.Rows{}, step.Permanent(fmt.Errorf("%s: %w", p.name, errRowTooLarge))
	}
	if err != nil {
		return step.Rows{}, &step.Error{
			Err:       fmt.Errorf("%s: %w", p.name, err),
			Permanent: ctx.Err() == nil && !p.dialect.isTransient(err),
		}
	}
	return step.Rows{Affected: affected, JSON: rows.json()}, nil
}

// Pools keeps one pool for each sql destination. The zero value is ready, and it is
// safe for concurrent use.
type Pools struct {
	mu    sync.Mutex
	pools map[poolKey]*Pool
}

// poolKey holds the settings whose change needs a new pool.
type poolKey struct {
	name, url   string
	concurrency int
}

func keyOf(d *config.Destination) poolKey {
	return poolKey{name: d.Name, url: d.URL.Reveal(), concurrency: d.Concurrency}
}

// For returns the pool of the destination that has this name in cfg. It does not connect yet.
func (p *Pools) For(cfg *config.Config, name string) (*Pool, error) {
	d := cfg.Destinations[name]
	if d == nil || d.Kind != config.SQL {
		// This is retried, because the worker may have the old config of a rolling deploy.
		return nil, fmt.Errorf("this worker's config has no destination %q of the kind that the step needs", name)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if pool := p.pools[keyOf(d)]; pool != nil {
		return pool, nil
	}
	pool, err := openPool(d)
	if err != nil {
		return nil, err
	}
	if p.pools == nil {
		p.pools = map[poolKey]*Pool{}
	}
	p.pools[keyOf(d)] = pool
	return pool, nil
}

func openPool(d *config.Destination) (*Pool, error) {
	database, err := dburl.Parse(d.URL.Reveal())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.Name, err)
	}
	db, dialect, err := openers[database.Kind](database)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.Name, err)
	}
	connections := cmp.Or(d.Concurrency, defaultConnections)
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	db.SetConnMaxIdleTime(time.Minute)
	return &Pool{DB: db, name: d.Name, dialect: dialect}, nil
}

// CloseUnused closes the pools that cfg has no use for. Statements in flight finish.
func (p *Pools) CloseUnused(cfg *config.Config) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, pool := range p.pools {
		if d := cfg.Destinations[key.name]; d == nil || keyOf(d) != key {
			delete(p.pools, key)
			go pool.DB.Close()
		}
	}
}
