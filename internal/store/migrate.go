package store

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

//go:embed migrations
var migrations embed.FS

// ErrTooNew reports a store that a newer Perch has migrated.
var ErrTooNew = errors.New("the store was written by a newer Perch; upgrade this one")

// migrationLock is PostgreSQL's advisory lock for migrating: "perch" in ASCII.
const migrationLock = 0x7065726368

// Migrate brings the tables up to date, once. Processes that call it at the
// same time take turns.
func (s *Store) Migrate(ctx context.Context) error {
	if s.migrated.Load() {
		return nil
	}
	select {
	case s.migrating <- struct{}{}:
		defer func() { <-s.migrating }()
	case <-ctx.Done():
		return wrap(ctx.Err())
	}
	if s.migrated.Load() {
		return nil
	}
	if err := s.migrate(ctx); err != nil {
		return wrap(err)
	}
	s.migrated.Store(true)
	return nil
}

func (s *Store) migrate(ctx context.Context) error {
	unlock, err := s.lockForMigration(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	dialect, folder := goose.DialectSQLite3, "migrations/sqlite"
	if s.postgres {
		dialect, folder = goose.DialectPostgres, "migrations/postgres"
	}
	files, err := fs.Sub(migrations, folder)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, s.write, files, goose.WithTableName("perch_migrations"), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if current > known {
		return fmt.Errorf("%w (it has version %d, and this Perch knows %d)", ErrTooNew, current, known)
	}
	_, err = provider.Up(ctx)
	return err
}

// lockForMigration is taken here rather than by goose, which creates and reads
// its version table before it locks.
func (s *Store) lockForMigration(ctx context.Context) (unlock func(), err error) {
	switch {
	case s.postgres:
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockID(migrationLock), lock.WithLockTimeout(1, 300))
		if err != nil {
			return nil, err
		}
		conn, err := s.write.Conn(ctx)
		if err != nil {
			return nil, err
		}
		if err := locker.SessionLock(ctx, conn); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
		return func() { _, _ = locker.SessionUnlock(context.WithoutCancel(ctx), conn), conn.Close() }, nil
	case s.path != "":
		file := flock.New(s.path + ".lock")
		_, err := file.TryLockContext(ctx, 20*time.Millisecond)
		return func() { _ = file.Unlock() }, err
	}
	return func() {}, nil
}
