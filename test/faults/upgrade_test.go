//go:build linux

package faults

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/perch/perch/internal/testenv/rig"
)

var upgrade = flag.Bool("upgrade", false, "run the tests that upgrade from the last release under load")

// upgradeRate is how many requests the sender makes each second.
const upgradeRate = 25

// newReleasedDeployment returns a deployment whose nodes will start as the last release.
func newReleasedDeployment(t *testing.T) *deployment {
	if !*upgrade {
		t.Skip("this is a long run, which -upgrade asks for")
	}
	d := newDeployment(t)
	d.program = rig.BuildRelease(t, rig.Release)
	return d
}

// sendSteadily sends at the upgrade's rate, and returns how long that will take.
func (d *deployment) sendSteadily(deliveries []delivery) time.Duration {
	span := time.Duration(len(deliveries)) * time.Second / upgradeRate
	d.sender.send(deliveries, span)
	return span
}

// The cluster has a receiver, a worker, a receiver and a worker, which are replaced in that order.
// So for much of the run, each version's receivers feed each version's workers.
func TestUpgradeOneNodeAtATime(t *testing.T) {
	d := newReleasedDeployment(t)
	d.startCluster()
	s := newScenario(d.random, *eventCount, true)
	stage := d.sendSteadily(s.deliveries) / time.Duration(len(d.nodes)+1)
	for i, p := range d.nodes {
		time.Sleep(stage - time.Second)
		// Some steps are then being retried when their node goes.
		d.app.failing.Store(true)
		time.Sleep(time.Second)
		d.app.failing.Store(false)

		t.Logf("replacing node %d, with %d handled", i+1, d.app.handledCount())
		terminate(p)
		p.Program = rig.Build(t, "cmd/perch")
		p.Start()
	}
	d.verify(s).report(t)
}

// The app is cut off from just before the backup, so that any step which it sees twice was repeated by mistake.
func TestUpgradeByRestoringABackup(t *testing.T) {
	d := newReleasedDeployment(t)
	d.startEmbedded()
	p := d.nodes[0]
	s := newScenario(d.random, *eventCount, true)
	handled, unfinished, late := splitInThree(s.deliveries)
	d.sendSteadily(handled)
	d.sender.pending.Wait()
	// Perch is never idle here, because some handlers wait for events of the next third.
	d.await(func() error {
		d.app.mu.Lock()
		defer d.app.mu.Unlock()
		for _, sent := range handled {
			if sent.forgery == genuine && !d.app.handled[sent.id] {
				return fmt.Errorf("%s is not yet handled", sent.id)
			}
		}
		return nil
	})

	cutApp := slices.IndexFunc(d.faults, func(f fault) bool { return f.name == "cut connections to the app" })
	reconnect := d.faults[cutApp].inject()
	d.sender.send(unfinished, time.Second)
	d.sender.pending.Wait()
	d.sender.send(late, 5*time.Second)
	backup := filepath.Join(t.TempDir(), "perch.tar.gz")
	p.Run("backup", backup)
	d.sender.pending.Wait()
	t.Logf("the release made its backup with %d handled", d.app.handledCount())
	p.Kill()

	p.Program = rig.Build(t, "cmd/perch")
	p.Env = append(p.Env, "PERCH_DATA="+filepath.Join(t.TempDir(), "restored"))
	p.Run("restore", backup)
	reconnect()
	p.Start()
	// The sender resends what came once the backup had begun, as the docs say. The handled events are duplicates.
	d.sender.send(slices.Concat(late, handled), 10*time.Second)
	d.verify(s).report(t)
}

func splitInThree(deliveries []delivery) (first, second, third []delivery) {
	n := len(deliveries) / 3
	return deliveries[:n], deliveries[n : 2*n], deliveries[2*n:]
}
