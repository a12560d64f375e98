package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// Disk is a small file system of one test's own.
type Disk struct {
	Path string
	t    testing.TB
}

// NewDisk mounts one, in memory.
func NewDisk(t testing.TB, megabytes int) Disk {
	t.Helper()
	d := Disk{t.TempDir(), t}
	if err := syscall.Mount("tmpfs", d.Path, "tmpfs", 0, fmt.Sprintf("size=%dm", megabytes)); err != nil {
		Missing(t, "the right to mount a small disk")
	}
	t.Cleanup(func() { _ = syscall.Unmount(d.Path, syscall.MNT_DETACH) })
	return d
}

// Fill takes all the room that is left, until free is called.
func (d Disk) Fill() (free func()) {
	d.t.Helper()
	filler, err := os.Create(filepath.Join(d.Path, "filler"))
	if err != nil {
		d.t.Fatal(err)
	}
	defer filler.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(block)
	}
	return func() {
		if err := os.Remove(filler.Name()); err != nil {
			d.t.Fatal(err)
		}
	}
}
