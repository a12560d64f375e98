package testenv

import (
	"database/sql"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	_ "github.com/go-sql-driver/mysql" // the driver "mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
)

// Database is a server of one test's own, with one empty database.
type Database struct {
	*Process
	// URL is the database's address as Perch takes it.
	URL string
	DB  *sql.DB

	quit syscall.Signal
}

// Stop ends the server without waiting for its clients.
func (d *Database) Stop() {
	if d.cmd.Process.Signal(d.quit) == nil {
		d.Wait()
	}
}

// Postgres starts PostgreSQL.
func Postgres(t testing.TB) *Database {
	t.Helper()
	initdb := Program(t, "initdb", "/usr/lib/postgresql/*/bin", "/opt/homebrew/opt/postgresql*/bin")
	address, home := Address(), newHome(t)
	host, port, _ := net.SplitHostPort(address)
	home.run(initdb, "--no-sync", "--auth=trust", "--username=perch", "--encoding=UTF8", "--locale=C", "data")
	url := "postgres://perch@" + address + "/postgres?sslmode=disable"
	d := startDatabase(t, url, "pgx", url, func() *exec.Cmd {
		return home.command(filepath.Join(filepath.Dir(initdb), "postgres"), "-D", "data", "-h", host, "-p", port, "-k", "")
	})
	d.quit = syscall.SIGINT
	t.Cleanup(d.Stop) // a killed server would leave its shared memory behind
	return d
}

// MySQL starts MariaDB.
func MySQL(t testing.TB) *Database {
	t.Helper()
	install, server := Program(t, "mariadb-install-db"), Program(t, "mariadbd", "/usr/sbin")
	address, home := Address(), newHome(t)
	host, port, _ := net.SplitHostPort(address)
	settings := []string{"--no-defaults", "--datadir=" + filepath.Join(home.dir, "data"), "--tmpdir=" + home.dir, "--innodb-log-file-size=4M"}
	home.run(install, append(settings, "--auth-root-authentication-method=normal")...)
	return startDatabase(t, "mysql://root@"+address+"/test", "mysql", "root@tcp("+address+")/test", func() *exec.Cmd {
		return home.command(server, append(settings, "--bind-address="+host, "--port="+port, "--socket=socket")...)
	})
}

func startDatabase(t testing.TB, url, driver, dsn string, command func() *exec.Cmd) *Database {
	t.Helper()
	db, err := sql.Open(driver, dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	d := &Database{Process: NewProcess(t, command, db.Ping), URL: url, DB: db, quit: syscall.SIGTERM}
	d.Start()
	return d
}

// home is a folder, and the user to run a server in it. Databases refuse to run as root.
type home struct {
	t    testing.TB
	dir  string
	user *syscall.Credential
}

func newHome(t testing.TB) home {
	t.Helper()
	dir, err := os.MkdirTemp("", "perch-test-") //nolint:usetesting // another user must be able to reach it
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if os.Geteuid() != 0 {
		return home{t: t, dir: dir}
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		t.Fatal(err)
	}
	id, _ := strconv.ParseUint(nobody.Uid, 10, 31)
	if err := os.Chown(dir, int(id), -1); err != nil {
		t.Fatal(err)
	}
	return home{t: t, dir: dir, user: &syscall.Credential{Uid: uint32(id), Gid: uint32(id)}}
}

func (h home) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.SysProcAttr = h.dir, &syscall.SysProcAttr{Credential: h.user}
	return cmd
}

func (h home) run(program string, args ...string) {
	h.t.Helper()
	if output, err := h.command(program, args...).CombinedOutput(); err != nil {
		h.t.Fatalf("%s: %v\n%s", program, err, output)
	}
}
