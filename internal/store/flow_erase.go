package store

import (
	"context"
	"database/sql"
	"slices"
)

// RemoveMembers takes events out of all their groups, so that no later step reads them.
// It returns the closed groups that they were in, and says of each whether it is now empty.
func (f *Flow) RemoveMembers(ctx context.Context, eventIDs []string) (isEmpty map[string]bool, err error) {
	isEmpty = map[string]bool{}
	err = f.transactOnKeys(ctx, func(tx *sql.Tx) error {
		var groupIDs []string
		for _, id := range eventIDs {
			if err := queryOn(ctx, tx, scanAll(&groupIDs), `DELETE FROM perch_members WHERE event_id = $1 RETURNING coalesce(group_id, '')`, id); err != nil {
				return err
			}
		}
		for _, id := range slices.DeleteFunc(groupIDs, func(id string) bool { return id == "" }) {
			var hasMembers bool
			if err := queryOn(ctx, tx, scanInto(&hasMembers), `SELECT true FROM perch_members WHERE group_id = $1 LIMIT 1`, id); err != nil {
				return err
			}
			isEmpty[id] = !hasMembers
		}
		return nil
	})
	return isEmpty, err
}

// NoteDone records, for a group that is about to be erased, that it has finished with these events.
func (f *Flow) NoteDone(ctx context.Context, groupID string, eventIDs []string) error {
	return f.store.transact(ctx, func(tx *sql.Tx) error {
		const statement = `UPDATE perch_members SET state = $2, group_id = NULL WHERE group_id = $1 AND event_id`
		return execForEach(ctx, tx, statement, eventIDs, groupID, MemberDone)
	})
}

// erase removes these workflows from their queues and groups, and those that are groups themselves.
func (f *Flow) erase(ctx context.Context, workflowIDs []string) error {
	var ids []any
	turns, err := f.readTurns(ctx, `workflow_id IN (`+appendArgs(&ids, workflowIDs)+`)`, ids...)
	if err != nil {
		return err
	}
	return f.transactOnKeys(ctx, func(tx *sql.Tx) error {
		for _, turn := range turns {
			if _, err := f.changeTurn(ctx, tx, turn.Run, deleteTurn); err != nil {
				return err
			}
		}
		for _, statement := range []string{
			`DELETE FROM perch_members WHERE event_id`,
			`UPDATE perch_members SET state = '` + string(MemberGroupErased) + `', group_id = NULL WHERE group_id`,
			`DELETE FROM perch_groups WHERE id`,
			// The position may hold a value from the event.
			`UPDATE perch_keys SET begun = NULL, begun_id = '' WHERE begun_id`,
			`UPDATE perch_timed_claims SET event_id = '(erased)' WHERE event_id`,
		} {
			if err := execForEach(ctx, tx, statement, workflowIDs); err != nil {
				return err
			}
		}
		return nil
	})
}
