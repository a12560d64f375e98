package sqlite

import (
	"database/sql"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Some of the writes do not fit in the file, and make SQLite roll back their whole group.
func TestCallersThatShareCommitsAreToldOnlyWhatIsCommitted(t *testing.T) {
	const callers, writes = 16, 100
	path := filepath.Join(t.TempDir(), "a.db")
	db, err := OpenCompressed(path, []byte("a dictionary"), nil, "max_page_count(200)")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec(`CREATE TABLE t (seq integer PRIMARY KEY, id integer UNIQUE, filling blob)`); err != nil {
		t.Fatal(err)
	}
	outside := Open(path, callers)
	defer outside.Close()
	isCommitted := func(id int) (found bool) {
		if err := outside.QueryRow(`SELECT count(*) FROM t WHERE id = ?`, id).Scan(&found); err != nil {
			t.Error(err)
		}
		return found
	}

	var succeeded, failed atomic.Int32
	var running sync.WaitGroup
	for caller := range callers {
		random := rand.New(rand.NewPCG(1, uint64(caller)))
		running.Go(func() {
			for id := caller * writes; id < (caller+1)*writes; id++ {
				err := writeSomehow(db, random, id)
				if isCommitted(id) != (err == nil) {
					t.Errorf("row %d: the result was %v, which the file contradicts", id, err)
				}
				if err == nil {
					succeeded.Add(1)
				} else {
					failed.Add(1)
				}
				var newest int
				if db.QueryRow(`SELECT id FROM t ORDER BY seq DESC LIMIT 1`).Scan(&newest) == nil && !isCommitted(newest) {
					t.Errorf("a query returned row %d before it was committed", newest)
				}
			}
		})
	}
	running.Wait()
	if succeeded.Load() < writes || failed.Load() < writes {
		t.Errorf("%d writes succeeded, and %d failed", succeeded.Load(), failed.Load())
	}
}

// writeSomehow inserts a row, alone or in a transaction. It returns nil if the row should be there.
func writeSomehow(db *sql.DB, random *rand.Rand, id int) error {
	const insert = `INSERT INTO t (id, filling) VALUES (?, zeroblob(?))`
	size := 10
	if random.IntN(40) == 0 {
		size = 1 << 20
	}
	if random.IntN(2) == 0 {
		_, err := db.Exec(insert, id, size)
		return err
	}
	tx, err := db.Begin()
	if err != nil {
		return err
	}

	_, first := tx.Exec(insert, id, size)
	_, _ = tx.Exec(insert, id, size) // A duplicate fails, and leaves the transaction open.
	if first != nil || random.IntN(4) == 0 {
		return errors.Join(errors.New("rolled back"), tx.Rollback())
	}
	return tx.Commit()
}

func TestASnapshotIsTakenWhileWritersNeverPause(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	db := OpenShared(path)
	defer db.Close()
	if _, err := db.Exec(`CREATE TABLE t (n)`); err != nil {
		t.Fatal(err)
	}
	var hasEnded atomic.Bool
	var began, writers sync.WaitGroup
	for range 4 {
		began.Add(1)
		writers.Go(func() {
			for begin := sync.OnceFunc(began.Done); !hasEnded.Load(); begin() {
				if tx, err := db.Begin(); err == nil {
					time.Sleep(50 * time.Millisecond)
					_ = tx.Commit()
				}
			}
		})
	}
	began.Wait()
	if err := Snapshot(t.Context(), []string{path}, t.TempDir()); err != nil {
		t.Error(err)
	}
	hasEnded.Store(true)
	writers.Wait()
}
