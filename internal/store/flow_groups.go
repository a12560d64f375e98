package store

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/perch/perch/internal/flow"
	"github.com/perch/perch/internal/plan"
)

// createGroup makes a group of some members, and queues it if its handler runs in order.
func (f *Flow) createGroup(ctx context.Context, tx *sql.Tx, d *flow.Definition, keyID int64, members []flow.Candidate, closedAt time.Time) error {
	newest := slices.MaxFunc(members, func(a, b flow.Candidate) int {
		return cmp.Or(a.Time.Compare(b.Time), a.Arrival.Compare(b.Arrival), cmp.Compare(a.Seq, b.Seq))
	})
	group := plan.Group{ClosedAt: closedAt}
	for _, m := range members {
		group.Bytes += m.Bytes
	}
	var firstID string
	described := tx.QueryRowContext(ctx, `
		SELECT first.workflow_id, coalesce(e.source, ''), coalesce(e.type, '')
		FROM perch_members AS first, perch_members AS newest LEFT JOIN perch_events AS e ON e.id = newest.event_id
		WHERE first.seq = $1 AND newest.seq = $2`, members[0].Seq, newest.Seq)
	if err := described.Scan(&firstID, &group.Source, &group.Type); err != nil {
		return err
	}
	group.ID = plan.GroupID(d.Handler.Name, firstID, members[0].Arrival)
	_, err := tx.ExecContext(ctx, `
		INSERT INTO perch_groups (id, key_id, definition_id, closed_at, event_time, source, type, bytes, checked_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $4)`,
		group.ID, keyID, d.ID, closedAt.UnixNano(), newest.Time.UnixMicro(), group.Source, group.Type, group.Bytes)
	if err != nil {
		return err
	}
	err = execForEach(ctx, tx, `UPDATE perch_members SET state = 'grouped', group_id = $1 WHERE seq`, seqsOf(members), group.ID)
	if err != nil || d.Order == nil {
		return err
	}
	entry, err := f.entryOf(ctx, tx, group)
	if err != nil {
		return err
	}
	entry.isUnstarted = true
	// A group that is late is not queued. Its workflow asks again, and is then skipped.
	_, err = f.enter(ctx, tx, d, entry)
	return err
}

// entryOf returns a group's place in its queue, which is that of its highest member.
func (f *Flow) entryOf(ctx context.Context, tx *sql.Tx, group plan.Group) (NewTurn, error) {
	entry := NewTurn{WorkflowID: group.ID, Since: group.ClosedAt}
	scan := func(rows *sql.Rows) error {
		var stored []byte
		var isReplay bool
		if err := rows.Scan(nanoScanner{&entry.Arrival}, &stored, &isReplay); err != nil {
			return err
		}
		keys, err := f.decodeKeys(stored)
		if bytes.Compare(keys.Rank, entry.Keys.Rank) >= 0 {
			entry.Keys = keys
		}
		entry.IsReplay = entry.IsReplay || isReplay
		return err
	}
	err := queryOn(ctx, tx, scan, `SELECT arrival, keys, workflow_id <> event_id FROM perch_members WHERE group_id = $1 ORDER BY arrival`, group.ID)
	return entry, err
}

// Requeue is [Flow.Enter] for a group that has left its queue, or was never in it.
func (f *Flow) Requeue(ctx context.Context, d *flow.Definition, group plan.Group, now time.Time) (turn plan.Turn, err error) {
	err = f.store.transact(ctx, func(tx *sql.Tx) error {
		entry, err := f.entryOf(ctx, tx, group)
		if err != nil {
			return err
		}
		entry.IsRetry = true
		entry.Since = now
		turn, err = f.enter(ctx, tx, d, entry)
		return err
	})
	return turn, err
}

func (f *Flow) readGroups(ctx context.Context, condition string, args ...any) (groups []plan.Group, err error) {
	scan := func(rows *sql.Rows) error {
		var g plan.Group
		var eventTime int64
		err := rows.Scan(&g.ID, &g.DefinitionID, nanoScanner{&g.ClosedAt}, &eventTime, &g.Source, &g.Type, &g.Bytes, &g.HasStarted)
		g.Time = time.UnixMicro(eventTime).UTC()
		groups = append(groups, g)
		return err
	}
	err = f.store.query(ctx, scan, `SELECT id, definition_id, closed_at, event_time, source, type, bytes, has_started FROM perch_groups WHERE `+condition, args...)
	return groups, err
}

// ErrNoGroup means that the store does not have a group, or has none of its events.
var ErrNoGroup = errors.New("the store does not have the group's events; they were erased, or the store was replaced")

// Group returns the group with this workflow id.
func (f *Flow) Group(ctx context.Context, id string) (plan.Group, error) {
	groups, err := f.readGroups(ctx, `id = $1`, id)
	if len(groups) == 0 {
		return plan.Group{}, cmp.Or(err, ErrNoGroup)
	}
	return groups[0], err
}

// UnstartedGroups returns the oldest of the groups whose workflows may not exist yet.
func (f *Flow) UnstartedGroups(ctx context.Context) ([]plan.Group, error) {
	return f.readGroups(ctx, `NOT has_started ORDER BY closed_at LIMIT $1`, keysPerTransaction)
}

// NoteStarted records that the workflows of groups exist, and so can be told of their turns.
func (f *Flow) NoteStarted(ctx context.Context, groupIDs []string) error {
	if len(groupIDs) == 0 {
		return nil
	}
	return f.transactOnKeys(ctx, func(tx *sql.Tx) error {
		for _, id := range groupIDs {
			run := Run{WorkflowID: id, Handler: plan.HandlerOfGroup(id)}
			if _, err := f.changeTurn(ctx, tx, run, `UPDATE perch_turns SET has_started = true WHERE seq = $1`); err != nil {
				return err
			}
		}
		return execForEach(ctx, tx, `UPDATE perch_groups SET has_started = true WHERE id`, groupIDs)
	})
}

// GroupMember is a member of a group, with its row in the log.
type GroupMember struct {
	Seq int64
	Logged
}

// Members lists a group's members by their times, oldest first. If withRecords is false, their rows cannot be opened.
func (f *Flow) Members(ctx context.Context, groupID string, withRecords bool) (members []GroupMember, err error) {
	scan := func(rows *sql.Rows) error {
		var m GroupMember
		err := rows.Scan(&m.Seq, &m.ID, &m.ReceivedAt, &m.Source, &m.Type, &m.Resource, &m.record)
		members = append(members, m)
		return err
	}
	err = f.store.query(ctx, scan, `
		SELECT m.seq, e.id, e.received_at, e.source, e.type, e.resource, CASE WHEN $2 THEN e.record END
		FROM perch_members AS m JOIN perch_events AS e ON e.id = m.event_id
		WHERE m.group_id = $1 ORDER BY m.event_time, m.arrival, m.seq`, groupID, withRecords)
	return members, err
}

// LoadMembers returns the selected members of a group with their bodies, oldest first. There is at least one.
func (f *Flow) LoadMembers(ctx context.Context, groupID string, selection plan.Selection) (members []plan.Member, err error) {
	rows, err := f.Members(ctx, groupID, true)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		if selection.Members != nil && !slices.Contains(selection.Members, row.Seq) {
			continue
		}
		ev, err := f.store.log.Open(ctx, row.Logged)
		if err != nil {
			return nil, fmt.Errorf("reading the event %s: %w", row.ID, err)
		}
		members = append(members, plan.Member{Seq: row.Seq, Event: ev})
	}
	if len(members) == 0 {
		return nil, ErrNoGroup
	}
	return members, nil
}
