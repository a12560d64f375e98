package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/perch/perch/internal/search"
)

// A term is a value by which an event can be found. This file writes the table perch_terms, which has their digests.
//
// Digests are scattered, so in one large index each term would make SQLite write another page. There the
// table is divided into generations of consecutive events, and a search looks in each generation.

// termsPerStatement limits the number of different statements that a connection has to prepare.
const termsPerStatement = 16

// generationBits is how many of the low bits of an event's seq do not count towards its generation.
const generationBits = 14

// termRow is a row of perch_terms.
type termRow struct{ term, receivedAt, seq int64 }

// termsOf returns the distinct keys under which an event is found.
func (l *Log) termsOf(added NewEvent) []int64 {
	given := append([]string{added.Event.Resource, added.Change.Parent}, added.Change.Lookups...)
	var keys []int64
	for _, term := range search.Terms(added.Event, given...) {
		keys = append(keys, termKey(l.store.keys.BlindIndex(term)))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func termKey(term string) int64 {
	sum := sha256.Sum256([]byte(term))
	return int64(binary.BigEndian.Uint64(sum[:])) //nolint:gosec // The sign means nothing.
}

func (p preparedEvent) termRows(seq int64) []termRow {
	rows := make([]termRow, len(p.terms))
	for i, term := range p.terms {
		rows[i] = termRow{term: term, receivedAt: p.Event.ReceivedAt.UnixMicro(), seq: seq}
	}
	return rows
}

// inGenerationOf returns the condition that lets the index find the terms of the event whose seq an expression gives.
func (l *Log) inGenerationOf(seq string) string {
	if l.store.isPostgres {
		return "true"
	}
	return fmt.Sprint("generation = ", seq, " >> ", generationBits)
}

// inAnyGeneration returns the condition that lets the index find a term.
func (l *Log) inAnyGeneration() string {
	if l.store.isPostgres {
		return "true"
	}
	return "generation IN perch_generations"
}

func (l *Log) insertTerms(ctx context.Context, tx *sql.Tx, rows []termRow) error {
	statements := sqliteTermInserts
	if l.store.isPostgres {
		statements = postgresTermInserts
	}
	for chunk := range slices.Chunk(rows, termsPerStatement) {
		args := make([]any, 0, 4*len(chunk))
		for _, row := range chunk {
			args = append(args, row.term, row.receivedAt, row.seq)
			if !l.store.isPostgres {
				args = append(args, row.seq>>generationBits)
			}
		}
		if _, err := tx.ExecContext(ctx, statements()[len(chunk)], args...); err != nil {
			return err
		}
	}
	return nil
}

var (
	// Without OR FAIL, SQLite would copy every page that a statement changes, in order to be able to undo it.
	sqliteTermInserts   = termInserts(`INSERT OR FAIL INTO perch_terms (term, received_at, seq, generation)`, 4)
	postgresTermInserts = termInserts(`INSERT INTO perch_terms (term, received_at, seq)`, 3)
)

// termInserts returns a function that gives the statement for each number of rows.
func termInserts(start string, columns int) func() [termsPerStatement + 1]string {
	return sync.OnceValue(func() (statements [termsPerStatement + 1]string) {
		var rows []string
		var args []any
		for i := range termsPerStatement {
			rows = append(rows, "("+appendArgs(&args, make([]int64, columns))+")")
			statements[i+1] = start + ` VALUES ` + strings.Join(rows, ", ")
		}
		return statements
	})
}

// deleteTerms deletes the terms of an event, given the column "terms" of its row.
func (l *Log) deleteTerms(ctx context.Context, tx *sql.Tx, at Position, packed []byte) error {
	terms := make([]int64, len(packed)/8)
	_, _ = binary.Decode(packed, binary.BigEndian, terms) // The list has the right length.
	ofEvent := `DELETE FROM perch_terms WHERE received_at = $1 AND seq = $2 AND ` + l.inGenerationOf("$2")
	for chunk := range slices.Chunk(terms, termsPerStatement) {
		args := []any{at.ReceivedAt, at.Seq}
		statement := ofEvent + ` AND term IN (` + appendArgs(&args, chunk) + `)` //nolint:gosec // These are placeholders.
		if _, err := tx.ExecContext(ctx, statement, args...); err != nil {
			return err
		}
	}
	return nil
}

// termKeys returns each key under which one of the terms may have been stored, with any encryption key or none.
func (l *Log) termKeys(terms []string) (keys []int64) {
	for _, term := range terms {
		for _, form := range l.store.keys.BlindIndexes(term) {
			keys = append(keys, termKey(form))
		}
	}
	return keys
}

// Find returns up to limit events below a position that have any of the terms, newest first.
// The rows cannot be opened.
func (l *Log) Find(ctx context.Context, terms []string, below Position, limit int) ([]Logged, error) {
	// Each term is read on its own, so that the index gives the order.
	args := []any{below.ReceivedAt, below.Seq, limit}
	var perTerm []string
	for _, key := range l.termKeys(terms) {
		args = append(args, key)
		perTerm = append(perTerm, fmt.Sprintf(`SELECT seq FROM (
			SELECT seq FROM perch_terms WHERE %s AND term = $%d AND (received_at, seq) < ($1, $2)
			ORDER BY received_at DESC, seq DESC LIMIT $3) AS newest`, l.inAnyGeneration(), len(args)))
	}
	if len(perTerm) == 0 {
		return nil, nil
	}
	query := `SELECT received_at, seq, id, source, type, resource, is_bulk, NULL FROM perch_events
		WHERE seq IN (` + strings.Join(perTerm, " UNION ") + `) ORDER BY received_at + 0 DESC, seq DESC LIMIT $3`
	return l.readLogged(ctx, query, args...)
}

// WasFound reports whether the resource of a row has an event with one of the terms at or above a position.
func (l *Log) WasFound(ctx context.Context, terms []string, row Logged, from Position) (found bool, err error) {
	args := []any{row.Resource, row.Source, from.ReceivedAt, from.Seq}
	query := `SELECT EXISTS (
		SELECT 1 FROM perch_timeline AS t CROSS JOIN perch_events AS e CROSS JOIN perch_terms AS x
		WHERE t.resource = $1 AND t.source = $2 AND e.id = t.event_id AND (e.received_at, e.seq) >= ($3, $4)
		AND x.received_at = e.received_at AND x.seq = e.seq AND ` + l.inGenerationOf("e.seq") + `
		AND x.term IN (` + appendArgs(&args, l.termKeys(terms)) + `))`
	err = l.store.query(ctx, scanInto(&found), query, args...)
	return found, err
}
