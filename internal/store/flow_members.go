package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/flow"
)

// An event first waits under its key. It is put in a group only when all the events that
// arrived before that group's end are known, so the order in which they were planned does not matter.

// MemberState is the state of an event that a grouping handler has matched.
type MemberState string

// The states of a member.
const (
	MemberWaiting MemberState = "waiting"
	// MemberCounted means that the event counts towards a threshold which has not been reached.
	MemberCounted MemberState = "counted"
	MemberGrouped MemberState = "grouped"

	// MemberDone means that the event's group had finished with it, and has been erased since.
	MemberDone MemberState = "done"

	// These say why a member is skipped.
	MemberInCooldown  MemberState = "cooldown"
	MemberTooLarge    MemberState = "too_large"
	MemberGroupErased MemberState = "group_erased"
)

// membersPerTransaction is the point at which a transaction closes no more groups. It is
// more than a batch of bulk events, so that closing groups keeps up with recording them.
const membersPerTransaction = 5000

// NewMember is an event that is to join a group.
type NewMember struct {
	// WorkflowID is that of the event, or of a replay of it.
	WorkflowID string
	Event      event.Event
	Arrival    time.Time
	Keys       flow.Keys
}

// ErrNotLogged means that an event cannot join a group, because the log does not have its body.
var ErrNotLogged = errors.New("the event is not in the log")

// Join makes an event wait for a group of a handler. It does nothing if it has joined before.
// It reports whether the key is now due sooner than it was.
func (f *Flow) Join(ctx context.Context, d *flow.Definition, m NewMember) (isDueSooner bool, err error) {
	err = f.store.transact(ctx, func(tx *sql.Tx) error {
		var isLogged bool
		if err := queryOn(ctx, tx, scanInto(&isLogged), `SELECT true FROM perch_events WHERE id = $1`, m.Event.WorkflowID()); !isLogged {
			return cmp.Or(err, ErrNotLogged)
		}
		key, err := f.lockOrCreateKey(ctx, tx, d, false, d.GroupName(m.Keys))
		if err != nil {
			return err
		}
		if isDueSooner, err = f.addMember(ctx, tx, d, &key, m); err != nil {
			return err
		}
		return key.saveWaiting(ctx, tx)
	})
	return isDueSooner, err
}

// addMember is the work of [Flow.Join]. The caller has locked the key, and saves it afterwards.
func (f *Flow) addMember(ctx context.Context, tx *sql.Tx, d *flow.Definition, key *keyRow, m NewMember) (isDueSooner bool, err error) {
	encodedKeys, _ := json.Marshal(m.Keys) // Text and bytes can always be encoded.
	bytes := int64(len(m.Event.Body))
	seq, err := f.store.insertNumbered(ctx, tx, `
		INSERT INTO perch_members (event_id, handler, workflow_id, key_id, state, arrival, event_time, bytes, keys)
		VALUES ($1, $2, $3, $4, 'waiting', $5, $6, $7, $8) ON CONFLICT DO NOTHING`,
		m.Event.WorkflowID(), d.Handler.Name, m.WorkflowID, key.seq,
		m.Arrival.UnixNano(), flow.TimeOf(m.Event).UnixMicro(), bytes, f.store.keys.Encrypt(encodedKeys))
	if err != nil || seq == 0 {
		return false, err
	}
	key.waiting++
	key.waitingBytes += bytes
	at := d.Grouping.EarliestClose(m.Arrival, key.waiting, key.waitingBytes)
	if isDueSooner = key.dueAt.IsZero() || at.Before(key.dueAt); isDueSooner {
		key.dueAt = at
	}
	return isDueSooner, nil
}

// saveWaiting saves what a key knows about its waiting members.
func (k *keyRow) saveWaiting(ctx context.Context, tx *sql.Tx) error {
	const statement = `UPDATE perch_keys SET due_at = $2, waiting = $3, waiting_bytes = $4, updated_at = $5 WHERE seq = $1`
	_, err := tx.ExecContext(ctx, statement, k.seq, nanoArg(k.dueAt), k.waiting, k.waitingBytes, time.Now().UnixNano())
	return err
}

// noteTaken notes that some members no longer wait.
func (k *keyRow) noteTaken(members ...flow.Candidate) {
	for _, m := range members {
		k.waiting--
		k.waitingBytes -= m.Bytes
	}
}

const selectCandidates = `SELECT seq, arrival, event_time, bytes FROM perch_members `

func readCandidates(ctx context.Context, q querier, query string, args ...any) (candidates []flow.Candidate, err error) {
	scan := func(rows *sql.Rows) error {
		var c flow.Candidate
		var eventTime int64
		err := rows.Scan(&c.Seq, nanoScanner{&c.Arrival}, &eventTime, &c.Bytes)
		c.Time = time.UnixMicro(eventTime).UTC()
		candidates = append(candidates, c)
		return err
	}
	err = queryOn(ctx, q, scan, query, args...)
	return candidates, err
}

// readWaiting returns the first of a key's waiting members, in the order of their arrival.
func readWaiting(ctx context.Context, q querier, keyID int64, limit int) ([]flow.Candidate, error) {
	return readCandidates(ctx, q, selectCandidates+`WHERE key_id = $1 AND state = 'waiting' ORDER BY arrival, seq LIMIT $2`, keyID, limit)
}

