// Package store keeps the data that workflow runs share: the timelines and
// statuses of resources, waiting steps, the values that `once` has claimed, bodies
// that are too large for workflow history, the event [Log], and the queues and groups of [Flow]. It runs on SQLite or
// PostgreSQL, and uses the same SQL for both wherever it can.
//
// A resource is the thing that an event is about, such as an email. A resource
// may be a part of another, its parent, as a recipient is a part of an email.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/perch/perch/internal/disk/sqlite"
	"github.com/perch/perch/internal/encryption"
	"github.com/perch/perch/internal/input/dburl"
)

// These are the sizes of the connection pools.
const (
	sqliteReadConns = 4
	postgresConns   = 16
)

// Store is a handle to the database, and is safe for concurrent use. It connects
// and migrates on first use, so Perch can start while the database is down.
type Store struct {
	// writeDB and readDB are the same pool, except for a SQLite file. That has
	// one connection for writing and several for reading.
	writeDB *sql.DB
	readDB  *sql.DB

	// writers counts the goroutines that are writing, or waiting to.
	writers atomic.Int32

	isPostgres bool
	// sqlitePath is empty unless the database is a SQLite file.
	sqlitePath string
	keys       *encryption.Keys

	// migrating is a mutex. It is a channel so that waiting for it can be cancelled.
	migrating chan struct{}
	migrated  atomic.Bool

	log  *Log
	flow *Flow
}

// Open returns the store at a URL, without connecting to it. The URL is a
// postgres:// URL, "sqlite:" followed by a path, or "sqlite::memory:".
func Open(url string) (*Store, error) { return OpenEncrypted(url, nil) }

// OpenEncrypted is like [Open], but the store encrypts event bodies, and keeps
// only keyed hashes of lookup values such as addresses. Nil keys mean no encryption.
func OpenEncrypted(url string, keys *encryption.Keys) (*Store, error) {
	s := &Store{keys: keys, migrating: make(chan struct{}, 1)}
	s.log = &Log{store: s}
	s.flow = &Flow{store: s}
	path, isSQLite := strings.CutPrefix(url, "sqlite:")
	switch {
	case path == ":memory:":
		s.writeDB = sqlite.OpenMemory()
		s.readDB = s.writeDB
	case isSQLite:
		s.sqlitePath = strings.TrimPrefix(path, "//")
		s.writeDB = sqlite.OpenShared(s.sqlitePath, fmt.Sprintf("cache_size(-%d)", usualTuning.CacheKiB))
		s.readDB = sqlite.Open(s.sqlitePath, sqliteReadConns)
	case dburl.KindOf(url) == dburl.Postgres:
		db, err := openPostgres(url)
		if err != nil {
			return nil, err
		}
		s.isPostgres = true
		s.writeDB = db
		s.readDB = db
	default:
		return nil, errors.New("the store must be sqlite or a postgres:// URL")
	}
	return s, nil
}

func openPostgres(url string) (*sql.DB, error) {
	database, err := dburl.Parse(url)
	if err != nil {
		return nil, fmt.Errorf("the store's URL is not valid: %w", err)
	}
	config, err := database.PostgresConfig()
	if err != nil {
		return nil, fmt.Errorf("the store's URL is not valid: %w", err)
	}
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(postgresConns)
	db.SetMaxIdleConns(postgresConns)
	return db, nil
}

// ID returns the random id that the database was given when it was created. It
// shows whether two nodes share a store, even if they reach it at different addresses.
func (s *Store) ID(ctx context.Context) (id string, err error) {
	err = s.query(ctx, scanInto(&id), `SELECT id FROM perch_identity`)
	return id, err
}

// Close writes the attempts that are still queued, if it can, and closes all connections.
func (s *Store) Close() error {
	s.log.flushAttempts()
	return errors.Join(s.readDB.Close(), s.writeDB.Close())
}
