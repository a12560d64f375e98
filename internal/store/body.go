package store

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/perch/perch/internal/disk/sqlite"
)

// PutBody stores a body that is too large for workflow history. It does nothing
// if the workflow already has a body with this digest.
func (s *Store) PutBody(ctx context.Context, workflowID, digest string, body []byte) error {
	if s.log.IsErased(workflowID) {
		return nil // This comes from an attempt that was still running when its event was erased.
	}
	_, err := s.exec(ctx, `
		INSERT INTO perch_bodies (workflow_id, digest, checked_at, body) VALUES ($1, $2, $3, $4)
		ON CONFLICT DO NOTHING`,
		workflowID, digest, timeArg(time.Now()), s.keys.Encrypt(body))
	return err
}

// ErrNoBody means that the store does not have a body.
var ErrNoBody = errors.New("the event's body is not in this store")

// Body returns a body that [Store.PutBody] stored, and fails if there is none.
// It may be called on a nil *Store, and then always fails.
func (s *Store) Body(ctx context.Context, workflowID, digest string) (body []byte, err error) {
	if s == nil {
		return nil, errors.New("the event's body is in a store, but this Perch process has no store")
	}
	const query = `SELECT body FROM perch_bodies WHERE workflow_id = $1 AND digest = $2`
	scan := scanInto(&body)
	if !s.isPostgres {
		scan = scanInto((*sqlite.Blob)(&body))
	}
	if err := s.query(ctx, scan, query, workflowID, digest); err != nil {
		return nil, err
	}
	if body == nil {
		return nil, ErrNoBody
	}
	return s.keys.DecryptInPlace(body)
}

// WorkflowExists reports whether Temporal still has a workflow, running or finished.
type WorkflowExists = Remembers

// Remembers is another name for [WorkflowExists].
//
// Deprecated: Use [WorkflowExists].
type Remembers func(ctx context.Context, workflowID string) (bool, error)

// PruneBodies deletes the bodies that were stored before the cutoff and whose
// workflows Temporal no longer has. Age alone is not enough, because an event may
// sleep or wait for an operator, and may be replayed after that. A body that a group needs stays too.
// It deletes those workflows' groups and waits as well.
func (s *Store) PruneBodies(ctx context.Context, cutoff time.Time, workflowExists WorkflowExists) error {
	if err := s.flow.pruneGroups(ctx, cutoff, workflowExists); err != nil {
		return err
	}
	const (
		selectNext    = `SELECT workflow_id FROM perch_bodies WHERE checked_at < $1 LIMIT 1`
		postponeCheck = `UPDATE perch_bodies SET checked_at = $2 WHERE workflow_id = $1 AND checked_at < $2`
	)
	for {
		var workflowID string
		err := s.query(ctx, scanInto(&workflowID), selectNext, timeArg(cutoff))
		if err != nil || workflowID == "" {
			return err
		}
		var exists bool
		if err = s.query(ctx, scanInto(&exists), `SELECT `+isNeededByGroup("$1"), workflowID); err == nil && !exists {
			exists, err = workflowExists(ctx, workflowID)
		}
		if err != nil {
			return err
		}
		if exists {
			_, err = s.exec(ctx, postponeCheck, workflowID, timeArg(nextCheck(cutoff)))
		} else {
			err = s.deleteBodies(ctx, workflowID, cutoff)
		}
		if err != nil {
			return err
		}
	}
}

// deleteBodies deletes the old bodies of a workflow that is gone, and the waits that it has left behind.
func (s *Store) deleteBodies(ctx context.Context, workflowID string, cutoff time.Time) error {
	const (
		deleteBodies = `DELETE FROM perch_bodies WHERE workflow_id = $1 AND checked_at < $2 RETURNING digest`
		deleteWait   = `DELETE FROM perch_waits WHERE workflow_id = $1 AND step = $2 AND deadline = $3`
	)
	return s.transact(ctx, func(tx *sql.Tx) error {
		var digests []string
		err := queryOn(ctx, tx, scanAll(&digests), deleteBodies, workflowID, timeArg(cutoff))
		for _, digest := range digests {
			if step, isOfWait := strings.CutPrefix(digest, conditionKeyPrefix); isOfWait && err == nil {
				_, err = tx.ExecContext(ctx, deleteWait, workflowID, step, timeArg(NoDeadline))
			}
		}
		return err
	})
}
