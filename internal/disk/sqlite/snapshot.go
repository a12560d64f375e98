package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	// lockTimeout limits the wait for one file's lock. It is short because the
	// writers of the files that are already locked fail after waiting 5 seconds.
	lockTimeout = 1500 * time.Millisecond
	// lockAttempts is how often a snapshot tries to get all the locks.
	lockAttempts = 5
	// lockRetryInterval is the wait between two attempts to get a lock.
	lockRetryInterval = 200 * time.Microsecond
	// pagesPerStep is how many pages are copied between two checks of the context.
	pagesPerStep = 1000
)

// Snapshot copies databases that are in use into destDir, under the same file
// names. All the copies show the same instant.
//
// It blocks the writers of every file, starts a read transaction on each, and
// then lets the writers go on while it copies.
func Snapshot(ctx context.Context, paths []string, destDir string) (err error) {
	for range lockAttempts {
		err = trySnapshot(ctx, paths, destDir)
		if code, _ := primaryCode(err); code != sqlite3.SQLITE_BUSY {
			break
		}
		time.Sleep(gapInterval) // The writers that were blocked go first.
	}
	return err
}

func trySnapshot(ctx context.Context, paths []string, destDir string) error {
	var txs transactionSet
	defer txs.close()

	writeLocks, err := txs.beginOnEach(ctx, paths, `BEGIN IMMEDIATE`)
	if err != nil {
		return err
	}
	// A read transaction gets its view of the file at the first read, not at BEGIN.
	readers, readErr := txs.beginOnEach(ctx, paths, `BEGIN; SELECT count(*) FROM sqlite_schema`)
	unlockErr := rollbackAll(context.WithoutCancel(ctx), writeLocks)
	if err := errors.Join(readErr, unlockErr); err != nil {
		return err
	}

	for i, reader := range readers {
		dest := filepath.Join(destDir, filepath.Base(paths[i]))
		err := reader.Raw(func(conn any) error {
			return copyDatabase(ctx, conn.(backupSource), dest)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", paths[i], ReportIfDamage(paths[i], err))
		}
	}
	return nil
}

// transactionSet tracks the connections of a snapshot, so that they can be closed together.
type transactionSet struct {
	// conns[i] is the only connection of pools[i].
	conns []*sql.Conn
	pools []*sql.DB
}

// beginOnEach opens a new connection to each file, and runs a script that begins a transaction on it.
func (s *transactionSet) beginOnEach(ctx context.Context, paths []string, script string) ([]*sql.Conn, error) {
	var conns []*sql.Conn
	for _, path := range paths {
		pool, _ := sql.Open("sqlite", DSN(path)) // Open fails only if the driver is not registered.
		conn, err := pool.Conn(ctx)
		if err != nil {
			return nil, errors.Join(err, pool.Close())
		}
		s.pools = append(s.pools, pool)
		s.conns = append(s.conns, conn)
		if err := execRetryingWhileBusy(ctx, conn, script); err != nil {
			return nil, fmt.Errorf("%s: %w", path, ReportIfDamage(path, err))
		}
		conns = append(conns, conn)
	}
	return conns, nil
}

// close closes every connection, which also ends its transaction.
func (s *transactionSet) close() {
	for i, conn := range s.conns {
		_ = conn.Close()
		_ = s.pools[i].Close()
	}
}

func rollbackAll(ctx context.Context, conns []*sql.Conn) error {
	var errs []error
	for _, conn := range conns {
		_, err := conn.ExecContext(ctx, `ROLLBACK`)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// execRetryingWhileBusy runs a script, and retries it at short intervals while
// the file is locked. It does not use SQLite's busy timeout, which backs off and
// might miss every one of the short gaps between a busy writer's transactions.
func execRetryingWhileBusy(ctx context.Context, conn *sql.Conn, script string) error {
	if _, err := conn.ExecContext(ctx, `PRAGMA busy_timeout = 0`); err != nil {
		return err
	}
	deadline := time.Now().Add(lockTimeout)
	for {
		_, err := conn.ExecContext(ctx, script)
		code, _ := primaryCode(err)
		if code != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
		time.Sleep(lockRetryInterval)
	}
}

// backupSource is the driver's connection, which offers SQLite's online backup API.
type backupSource interface {
	NewBackup(destination string) (*sqlite.Backup, error)
}

func copyDatabase(ctx context.Context, source backupSource, destPath string) error {
	backup, err := source.NewBackup(DSN(destPath, "journal_mode(OFF)", "synchronous(OFF)"))
	if err != nil {
		return err
	}
	more := true
	for more && err == nil && ctx.Err() == nil {
		more, err = backup.Step(pagesPerStep)
	}
	return errors.Join(err, ctx.Err(), backup.Finish())
}
