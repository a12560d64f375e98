package store

import (
	"bytes"
	"context"
	"database/sql"
	"time"

	"github.com/perch/perch/internal/flow"
	"github.com/perch/perch/internal/plan"
)

// TurnState is the state of a place in a queue. A turn that is not queued holds its key.
type TurnState string

// The states of a turn.
const (
	TurnQueued  TurnState = "queued"
	TurnRunning TurnState = "running"
	// TurnBlocked means that the handler has failed, and keeps its key.
	TurnBlocked TurnState = "blocked"
)

// Run names one handler of one workflow.
type Run struct{ WorkflowID, Handler string }

// NewTurn asks for a place in a queue.
type NewTurn struct {
	WorkflowID string
	Keys       flow.Keys
	// Arrival breaks ties between equal ranks.
	Arrival time.Time
	// Since is the time from which the hold counts.
	Since time.Time
	// IsRetry makes the entry late even if only its arrival puts it before one that has begun.
	IsRetry bool
	// IsReplay means that the entry is never late.
	IsReplay bool
	// MayGoNow says that the hold has ended, and that only an event which is in the queue could go first.
	MayGoNow bool

	// isUnstarted is set for a group whose workflow does not exist yet.
	isUnstarted bool
}

// Enter queues a handler, unless it has a turn already, or is late and is to be skipped.
func (f *Flow) Enter(ctx context.Context, d *flow.Definition, entry NewTurn) (turn plan.Turn, err error) {
	err = f.store.transact(ctx, func(tx *sql.Tx) error {
		turn, err = f.enter(ctx, tx, d, entry)
		return err
	})
	return turn, err
}

func (f *Flow) enter(ctx context.Context, tx *sql.Tx, d *flow.Definition, entry NewTurn) (turn plan.Turn, err error) {
	run := Run{WorkflowID: entry.WorkflowID, Handler: d.Handler.Name}
	key, err := f.lockOrCreateKey(ctx, tx, d, true, "queue/"+run.Handler+"/"+entry.Keys.Order.Digest)
	if err != nil {
		return turn, err
	}
	turn, err = readTurn(ctx, tx, run)
	turn.Blocks = d.Order.Blocks
	if err != nil || turn.Ticket != 0 {
		return turn, err
	}
	if err := key.chooseEpoch(ctx, tx, d.Order.Ranking()+entry.Keys.Kinds, entry.Arrival); err != nil {
		return turn, err
	}
	if d.Order.SkipsLate && entry.isLate(key) {
		return plan.Turn{SkipReason: "order: it is older than " + key.begunID + ", which has already begun"}, nil
	}
	turn.Ticket, err = f.store.insertNumbered(ctx, tx, `
		INSERT INTO perch_turns (workflow_id, handler, key_id, state, position, since, ready_at, has_started, label)
		VALUES ($1, $2, $3, 'queued', $4, $5, $6, $7, $8)`,
		run.WorkflowID, run.Handler, key.seq, flow.Position(key.epoch, entry.Keys.Rank, entry.Arrival),
		entry.Since.UnixNano(), entry.Since.Add(d.Order.Hold).UnixNano(), !entry.isUnstarted,
		f.store.keys.Encrypt([]byte(entry.Keys.Order.Label)))
	if err != nil {
		return turn, err
	}
	if entry.MayGoNow {
		if turn.Granted, err = grantIfFirst(ctx, tx, key, turn.Ticket); turn.Granted || err != nil {
			return turn, err
		}
	}
	return turn, rescheduleQueue(ctx, tx, key.seq)
}

// grantIfFirst grants a key to a new turn if the key is free and the turn is its first. That turn needs no signal.
func grantIfFirst(ctx context.Context, tx *sql.Tx, key keyRow, ticket int64) (bool, error) {
	var first int64
	err := queryOn(ctx, tx, scanInto(&first), `
		SELECT seq FROM perch_turns WHERE key_id = $1 AND state = 'queued'
		AND NOT EXISTS (SELECT 1 FROM perch_turns WHERE key_id = $1 AND state <> 'queued')
		ORDER BY position, seq LIMIT 1`, key.seq)
	if err != nil || first != ticket {
		return false, err
	}
	if _, err := grantKey(ctx, tx, key, time.Now()); err != nil {
		return false, err
	}
	_, err = tx.ExecContext(ctx, `UPDATE perch_turns SET is_signaled = true WHERE seq = $1`, ticket)
	return true, err
}

// chooseEpoch sets the epoch of a new turn. Another ranking starts a new one, unless the turn is left over from before the last change.
func (k *keyRow) chooseEpoch(ctx context.Context, tx *sql.Tx, ranking string, arrival time.Time) error {
	switch {
	case k.ranking == ranking:
		return nil
	case arrival.Before(k.epochAt):
		k.epoch--
		return nil
	case k.ranking != "":
		k.epoch++
		k.epochAt = arrival
	}
	const statement = `UPDATE perch_keys SET ranking = $2, epoch = $3, epoch_at = $4 WHERE seq = $1`
	_, err := tx.ExecContext(ctx, statement, k.seq, ranking, k.epoch, nanoArg(k.epochAt))
	return err
}

