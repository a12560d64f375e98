package datadir

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/perch/perch/internal/disk/sqlite"
	"github.com/perch/perch/internal/idle"
	"github.com/perch/perch/internal/problem"
)

const (
	// presenceInterval is how often the watcher looks whether each file is still there.
	presenceInterval = time.Second
	// firstCheckDelay keeps the first check of the pages from slowing the start down.
	firstCheckDelay = 3 * time.Second
	// tableRestFactor makes a check of the pages work for a fifth of its time.
	tableRestFactor = 4
	// After a check, the next is due in checkRestFactor times as long as it took, within these limits.
	checkRestFactor  = 100
	minCheckInterval = time.Minute
	maxCheckInterval = 24 * time.Hour
)

// Watcher notices damage to the files that a process uses, and reports it as problems.
// It learns of damage from every query, from a look at the folder each second, and from
// a check of all pages in the background.
//
// The methods that ask about the files may be called on a nil *Watcher, which has none.
type Watcher struct {
	dir      *Dir
	names    []string
	problems *problem.List
	// unwatch ends the reports from queries.
	unwatch []func()

	// Begin sets these. opened holds the identity of each database and log, by name.
	checkers map[string]*sqlite.Checker
	opened   map[string]os.FileInfo

	// looking keeps two looks at the folder from overlapping. It guards salvages.
	looking sync.Mutex
	// salvages holds the reports that are listed as problems.
	salvages map[string]string

	mu sync.Mutex
	// findings has an entry for each of names.
	findings map[string]*findings
}

// Watch starts to report the damage that any query meets in the named files. Call it once they have
// passed [Dir.Check], and before they are opened.
func (d *Dir) Watch(names []string, problems *problem.List) (*Watcher, error) {
	// With the list on disk, a file that this start leaves half made is not taken for a lost one.
	if err := writeList(d.Path, contentsFile, d.contents); err != nil {
		return nil, err
	}
	// If this start fails, it closes the databases, and their logs are rightly gone.
	if err := d.remove(logsFile); err != nil {
		return nil, err
	}
	w := &Watcher{dir: d, names: names, problems: problems, findings: map[string]*findings{}}
	for _, name := range names {
		w.findings[name] = &findings{}
		w.update(name, func(f *findings) { f.earlier = d.EarlierDamage(name) })
		stop := sqlite.OnDamage(d.File(name), func(err error) { w.setCorrupt(name, err) })
		w.unwatch = append(w.unwatch, stop)
	}
	return w, nil
}

// Close ends the reports that [Dir.Watch] started.
func (w *Watcher) Close() {
	for _, stop := range w.unwatch {
		stop()
	}
}

// Watches reports whether the file is one of those that the process uses.
func (w *Watcher) Watches(name string) bool { return w != nil && slices.Contains(w.names, name) }

// Begin records that the files have been created and are in use. Call [Watcher.End] before they are closed.
func (w *Watcher) Begin(ctx context.Context) error {
	w.checkers = map[string]*sqlite.Checker{}
	w.opened = map[string]os.FileInfo{}
	for _, name := range without(w.names, Secret) {
		// The first read opens the connection, which keeps the log in place from then on.
		w.checkers[name] = sqlite.OpenChecker(w.dir.File(name))
		if _, err := w.checkers[name].HasTables(ctx); err != nil {
			return sqlite.ReportIfDamage(w.dir.File(name), err)
		}
		for _, file := range []string{name, name + sqlite.LogSuffix} {
			info, err := os.Stat(w.dir.File(file))
			if err != nil {
				return err
			}
			w.opened[file] = info
		}
	}
	w.dir.contents = append(w.dir.contents, w.names...)
	if err := writeList(w.dir.Path, contentsFile, w.dir.contents); err != nil {
		return err
	}
	w.lookAtFolder()
	return nil
}

// End records that the files are about to be closed in good order.
func (w *Watcher) End() error {
	errs := []error{w.dir.remove(logsFile)}
	for _, checker := range w.checkers {
		errs = append(errs, checker.Close())
	}
	return errors.Join(errs...)
}

// Run checks the files until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	var checking sync.WaitGroup
	defer checking.Wait()
	checking.Go(func() { w.keepCheckingPages(ctx) })
	for idle.For(ctx, presenceInterval) {
		w.lookAtFolder()
	}
}

func (w *Watcher) keepCheckingPages(ctx context.Context) {
	for wait := firstCheckDelay; idle.For(ctx, wait); {
		began := time.Now()
		w.checkPages(ctx)
		wait = min(max(checkRestFactor*time.Since(began), minCheckInterval), maxCheckInterval)
	}
}

// checkPages reads every page of every database.
func (w *Watcher) checkPages(ctx context.Context) {
	for _, name := range databases {
		if !w.Watches(name) {
			continue
		}
		// Any other error, such as a lock, is not the file's fault. The next check tries again.
		switch err := w.checkers[name].CheckPages(ctx, tableRestFactor); {
		case sqlite.IsDamage(err):
			w.setCorrupt(name, err)
		case err == nil:
			w.forgetEarlierDamage(name)
		}
	}
}

// CheckNow looks at the folder, and returns [Watcher.Damage]. It reads no pages.
func (w *Watcher) CheckNow() *DamageError {
	if w != nil {
		w.lookAtFolder()
	}
	return w.Damage()
}

// lookAtFolder reports the files that are gone, and writes again those that Perch can write again.
func (w *Watcher) lookAtFolder() {
	w.looking.Lock()
	defer w.looking.Unlock()
	w.dir.renewLock()
	// These fail while the disk is full, and are tried again at the next look.
	_ = w.dir.writeFormat()
	_ = writeList(w.dir.Path, contentsFile, w.dir.contents)
	_ = w.dir.recordLogs(w.names)

	for _, name := range w.names {
		w.setGone(name, cmp.Or(w.checkStillThere(name), w.checkStillThere(name+sqlite.LogSuffix)))
	}
	w.reportSalvages()
}

// checkStillThere returns nil unless a file is missing or empty, or is not the one that was opened.
func (w *Watcher) checkStillThere(file string) *DamageError {
	opened := w.opened[file]
	if opened == nil && file != Secret {
		return nil
	}
	damage := checkPresent(w.dir.Path, file)
	// A log is empty after some checkpoints.
	if damage != nil && damage.State == isEmpty && !w.Watches(file) {
		damage = nil
	}
	if now, err := os.Stat(w.dir.File(file)); err == nil && opened != nil && !os.SameFile(now, opened) {
		damage = &DamageError{Dir: w.dir.Path, File: file, State: isReplaced}
	}
	if damage != nil {
		damage.inUse = true
	}
	return damage
}
