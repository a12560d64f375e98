package activities

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"
)

type postgres struct{}

func (postgres) open(url string) (*sql.DB, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	return stdlib.OpenDB(*config), nil
}

// run sends and receives values as text, so that PostgreSQL settles their
// types and no number passes through a float.
func (postgres) run(ctx context.Context, conn *sql.Conn, query string, args []json.RawMessage, into *table) (affected int64, err error) {
	params := make([][]byte, len(args))
	for i, arg := range args {
		if value, _ := argText(arg); string(arg) != "null" {
			params[i] = append([]byte{}, value...)
		}
	}
	err = conn.Raw(func(raw any) error {
		result := raw.(*stdlib.Conn).Conn().PgConn().ExecParams(ctx, query, params, nil, nil, nil)
		var columns []string
		for _, field := range result.FieldDescriptions() {
			columns = append(columns, field.Name)
		}
		for result.NextRow() {
			into.add(columns, func(i int) json.RawMessage {
				return postgresCell(result.FieldDescriptions()[i].DataTypeOID, result.Values()[i])
			})
		}
		tag, err := result.Close()
		affected = tag.RowsAffected()
		return err
	})
	return affected, err
}

func postgresCell(oid uint32, written []byte) json.RawMessage {
	if written == nil {
		return json.RawMessage("null")
	}
	switch oid {
	case pgtype.BoolOID:
		return strconv.AppendBool(nil, string(written) == "t")
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID, pgtype.JSONOID, pgtype.JSONBOID:
		return exactCell(written)
	case pgtype.TimestamptzOID:
		var t pgtype.Timestamptz
		if t.Scan(string(written)) == nil && t.InfinityModifier == pgtype.Finite {
			return timeCell(t.Time)
		}
	}
	return textCell(string(written))
}

// isTransient goes by SQLSTATE: connections, deadlocks, resources, shutdowns,
// locks, and a primary that has become read-only.
func (postgres) isTransient(err error) bool {
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	if !answered {
		return true
	}
	const wrongNumberOfArguments = "08P01"
	return slices.Contains([]string{"08", "40", "53", "57", "58"}, refusal.Code[:2]) && refusal.Code != wrongNumberOfArguments ||
		slices.Contains([]string{"55P03", "25006"}, refusal.Code)
}