func (e NewTurn) isLate(key keyRow) bool {
	var arrival time.Time
	if e.IsRetry {
		arrival = e.Arrival
	}
	return !e.IsReplay && bytes.Compare(flow.Position(key.epoch, e.Keys.Rank, arrival), key.begun) < 0
}

// readTurn returns a turn whose ticket is zero if the run has none.
func readTurn(ctx context.Context, tx *sql.Tx, run Run) (turn plan.Turn, err error) {
	scan := func(rows *sql.Rows) error { return rows.Scan(&turn.Ticket, &turn.Granted) }
	const query = `SELECT seq, is_signaled FROM perch_turns WHERE workflow_id = $1 AND handler = $2`
	err = queryOn(ctx, tx, scan, query, run.WorkflowID, run.Handler)
	return turn, err
}

// rescheduleQueue makes a key due when the hold of its first turn ends, unless the key is held.
func rescheduleQueue(ctx context.Context, tx *sql.Tx, keyID int64) error {
	_, err := tx.ExecContext(ctx, `
		UPDATE perch_keys SET updated_at = $2, due_at = CASE
			WHEN EXISTS (SELECT 1 FROM perch_turns WHERE key_id = $1 AND state <> 'queued') THEN NULL
			ELSE (
				SELECT CASE WHEN has_started THEN ready_at END FROM perch_turns
				WHERE key_id = $1 AND state = 'queued' ORDER BY position, seq LIMIT 1
			) END
		WHERE seq = $1`, keyID, time.Now().UnixNano())
	return err
}

// changeTurn locks the key of a run's turn, and runs a statement on the turn's row, whose seq
// is $1. It reports whether that changed the row. It does nothing if the run has no turn.
func (f *Flow) changeTurn(ctx context.Context, tx *sql.Tx, run Run, statement string, args ...any) (changed bool, err error) {
	var ticket, keyID int64
	scan := func(rows *sql.Rows) error { return rows.Scan(&ticket, &keyID) }
	const query = `SELECT seq, key_id FROM perch_turns WHERE workflow_id = $1 AND handler = $2`
	if err := queryOn(ctx, tx, scan, query, run.WorkflowID, run.Handler); err != nil || ticket == 0 {
		return false, err
	}
	if _, err := f.lockKeys(ctx, tx, `seq = $1`, keyID); err != nil {
		return false, err
	}
	result, err := tx.ExecContext(ctx, statement, append([]any{ticket}, args...)...)
	if err != nil {
		return false, err
	}
	if count, err := result.RowsAffected(); count == 0 {
		return false, err
	}
	return true, rescheduleQueue(ctx, tx, keyID)
}

const deleteTurn = `DELETE FROM perch_turns WHERE seq = $1`

// Resume returns the turn that a run has. If that is blocked, it is running again. The ticket is zero if there is none.
func (f *Flow) Resume(ctx context.Context, run Run, now time.Time) (turn plan.Turn, err error) {
	err = f.store.transact(ctx, func(tx *sql.Tx) error {
		const unblock = `UPDATE perch_turns SET state = 'running', since = $2 WHERE seq = $1 AND state = 'blocked'`
		if _, err := f.changeTurn(ctx, tx, run, unblock, now.UnixNano()); err != nil {
			return err
		}
		turn, err = readTurn(ctx, tx, run)
		return err
	})
	return turn, err
}

// Block notes that a run has failed. It keeps the key if it holds it, and otherwise leaves the queue.
func (f *Flow) Block(ctx context.Context, run Run, now time.Time) error {
	return f.store.transact(ctx, func(tx *sql.Tx) error {
		if _, err := f.changeTurn(ctx, tx, run, deleteTurn+` AND state = 'queued'`); err != nil {
			return err
		}
		_, err := f.changeTurn(ctx, tx, run, `UPDATE perch_turns SET state = 'blocked', is_signaled = true, since = $2 WHERE seq = $1`, now.UnixNano())
		return err
	})
}

// Leave removes a run's turn, whatever its state.
func (f *Flow) Leave(ctx context.Context, run Run) error {
	return f.store.transact(ctx, func(tx *sql.Tx) error {
		_, err := f.changeTurn(ctx, tx, run, deleteTurn)
		return err
	})
}

// LeaveIfIn removes a run's turn only if it is in this state, and reports whether it was.
func (f *Flow) LeaveIfIn(ctx context.Context, run Run, state TurnState) (left bool, err error) {
	err = f.store.transact(ctx, func(tx *sql.Tx) error {
		left, err = f.changeTurn(ctx, tx, run, deleteTurn+` AND state = $2`, state)
		return err
	})
	return left, err
}
