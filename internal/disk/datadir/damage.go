package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/perch/perch/internal/disk/sqlite"
)

// These are the states of a [DamageError].
const (
	isMissing  = "is missing"
	isEmpty    = "is empty"
	isReplaced = "was replaced while it was in use"
	isDamaged  = "is damaged"
)

// maxSpoolCheckedAtStart is the size up to which the start reads every page of the spool. Damage
// that is found then is repaired at once, and does not need a restart.
const maxSpoolCheckedAtStart = 32 << 20

// DamageError says that a file of the data folder is missing, empty or damaged, and what to do about it.
type DamageError struct {
	Dir, File string
	// State completes a sentence that starts with the file's name.
	State string
	// Detail may be empty.
	Detail string
	// inUse is true if Perch has the file open.
	inUse bool
	// mayNeverHaveExisted is true if the folder has no record of the file.
	mayNeverHaveExisted bool
}

// NewDamageError describes the damage that SQLite found in a file.
func NewDamageError(dir, file string, cause error) *DamageError {
	detail := strings.TrimPrefix(cause.Error(), sqlite.ErrDamaged.Error()+": ")
	return &DamageError{Dir: dir, File: file, State: isDamaged, Detail: detail}
}

func (e *DamageError) Error() string { return e.Message() + ". " + e.Fix() }

// Message says what is wrong.
func (e *DamageError) Message() string {
	message := filepath.Join(e.Dir, e.File) + " " + e.State
	if e.Detail != "" {
		message += " (" + e.Detail + ")"
	}
	return message
}

// CanBeSalvaged reports whether the file is a spool that may still have readable rows.
func (e *DamageError) CanBeSalvaged() bool { return e.File == Spool && e.State == isDamaged }

// consequences says what is lost with each file.
var consequences = map[string]string{ //nolint:gosec // Secret is the name of a file
	Secret: "Perch makes a new secret, which your senders do not have",
	Store: "statuses, waits, `once` claims, open groups and large bodies are lost, " +
		"and so are the event log with its bulk events, queues, the list of erased ids and saved OAuth2 tokens",
	Spool:      "the events that were waiting in it are lost",
	Temporal:   "unfinished events are lost, and an event that is sent again is handled again",
	Visibility: "events still finish, but the earlier ones are missing from lists",
}

// Fix says what to do.
func (e *DamageError) Fix() string {
	isLog := strings.HasSuffix(e.File, sqlite.LogSuffix)
	consequence := consequences[e.File]
	switch {
	case e.CanBeSalvaged():
		return "Restart Perch. It then saves the events that can be read, and reports what is lost."
	case isLog && e.inUse:
		return "Stop Perch with SIGTERM, not SIGKILL, so that it saves what it can of the log. Then start it again."
	case isLog:
		consequence = "the last changes before the crash are lost"
	}
	remedy := "Put the file back, or move this folder aside and restore a backup with `perch restore`."
	if e.State == isDamaged {
		remedy = "Move this folder aside, and restore a backup with `perch restore`."
	}
	fix := fmt.Sprintf("%s To go on without the file, run `perch accept-loss %s` while Perch is stopped. Then %s.",
		remedy, e.File, consequence)
	if e.mayNeverHaveExisted {
		fix += " If Perch had this file turned off until now, run that command too, and nothing is lost."
	}
	return fix
}

// Check returns the damage that can be seen in a file without reading all of it, or nil. A file
// that the folder never had is not damaged. Call it before the file is opened.
func (d *Dir) Check(name string) *DamageError {
	damage := d.inspect(name)
	if damage == nil || damage.File != name || damage.State == isDamaged || slices.Contains(d.contents, name) {
		return damage
	}
	// The file is missing or empty, and is not listed. A first start that is interrupted leaves that behind.
	if d.expectsEveryDatabase && name != Secret {
		damage.mayNeverHaveExisted = true
		return damage
	}
	return nil
}

// inspect looks at a file that must be there. It leaves other errors, such as a
// missing permission, for whoever opens the file.
func (d *Dir) inspect(name string) *DamageError {
	if damage := checkPresent(d.Path, name); damage != nil || name == Secret {
		return damage
	}
	// The log comes first, because opening the database would overwrite the evidence.
	if damage := d.inspectLog(name); damage != nil {
		return damage
	}
	// SQLite reads the missing end of a page as zeros. A log may hold that page, though.
	if d.size(name)%sqlite.PageSize != 0 && d.size(name+sqlite.LogSuffix) == 0 {
		return &DamageError{Dir: d.Path, File: name, State: isDamaged, Detail: "it is cut short"}
	}

	checker := sqlite.OpenChecker(d.File(name))
	defer checker.Close()
	hasTables, err := checker.HasTables(context.Background())
	if err == nil && !hasTables {
		return &DamageError{Dir: d.Path, File: name, State: isEmpty}
	}
	if err == nil && name == Spool && d.size(name) <= maxSpoolCheckedAtStart {
		err = checker.CheckPages(context.Background(), 0)
	}
	if sqlite.IsDamage(err) {
		return NewDamageError(d.Path, name, err)
	}
	return nil
}

// damagedSuffix names a file that tells later processes what damage was found in a database.
const damagedSuffix = ".damaged"

// EarlierDamage returns the damage that an earlier process found in a file while it was in use, or nil.
func (d *Dir) EarlierDamage(name string) *DamageError {
	detail, err := os.ReadFile(d.File(name + damagedSuffix))
	if err != nil || !d.exists(name) {
		return nil //nolint:nilerr // without the note, no damage is known
	}
	return &DamageError{Dir: d.Path, File: name, State: isDamaged, Detail: strings.TrimSpace(string(detail))}
}

// checkPresent returns nil unless a file is missing or empty.
func checkPresent(dir, name string) *DamageError {
	info, err := os.Stat(filepath.Join(dir, name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return &DamageError{Dir: dir, File: name, State: isMissing}
	case err == nil && info.Size() == 0:
		return &DamageError{Dir: dir, File: name, State: isEmpty}
	}
	return nil
}
