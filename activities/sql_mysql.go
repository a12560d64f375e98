package activities

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

type mySQL struct{}

func (mySQL) open(address string) (*sql.DB, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	config, err := mysql.ParseDSN("tcp(" + u.Host + ")/" + strings.TrimPrefix(u.EscapedPath(), "/") + "?" + u.Query().Encode())
	if err != nil {
		return nil, err
	}
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	// Count the rows that match, as other databases do, not only those that change.
	config.ClientFoundRows = true
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func (mySQL) run(ctx context.Context, conn *sql.Conn, query string, args []json.RawMessage, into *table) (int64, error) {
	// MySQL reads a decimal from text exactly.
	values := driverArgs(args, func(number string) any { return number })
	return runStandard(ctx, conn, query, values, "SELECT ROW_COUNT()", into)
}

// isTransient lists a full disk, too many connections, a shutdown, network
// errors, lock timeouts, deadlocks, read-only servers and killed connections.
func (mySQL) isTransient(err error) bool {
	refusal, answered := errors.AsType[*mysql.MySQLError](err)
	if !answered {
		return !strings.HasPrefix(err.Error(), "sql: expected") // the wrong number of arguments
	}
	return slices.Contains([]uint16{1021, 1114, 1040, 1047, 1053, 1158, 1159, 1160, 1161, 1205, 1213, 1290, 1792, 1836, 1317, 1927, 4031}, refusal.Number)
}
