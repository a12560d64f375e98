package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/perch/perch/internal/flow"
)

// This file answers an operator's questions about queues and groups.

// unreadableLabel stands in for a key that cannot be decrypted.
const unreadableLabel = "(encrypted)"

// TurnInfo describes a place in a queue.
type TurnInfo struct {
	Run
	// Key is the start of the key.
	Key   string
	State TurnState
	// Since is when it got its state, and ReadyAt when its hold ends.
	Since, ReadyAt time.Time
	DefinitionID   string

	ticket, keyID int64
	position      []byte
}

func (f *Flow) readTurns(ctx context.Context, condition string, args ...any) (turns []TurnInfo, err error) {
	scan := func(rows *sql.Rows) error {
		t := TurnInfo{Key: unreadableLabel}
		var stored []byte
		err := rows.Scan(&t.ticket, &t.WorkflowID, &t.Handler, &t.keyID, &t.State, &t.position,
			nanoScanner{&t.Since}, nanoScanner{&t.ReadyAt}, &stored, &t.DefinitionID)
		if label, err := f.store.keys.Decrypt(stored); err == nil {
			t.Key = string(label)
		}
		turns = append(turns, t)
		return err
	}
	err = f.store.query(ctx, scan, `
		SELECT seq, workflow_id, handler, key_id, state, position, since, ready_at, label,
		       (SELECT definition_id FROM perch_keys WHERE perch_keys.seq = key_id)
		FROM perch_turns WHERE `+condition, args...)
	return turns, err
}

// TurnsOf returns the turns of a workflow's handlers.
func (f *Flow) TurnsOf(ctx context.Context, workflowID string) ([]TurnInfo, error) {
	return f.readTurns(ctx, `workflow_id = $1 ORDER BY handler`, workflowID)
}

// QueueInfo describes the queue of one key.
type QueueInfo struct {
	// First is the turn that holds the key or, if it is free, the next one.
	First TurnInfo
	// Queued counts the turns that do not hold the key, and OldestSince is when the first of them was queued.
	Queued      int64
	OldestSince time.Time
	// Ahead counts the turns before the one that was asked about, with the holder.
	Ahead int64
}

// QueueOf describes the queue in which a turn stands. Its First is the turn itself if the queue has just emptied.
func (f *Flow) QueueOf(ctx context.Context, turn TurnInfo) (QueueInfo, error) {
	queue := QueueInfo{First: turn}
	for _, condition := range []string{`state = 'queued' ORDER BY position, seq LIMIT 1`, `state <> 'queued'`} {
		first, err := f.readTurns(ctx, `key_id = $1 AND `+condition, turn.keyID)
		if err != nil {
			return queue, err
		}
		if len(first) > 0 {
			queue.First = first[0]
		}
	}
	scan := func(rows *sql.Rows) error {
		return rows.Scan(&queue.Queued, nanoScanner{&queue.OldestSince}, &queue.Ahead)
	}
	err := f.store.query(ctx, scan, `
		SELECT count(*), min(since), count(CASE WHEN (position, seq) < ($2, $3) THEN 1 END)
		FROM perch_turns WHERE key_id = $1 AND state = 'queued'`, turn.keyID, turn.position, turn.ticket)
	if queue.First.State != TurnQueued {
		queue.Ahead++
	}
	return queue, err
}

// BlockedQueues lists the queues whose holders have failed, oldest failure first. An empty handler means all.
func (f *Flow) BlockedQueues(ctx context.Context, handler string, limit int) ([]QueueInfo, error) {
	const isBlocked = `state <> 'queued' AND state = 'blocked' AND $1 IN ('', handler) ORDER BY since LIMIT $2`
	return f.queuesOf(ctx, isBlocked, handler, limit)
}

// WaitingQueues lists the queues in which something waits, and that are not blocked. The one that has waited longest is first.
func (f *Flow) WaitingQueues(ctx context.Context, handler string, limit int) ([]QueueInfo, error) {
	queues, err := f.queuesOf(ctx, `seq IN (
		SELECT min(seq) FROM perch_turns WHERE state = 'queued' AND $1 IN ('', handler)
		AND key_id NOT IN (SELECT key_id FROM perch_turns WHERE state <> 'queued' AND state = 'blocked')
		GROUP BY key_id ORDER BY min(since) LIMIT $2)`, handler, limit)
	slices.SortFunc(queues, func(a, b QueueInfo) int { return a.OldestSince.Compare(b.OldestSince) })
	return queues, err
}

func (f *Flow) queuesOf(ctx context.Context, condition string, args ...any) (queues []QueueInfo, err error) {
	turns, err := f.readTurns(ctx, condition, args...)
	for i := 0; i < len(turns) && err == nil; i++ {
		var queue QueueInfo
		queue, err = f.QueueOf(ctx, turns[i])
		queues = append(queues, queue)
	}
	return queues, err
}

// Membership describes an event that a grouping handler has matched.
type Membership struct {
	Run
	Seq int64
	// Key is the start of the key.
	Key     string
	State   MemberState
	Arrival time.Time
	// GroupID is set if the state is [MemberGrouped].
	GroupID string
	// Definition is set if the event is waiting or counted.
	Definition *flow.Definition

	keyID int64
	time  time.Time
}