// CloseGroups closes some of the groups that end by a time. Every event that was acknowledged by then must have been planned.
func (f *Flow) CloseGroups(ctx context.Context, d *flow.Definition, until time.Time) error {
	advance := f.closeNextGroup
	if d.Grouping.Kind == flow.Threshold {
		advance = f.countWaiting
	}
	return f.transactOnKeys(ctx, func(tx *sql.Tx) error {
		keys, err := f.lockDueKeys(ctx, tx, d, false, until, keysPerTransaction)
		if err != nil {
			return err
		}
		taken := 0
		for i := 0; i < len(keys) && taken < membersPerTransaction; i++ {
			key := &keys[i]
			for more := true; more; more = taken < membersPerTransaction && key.isDueBy(until) {
				before := key.waiting
				if err := advance(ctx, tx, d, key, until); err != nil {
					return err
				}
				// Each pass counts, so that many small groups do not make a long transaction either.
				taken += max(before-key.waiting, minMembersCounted)
			}
			if err := key.saveWaiting(ctx, tx); err != nil {
				return err
			}
		}
		return nil
	})
}

// minMembersCounted is the number of members that take about as long as closing a group does by itself.
const minMembersCounted = 25

func (k *keyRow) isDueBy(at time.Time) bool { return !k.dueAt.IsZero() && !k.dueAt.After(at) }

// closeNextGroup closes the key's first group if that ends by a time, and works out when the key is due again.
func (f *Flow) closeNextGroup(ctx context.Context, tx *sql.Tx, d *flow.Definition, key *keyRow, until time.Time) error {
	waiting, err := readWaiting(ctx, tx, key.seq, d.Grouping.Size+1)
	if err != nil || len(waiting) == 0 {
		*key = keyRow{seq: key.seq}
		return err
	}
	count, closesAt := d.Grouping.Next(waiting)
	if closesAt.After(until) {
		key.dueAt = closesAt
		return nil
	}
	key.noteTaken(waiting[:count]...)
	key.dueAt = time.Time{}
	if count < len(waiting) {
		key.dueAt = d.Grouping.EarliestClose(waiting[count].Arrival, key.waiting, key.waitingBytes)
	}
	return f.createGroup(ctx, tx, d, key.seq, waiting[:count], closesAt)
}

// ErrNoOpenGroup means that an event is not in an open group.
var ErrNoOpenGroup = errors.New("the event is in no open group")

// CloseNow closes the open group that a member is in, and any before it.
func (f *Flow) CloseNow(ctx context.Context, m Membership, now time.Time) error {
	return f.transactOnKeys(ctx, func(tx *sql.Tx) error {
		keys, err := f.lockKeys(ctx, tx, `seq = $1`, m.keyID)
		if err != nil || len(keys) == 0 {
			return cmp.Or(err, ErrNoOpenGroup)
		}
		key := &keys[0]
		for isFirst := true; ; isFirst = false {
			var state MemberState
			if err := queryOn(ctx, tx, scanInto(&state), `SELECT state FROM perch_members WHERE seq = $1`, m.Seq); err != nil {
				return err
			}
			switch isOpen := state == MemberWaiting || state == MemberCounted; {
			case !isOpen && isFirst:
				return ErrNoOpenGroup
			case !isOpen:
				return key.saveWaiting(ctx, tx)
			case state == MemberCounted:
				err = f.closeCountedNow(ctx, tx, m, now)
			case m.Definition.Grouping.Kind == flow.Threshold:
				err = f.countWaiting(ctx, tx, m.Definition, key, m.Arrival)
			default:
				err = f.closeFirstNow(ctx, tx, m.Definition, key, now)
			}
			if err != nil {
				return err
			}
		}
	})
}

// closeFirstNow closes the key's first group, whether or not it is due. The key stays due as it was, which is early enough.
func (f *Flow) closeFirstNow(ctx context.Context, tx *sql.Tx, d *flow.Definition, key *keyRow, now time.Time) error {
	waiting, err := readWaiting(ctx, tx, key.seq, d.Grouping.Size+1)
	if err != nil {
		return err
	}
	count, _ := d.Grouping.Next(waiting)
	key.noteTaken(waiting[:count]...)
	if count == len(waiting) {
		key.dueAt = time.Time{}
	}
	return f.createGroup(ctx, tx, d, key.seq, waiting[:count], now)
}

func seqsOf(members []flow.Candidate) (seqs []int64) {
	for _, m := range members {
		seqs = append(seqs, m.Seq)
	}
	return seqs
}

func setMemberState(ctx context.Context, tx *sql.Tx, state MemberState, members ...flow.Candidate) error {
	return execForEach(ctx, tx, `UPDATE perch_members SET state = $1 WHERE seq`, seqsOf(members), state)
}

func (f *Flow) decodeKeys(stored []byte) (keys flow.Keys, err error) {
	encoded, err := f.store.keys.Decrypt(stored)
	if err == nil {
		err = json.Unmarshal(encoded, &keys)
	}
	return keys, err
}
