// Package datadir creates, checks and locks the data folder, in which one Perch
// process keeps its files.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/perch/perch/internal/input/textfile"
	"github.com/perch/perch/scheme"
)

const (
	// formatVersion is the version of the folder's layout. Each database also has
	// a version of its own. Raise this one whenever one of those rises, so that an
	// older Perch opens none of the files.
	//
	// Format 2 has the list of the folder's contents, checksums in the spool, the event log with its
	// bulk events, and workflows whose plans have version 2 or 3.
	// [Open] migrates format 1 by writing that list.
	formatVersion = 2
	// formatFile holds formatVersion as text.
	formatFile        = "format"
	maxFormatFileSize = 64
	// lockFile is empty. The process that uses the folder holds a lock on it.
	lockFile = "lock"
)

// These subfolders exist only while the data folder is being backed up or
// restored, or if that work was interrupted.
const (
	BackingUp = "backing-up"
	Restoring = "restoring"
)

// Dir is a data folder that this process has locked.
type Dir struct {
	// Path is the folder's absolute path.
	Path string
	lock *flock.Flock
	// contents lists the files that the folder must have.
	contents []string
	// expectsEveryDatabase is set if the folder has no list, but has been used with the embedded Temporal.
	// The spool and the store are then on by default, and one that was deleted leaves no trace.
	expectsEveryDatabase bool
}

// Open creates the folder if it does not exist, makes it private and locks it.
// It fails, and changes nothing, if another process holds the lock, if a restore
// has not finished, or if a newer Perch wrote the folder.
func Open(path string) (*Dir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{Path: path, lock: flock.New(filepath.Join(path, lockFile))}
	if _, err := os.Stat(d.File(Restoring)); err == nil {
		return nil, fmt.Errorf("a restore into %s has not finished; empty the folder, and restore again", path)
	}
	if err := CheckFormat(path); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("--data: %w", err)
	}
	locked, err := d.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("--data: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("the data folder %s is in use by another Perch; "+
			"stop that one, or choose another with --data", path)
	}

	// This fails if the folder is a mounted volume that belongs to another user, who then decides its mode.
	_ = os.Chmod(path, 0o700) //nolint:gosec // a folder needs its execute bit
	// A backup that was killed leaves its copies behind. They only waste space.
	_ = os.RemoveAll(d.File(BackingUp))

	if err := errors.Join(d.writeFormat(), d.finishSalvage()); err != nil {
		return nil, errors.Join(fmt.Errorf("--data: %w", err), d.Close())
	}
	d.loadContents()
	return d, nil
}

// renewLock locks a new lock file if the old one has been deleted, since a lock on that keeps nobody out.
func (d *Dir) renewLock() {
	if d.exists(lockFile) {
		return
	}
	renewed := flock.New(d.File(lockFile))
	if locked, _ := renewed.TryLock(); locked {
		_ = d.lock.Unlock()
		d.lock = renewed
	}
}

// writeFormat writes the format file, unless it already has the present version. That
// also repairs a lost one, which is safe because each database has a version of its own.
func (d *Dir) writeFormat() error {
	want := fmt.Sprintln(formatVersion)
	if content, _ := textfile.Read(d.File(formatFile), maxFormatFileSize); content == want {
		return nil
	}
	return writeDurably(d.Path, formatFile, want)
}

// CheckFormat fails if the folder's format file is invalid, or if a newer Perch
// wrote it. A missing or empty format file is not an error.
func CheckFormat(dir string) error {
	path := filepath.Join(dir, formatFile)
	content, err := textfile.Read(path, maxFormatFileSize)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && content == "") {
		return nil
	}
	if err != nil {
		return fmt.Errorf("--data: %w", err)
	}
	version, err := strconv.Atoi(strings.TrimSpace(content))
	if err != nil {
		return fmt.Errorf("%s does not hold a format number; "+
			"if this is a Perch data folder, delete that file, and Perch will write it again", path)
	}
	if version > formatVersion {
		return fmt.Errorf("the data folder %s has format %d, from a newer Perch; this version supports format %d",
			dir, version, formatVersion)
	}
	return nil
}

// File returns the path of a file in the folder.
func (d *Dir) File(name string) string { return filepath.Join(d.Path, name) }

// Close releases the lock.
func (d *Dir) Close() error { return d.lock.Unlock() }

// SecretFile returns the path of the file that holds the webhook secrets when
// Perch has neither a config nor PERCH_SECRET.
func SecretFile(dir string) string { return filepath.Join(dir, Secret) }

// EnsureSecret generates a secret for development and writes it to the secret
// file. It does nothing if that file exists, and fails if it has been lost.
func (d *Dir) EnsureSecret() error {
	if damage := d.Check(Secret); damage != nil {
		return damage
	}
	path := SecretFile(d.Path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return writeDurably(d.Path, Secret, scheme.NewSecret()+"\n")
}
