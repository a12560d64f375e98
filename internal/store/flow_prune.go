package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// This file removes old rows of flow control. Age never removes a turn, or a member that
// waits. A group stays for as long as Temporal has its workflow, and keeps its members' events in the log.

// isNeededByGroup is the condition that a group may still read the event whose id is in this column.
func isNeededByGroup(idColumn string) string {
	return `EXISTS (SELECT 1 FROM perch_members WHERE event_id = ` + idColumn + ` AND state IN ('waiting', 'grouped'))`
}

// prune deletes the keys that have been idle since the cutoff, and the claims that expired before it.
func (f *Flow) prune(ctx context.Context, cutoff time.Time) error {
	const isIdle = `updated_at < $1 AND due_at IS NULL
		AND NOT EXISTS (SELECT 1 FROM perch_turns WHERE key_id = perch_keys.seq AND state = 'queued')
		AND NOT EXISTS (SELECT 1 FROM perch_turns WHERE key_id = perch_keys.seq AND state <> 'queued')`
	for _, statement := range []string{
		`DELETE FROM perch_keys WHERE updated_at < $1 AND seq IN (SELECT seq FROM perch_keys WHERE ` + isIdle + ` LIMIT $2)`,
		`DELETE FROM perch_timed_claims WHERE (digest, arrival) IN (SELECT digest, arrival FROM perch_timed_claims WHERE expires_at < $1 LIMIT $2)`,
	} {
		for deleted := int64(pruneBatchSize); deleted == pruneBatchSize; {
			var err error
			if deleted, err = f.store.exec(ctx, statement, cutoff.UnixNano(), pruneBatchSize); err != nil {
				return err
			}
		}
	}
	return nil
}

// pruneGroups deletes the groups that closed before the cutoff and whose workflows Temporal no longer has.
func (f *Flow) pruneGroups(ctx context.Context, cutoff time.Time, workflowExists WorkflowExists) error {
	for {
		groups, err := f.readGroups(ctx, `checked_at < $1 AND has_started LIMIT $2`, cutoff.UnixNano(), keysPerTransaction)
		if err != nil || len(groups) == 0 {
			return err
		}
		var kept, gone []string
		for _, group := range groups {
			switch exists, err := workflowExists(ctx, group.ID); {
			case err != nil:
				return err
			case exists:
				kept = append(kept, group.ID)
			default:
				gone = append(gone, group.ID)
			}
		}
		err = f.store.transact(ctx, func(tx *sql.Tx) error {
			return errors.Join(
				execForEach(ctx, tx, `UPDATE perch_groups SET checked_at = $1 WHERE id`, kept, nextCheck(cutoff).UnixNano()),
				execForEach(ctx, tx, `DELETE FROM perch_members WHERE group_id`, gone),
				execForEach(ctx, tx, `DELETE FROM perch_groups WHERE id`, gone),
			)
		})
		if err != nil {
			return err
		}
	}
}
