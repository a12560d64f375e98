package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// This file implements group commit. SQLite has one writer at a time, and that writer spends much of its
// time waiting for the disk. So the callers take turns on one connection, each within a savepoint, and
// the last in line commits for all of them with one sync.
//
// A caller can see what those before it wrote. So no call, not even a query, returns until that is on disk.

const (
	// maxSessions is how many callers can share a commit. Any others wait in the pool.
	maxSessions = 64
	// A busy connection leaves the file unlocked for gapLength in each gapInterval, so that a [Snapshot] can begin.
	gapLength   = 2 * time.Millisecond
	gapInterval = 250 * time.Millisecond
)

// OpenShared is like [Open] with one connection, but callers that write at the same time share a commit.
// A statement that cannot run in a transaction, such as VACUUM, may fail unless the pool is idle.
func OpenShared(path string, pragmas ...string) *sql.DB {
	return openPool(&sharedConn{connector: connector{path: path, dsn: durableDSN(path, pragmas)}}, maxSessions)
}

// sharedConn is a [driver.Connector] whose connections are sessions on one real connection.
type sharedConn struct {
	connector
	// sessions counts the open sessions, and waiting counts those that are waiting for a turn.
	sessions, waiting atomic.Int32

	// mu is held for a whole turn, which is one transaction, or one statement outside a transaction.
	mu sync.Mutex
	// conn is nil until the first turn.
	conn *conn
	// group is nil unless SQLite has an open transaction.
	group *commitGroup
	// unlockedAt is when the latest group ended, and gapAt is when the latest gap did.
	unlockedAt, gapAt time.Time
}

// commitGroup is a real transaction.
type commitGroup struct {
	// ended is closed after the commit or the rollback.
	ended chan struct{}
	err   error
}

func (s *sharedConn) Connect(context.Context) (driver.Conn, error) {
	s.sessions.Add(1)
	return &session{shared: s}, nil
}

// endSession closes the real connection after the last session.
func (s *sharedConn) endSession() error {
	if s.sessions.Add(-1) > 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions.Load() > 0 || s.conn == nil {
		return nil
	}
	defer func() { s.conn = nil }()
	return s.conn.Close()
}

func (s *sharedConn) beginTurn() (err error) {
	s.waiting.Add(1)
	s.mu.Lock()
	s.waiting.Add(-1)
	if s.conn == nil {
		if s.conn, err = s.open(); err != nil {
			s.mu.Unlock()
		}
	}
	return err
}

// endTurn returns once all that the turn wrote or read is on disk. It commits unless a later turn will.
func (s *sharedConn) endTurn() error {
	group := s.group
	if s.waiting.Load() == 0 {
		s.commit()
	}
	s.mu.Unlock()
	if group == nil {
		return nil
	}
	<-group.ended
	return group.err
}

func (s *sharedConn) run(statement string) error {
	_, err := s.conn.ExecContext(context.Background(), statement, nil)
	return err
}

func (s *sharedConn) beginGroup() error {
	if time.Since(s.gapAt) > gapInterval {
		time.Sleep(gapLength - time.Since(s.unlockedAt))
		s.gapAt = time.Now()
	}
	if err := s.run("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	s.group = &commitGroup{ended: make(chan struct{})}
	return nil
}

func (s *sharedConn) commit() {
	if s.group != nil {
		s.endGroup(s.run("COMMIT"))
	}
}

// endGroup tells the group's sessions the result. If that is an error, it first discards their writes.
func (s *sharedConn) endGroup(err error) {
	if err != nil {
		_ = s.run("ROLLBACK") // It fails if SQLite has rolled back by itself.
	}
	s.unlockedAt = time.Now()
	s.group.err = err
	close(s.group.ended)
	s.group = nil
}

// check is called with the result of each statement. Some errors, such as a
// full disk, make SQLite roll back the real transaction. Then the group has failed.
func (s *sharedConn) check(err error) error {
	// BEGIN succeeds only outside a transaction.
	if err != nil && s.group != nil && s.run("BEGIN") == nil {
		s.endGroup(err)
	}
	return err
}

// session is what the pool takes for a connection. It is also the [driver.Tx] of its own transactions.
type session struct {
	shared *sharedConn
	// group is set while the session is in a transaction, and so has the turn.
	group *commitGroup
	// hasSavepoint is false if the transaction is the first in its group.
	hasSavepoint bool
}

func (s *session) Close() error { return s.shared.endSession() }

func (*session) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }

func (s *session) Begin() (driver.Tx, error) {
	if err := s.shared.beginTurn(); err != nil {
		return nil, err
	}
	var err error
	if s.hasSavepoint = s.shared.group != nil; s.hasSavepoint {
		err = s.shared.check(s.shared.run("SAVEPOINT turn"))
	} else {
		err = s.shared.beginGroup()
	}
	if err != nil {
		return nil, errors.Join(err, s.shared.endTurn())
	}
	s.group = s.shared.group
	return s, nil
}

func (s *session) Commit() error {
	if s.hasSavepoint {
		s.runOrFail("RELEASE turn")
	}
	return s.endTransaction()
}

func (s *session) Rollback() error {
	if s.hasSavepoint {
		s.runOrFail("ROLLBACK TO turn")
		s.runOrFail("RELEASE turn")
	} else if s.group.err == nil {
		// The group has no other member, so nobody is told of this error.
		s.shared.endGroup(errors.New("rolled back"))
		s.group = nil
		return s.shared.endTurn()
	}
	return s.endTransaction()
}

// runOrFail runs a statement without which the whole group must be rolled back.
func (s *session) runOrFail(statement string) {
	if s.group.err != nil {
		return
	}
	if err := s.shared.run(statement); err != nil {
		s.shared.endGroup(err)
	}
}

func (s *session) endTransaction() error {
	failure := s.group.err
	s.group = nil
	return errors.Join(failure, s.shared.endTurn())
}

// beginStatement takes the turn, unless the session has it. It fails if the session's transaction has been lost.
func (s *session) beginStatement() error {
	if s.group != nil {
		return s.group.err
	}
	return s.shared.beginTurn()
}

// endStatement returns the statement's error, unless what the statement saw could not be committed.
func (s *session) endStatement(err error) error {
	err = s.shared.check(err)
	if s.group != nil {
		return err
	}
	return cmp.Or(s.shared.endTurn(), err)
}

func (s *session) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if err := s.beginStatement(); err != nil {
		return nil, err
	}
	if s.shared.group == nil && s.shared.waiting.Load() > 0 {
		if err := s.shared.beginGroup(); err != nil {
			return nil, s.endStatement(err)
		}
	}
	result, err := s.shared.conn.ExecContext(ctx, query, args)
	return result, s.endStatement(err)
}

func (s *session) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if err := s.beginStatement(); err != nil {
		return nil, err
	}
	inner, err := s.shared.conn.QueryContext(ctx, query, args)
	if err != nil {
		return nil, s.endStatement(err)
	}
	return &sessionRows{Rows: inner, session: s}, nil
}

// sessionRows ends its statement after the last row, or when it is closed.
type sessionRows struct {
	driver.Rows
	session  *session
	hasEnded bool
}

func (r *sessionRows) Next(row []driver.Value) error {
	switch err := r.Rows.Next(row); {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF):
		return cmp.Or(r.end(nil), err)
	default:
		return r.end(err)
	}
}

func (r *sessionRows) Close() error { return r.end(nil) }

func (r *sessionRows) end(err error) error {
	if r.hasEnded {
		return nil
	}
	r.hasEnded = true
	return r.session.endStatement(cmp.Or(err, r.Rows.Close()))
}
