package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

func TestAFullDiskIsNeverAcknowledged(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=64m"); err != nil {
		testenv.Missing(t, "the right to mount a small disk")
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	p, app := forwarding(t, nil, "--data", filepath.Join(disk, "data"))
	p.Send("before", `{"type":"t"}`)
	p.Await("before", plan.Done)

	filler := filepath.Join(disk, "filler")
	if err := os.WriteFile(filler, make([]byte, 64<<20), 0o600); err == nil {
		t.Fatal("the disk did not fill")
	}
	// Files may have room left inside them, so some events can still be stored.
	var stored, refused []rig.Delivery
	for i := 0; len(refused) < 2; i++ {
		d := rig.Delivery{ID: fmt.Sprint("msg_", i), Body: envelope("t", `"`+strings.Repeat("x", 100<<10)+`"`)}
		switch status := p.Post(d); status {
		case 204:
			stored = append(stored, d)
		case 503:
			refused = append(refused, d)
		default:
			t.Fatalf("%s was answered with %d", d.ID, status)
		}
	}
	p.AwaitLog("reason=not_stored", 1)

	// What was acknowledged must be on disk, not only in memory.
	p.Kill()
	if err := os.Remove(filler); err != nil {
		t.Fatal(err)
	}
	p.Start()
	p.Stream(t.Context(), 1, refused)
	p.AwaitCount(plan.Done, 1+len(stored)+len(refused))
	reachedUnderOneKey(t, app, append(stored, refused...))
}
