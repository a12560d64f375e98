package sqlite

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"modernc.org/sqlite"
	"pgregory.net/rapid"

	_ "github.com/perch/perch/internal/testenv/seeded"
)

func TestCompressedBlobsRoundTrip(t *testing.T) {
	db, err := OpenCompressed(filepath.Join(t.TempDir(), "a.db"), []byte("a dictionary of words"), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec(`CREATE TABLE t (key blob PRIMARY KEY)`); err != nil {
		t.Fatal(err)
	}
	prefixes := [][]byte{{1}, zstdMagic, bytes.Repeat([]byte("words"), 1000)}
	rapid.Check(t, func(t *rapid.T) {
		prefix := rapid.SampledFrom(prefixes).Draw(t, "prefix")
		want := append(bytes.Clone(prefix), rapid.SliceOf(rapid.Byte()).Draw(t, "rest")...)
		if _, err := db.Exec(`INSERT OR IGNORE INTO t VALUES (?)`, want); err != nil {
			t.Fatal(err)
		}

		var got []byte
		var storedSize int
		row := db.QueryRow(`SELECT key, length(key) FROM t WHERE key = ?`, want)
		if err := row.Scan(&got, &storedSize); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(got, want) || storedSize > 1000 {
			t.Fatalf("got %x, stored in %d bytes", got, storedSize)
		}
	})
}

func TestOnlyConstraintErrorsKeepTheirType(t *testing.T) {
	db := Open(filepath.Join(t.TempDir(), "a.db"), 1, "max_page_count(3)")
	defer db.Close()
	if _, err := db.Exec(`CREATE TABLE t (n integer PRIMARY KEY, b blob); INSERT INTO t VALUES (1, '')`); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		name      string
		statement string
		wantTyped bool
	}{
		{"duplicate row", `INSERT INTO t VALUES (1, '')`, true},
		{"full database", `INSERT INTO t VALUES (2, zeroblob(99999))`, false},
	} {
		_, err := db.Exec(test.statement)
		_, typed := errors.AsType[*sqlite.Error](err)
		if err == nil || typed != test.wantTyped {
			t.Errorf("%s: got %#v", test.name, err)
		}
	}
}

func TestANewConnectionDoesNotCreateADatabaseOverALog(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	inUse := Open(path, 1)
	defer inUse.Close()
	if _, err := inUse.Exec(`CREATE TABLE t (n)`); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path, path+".moved"); err != nil {
		t.Fatal(err)
	}
	another := Open(path, 1)
	defer another.Close()
	if err := another.Ping(); err == nil || fileSize(path+LogSuffix) == 0 {
		t.Errorf("Ping() = %v, and the log has %d bytes", err, fileSize(path+LogSuffix))
	}
}

func TestAConnectionCanBeTunedAgainAndAgain(t *testing.T) {
	db := OpenShared(filepath.Join(t.TempDir(), "a.db"))
	defer db.Close()
	for _, want := range []Tuning{{9000, 100}, {500, 200}, {9000, 100}} {
		tx, err := db.Begin()
		if err != nil {
			t.Fatal(err)
		}
		var got Tuning
		err = errors.Join(want.Set(t.Context(), tx), tx.Commit(),
			db.QueryRow(`PRAGMA wal_autocheckpoint`).Scan(&got.LogPages),
			db.QueryRow(`SELECT -cache_size FROM pragma_cache_size`).Scan(&got.CacheKiB))
		if err != nil || got != want {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
}

func TestOnlyPlaceholdersInOrderLoseTheirNumbers(t *testing.T) {
	for query, want := range map[string]string{
		`SELECT $1, '$2', "$2", $2`: `SELECT ?, '$2', "$2", ?`,
		`SELECT $2, $1`:             `SELECT $2, $1`,
		`SELECT $1, $2, $1`:         `SELECT $1, $2, $1`,
	} {
		if got := withoutNumbers(query); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
