package activities

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/perch/perch/config"
)

// defaultConnections is the pool of a destination that sets no concurrency.
const defaultConnections = 10

// dialect is what differs between databases.
type dialect interface {
	// open's error is never shown, since it may quote the URL.
	open(url string) (*sql.DB, error)
	// run gives the number of rows changed or, if the statement returns rows, returned.
	run(ctx context.Context, conn *sql.Conn, query string, args []json.RawMessage, into *table) (int64, error)
	isTransient(error) bool
}

var dialects = map[string]dialect{"postgres": postgres{}, "postgresql": postgres{}, "mysql": mySQL{}, "sqlite": sqLite{}}

type database struct {
	*sql.DB
	dialect dialect
}

// databases keeps one pool for each sql destination.
type databases struct {
	mu    sync.Mutex
	pools map[string]*database
}

func poolKey(d *config.Destination) string {
	return fmt.Sprint(d.Name, " ", d.Concurrency, " ", d.URL.Reveal())
}

func (all *databases) open(d *config.Destination) (*database, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if db := all.pools[poolKey(d)]; db != nil {
		return db, nil
	}
	scheme, _, _ := strings.Cut(d.URL.Reveal(), ":")
	db := &database{dialect: dialects[strings.ToLower(scheme)]}
	var err error
	if db.DB, err = db.dialect.open(d.URL.Reveal()); err != nil {
		return nil, fmt.Errorf("the %s driver does not accept the URL of %s", scheme, d.Name)
	}
	db.SetMaxOpenConns(cmp.Or(d.Concurrency, defaultConnections))
	db.SetMaxIdleConns(cmp.Or(d.Concurrency, defaultConnections))
	db.SetConnMaxIdleTime(time.Minute)
	all.pools[poolKey(d)] = db
	return db, nil
}

// keepOnly closes the pools that cfg has no use for. Statements in flight finish.
func (all *databases) keepOnly(cfg *config.Config) {
	used := map[string]bool{}
	for _, d := range cfg.Destinations {
		used[poolKey(d)] = true
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	for key, db := range all.pools {
		if !used[key] {
			delete(all.pools, key)
			go db.Close()
		}
	}
}