func (f *Flow) readMemberships(ctx context.Context, condition string, args ...any) (found []Membership, err error) {
	var definitionIDs []string
	scan := func(rows *sql.Rows) error {
		m := Membership{Key: unreadableLabel}
		var stored []byte
		var eventTime int64
		var definitionID string
		err := rows.Scan(&m.Seq, &m.WorkflowID, &m.Handler, &m.keyID, &m.State, nanoScanner{&m.Arrival}, &eventTime, &m.GroupID, &stored, &definitionID)
		if keys, err := f.decodeKeys(stored); err == nil {
			m.Key = keys.Label()
		}
		m.time = time.UnixMicro(eventTime)
		found = append(found, m)
		definitionIDs = append(definitionIDs, definitionID)
		return err
	}
	err = f.store.query(ctx, scan, `
		SELECT seq, workflow_id, handler, key_id, state, arrival, event_time, coalesce(group_id, ''), keys,
		       coalesce((SELECT definition_id FROM perch_keys WHERE perch_keys.seq = key_id AND state IN ('waiting', 'counted')), '')
		FROM perch_members WHERE `+condition, args...)
	for i := 0; i < len(found) && err == nil; i++ {
		if definitionIDs[i] != "" {
			found[i].Definition, err = f.Definition(ctx, definitionIDs[i])
		}
	}
	return found, err
}

// MembershipsOf returns the memberships of an event, and those of its replays.
func (f *Flow) MembershipsOf(ctx context.Context, eventID string) ([]Membership, error) {
	return f.readMemberships(ctx, `event_id = $1 ORDER BY handler, seq`, eventID)
}

// KeyOfGroup returns the start of a group's key.
func (f *Flow) KeyOfGroup(ctx context.Context, groupID string) (string, error) {
	members, err := f.readMemberships(ctx, `group_id = $1 LIMIT 1`, groupID)
	if len(members) == 0 {
		return "", err
	}
	return members[0].Key, err
}

// OpenGroup describes a group that has not closed.
type OpenGroup struct {
	// Member is one of its events.
	Member Membership
	Size   int
	// ClosesAt is when it closes if no other event comes. It is zero for a threshold.
	ClosesAt time.Time
}

// OpenGroupOf describes the group of an event that is waiting or counted. If many groups of its key
// are open, as they are behind a backlog, it describes the first.
func (f *Flow) OpenGroupOf(ctx context.Context, m Membership) (OpenGroup, error) {
	group := OpenGroup{Member: m}
	g := m.Definition.Grouping
	if g.Kind == flow.Threshold {
		counted, err := countedWith(ctx, f.store.readDB, g, m.keyID, m.time)
		group.Size = len(counted)
		return group, wrapError(err)
	}
	waiting, err := readWaiting(ctx, f.store.readDB, m.keyID, flow.MaxGroupSize+1)
	for len(waiting) > 0 && !waiting[0].Arrival.After(m.Arrival) {
		group.Size, group.ClosesAt = g.Next(waiting)
		waiting = waiting[group.Size:]
	}
	return group, wrapError(err)
}

// OpenGroups lists the first open group of each key, soonest first. An empty handler means all.
func (f *Flow) OpenGroups(ctx context.Context, handler string, limit int) (groups []OpenGroup, err error) {
	members, err := f.readMemberships(ctx, `seq IN (
		SELECT coalesce(
			(SELECT seq FROM perch_members WHERE key_id = k.seq AND state = 'waiting' ORDER BY arrival, seq LIMIT 1),
			(SELECT seq FROM perch_members WHERE key_id = k.seq AND state = 'counted' ORDER BY event_time DESC LIMIT 1))
		FROM (
			SELECT seq FROM perch_keys WHERE has_queue = false AND due_at IS NOT NULL
			AND definition_id IN (SELECT id FROM perch_definitions WHERE $1 IN ('', handler)) ORDER BY due_at LIMIT $2
		) AS k)`, handler, limit)
	for i := 0; i < len(members) && err == nil; i++ {
		var group OpenGroup
		group, err = f.OpenGroupOf(ctx, members[i])
		groups = append(groups, group)
	}
	slices.SortFunc(groups, func(a, b OpenGroup) int { return a.ClosesAt.Compare(b.ClosesAt) })
	return groups, err
}

// FlowStats counts what waits for one handler.
type FlowStats struct {
	Queued, Blocked, OpenGroups int64
	// OldestSince is when the oldest queued turn was queued. It may be zero.
	OldestSince time.Time
	// DueAt is the earliest time at which a hold ended or a group was to close. It may be zero, or in the future.
	DueAt time.Time
}

// Stats returns the counts of each handler that has ever had an order or a grouping, by its name.
func (f *Flow) Stats(ctx context.Context) (map[string]FlowStats, error) {
	stats := map[string]FlowStats{}
	scan := func(rows *sql.Rows) error {
		var handler string
		var s FlowStats
		err := rows.Scan(&handler, &s.Queued, &s.Blocked, &s.OpenGroups, nanoScanner{&s.OldestSince}, nanoScanner{&s.DueAt})
		stats[handler] = s
		return err
	}
	err := f.store.query(ctx, scan, `
		SELECT handler, max(queued), max(blocked), CAST(sum(open_groups) AS bigint), min(since), min(due_at) FROM (
			SELECT handler, count(CASE WHEN state = 'queued' THEN 1 END) AS queued, count(CASE WHEN state = 'blocked' THEN 1 END) AS blocked,
			       0 AS open_groups, min(CASE WHEN state = 'queued' THEN since END) AS since, min(CASE WHEN state = 'queued' THEN ready_at END) AS due_at
			FROM perch_turns GROUP BY handler
			UNION ALL
			SELECT handler, 0, 0,
			       (SELECT count(*) FROM perch_keys WHERE definition_id = d.id AND has_queue = false AND due_at IS NOT NULL), NULL,
			       (SELECT min(due_at) FROM perch_keys WHERE definition_id = d.id AND has_queue = false AND due_at IS NOT NULL)
			FROM perch_definitions AS d
		) AS parts GROUP BY handler`)
	return stats, err
}
