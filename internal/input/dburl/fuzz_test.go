package dburl_test

import (
	"strings"
	"testing"

	"github.com/perch/perch/internal/input/dburl"
)

// FuzzParse reads any text around a password as a database's URL. No error may show the password.
func FuzzParse(f *testing.F) {
	f.Add("postgresql+asyncpg", "", "db:5432/app?sslmode=verify-full&schema=shop&options=-c%20a%3Db")
	f.Add("jdbc:mysql", "/", "db/app?ssl={\"rejectUnauthorized\":true}&connect_timeout=5&@@a=b")
	f.Add("sqlite", "#", "/app.db?_pragma=busy_timeout(1)")
	f.Fuzz(func(t *testing.T, scheme, passwordEnd, rest string) {
		const password = "hunter2hunter2"
		if strings.ContainsAny(scheme, "/?#@") || strings.Contains(scheme+passwordEnd+rest, password) {
			return
		}
		address := scheme + "://ana:" + password + passwordEnd + "@" + rest
		database, err := dburl.Parse(address)
		if err != nil && strings.Contains(err.Error(), password) {
			t.Errorf("the error for %q shows the password: %v", address, err)
		}
		if err == nil && database.Kind != dburl.KindOf(address) {
			t.Errorf("%q has the kind %q", address, database.Kind)
		}
	})
}
