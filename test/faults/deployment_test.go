//go:build linux

package faults

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/url"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
	"github.com/perch/perch/scheme"
)

// deployment is a set of Perch nodes between a sender and an app, with the faults that can be injected into it.
type deployment struct {
	t      *testing.T
	random *rand.Rand
	sender *sender
	app    *app
	// appURL is the URL by which the nodes reach the app. It leads through a proxy.
	appURL string
	nodes  []*rig.Perch
	faults []fault
	// destinations holds the names that the config has for the app. Its steps use the last.
	destinations []string
	// template is configTemplate, unless a test has its own.
	template string
	// isBulk says whether the source has bulk.
	isBulk bool
	// fillerCount is the number of events that have been sent only to cause a backlog.
	fillerCount int
	// program is the perch that nodes start with. It is empty for this tree's.
	program  string
	erasures erasures
}

// fault is one thing that can go wrong.
type fault struct {
	name string
	// inject starts the fault, and returns a function that ends it.
	inject func() (undo func())
}

// newDeployment returns a deployment that has a sender and an app, but no nodes yet.
func newDeployment(t *testing.T) *deployment {
	testenv.Slow(t)
	d := &deployment{
		t:      t,
		random: rand.New(rand.NewPCG(*seed, 0)),
		sender: newSender(t),
		app:    newApp(t),

		destinations: []string{"app"},
		template:     configTemplate,
	}
	d.appURL = "http://" + d.addProxy("the app", strings.TrimPrefix(d.app.URL, "http://"))
	d.addFault("flapping app", func() func() {
		d.app.failing.Store(true)
		return func() { d.app.failing.Store(false) }
	})
	d.addFault("config reload", d.editConfig)
	d.addFault("secret rotation", d.rotateSecret)
	d.addFault(renameFault, d.renameDestination)
	d.addFault("bulk switched on or off", d.switchBulk)
	d.addFault(backlogFault, d.causeBacklog)
	return d
}

func (d *deployment) addFault(name string, inject func() (undo func())) {
	d.faults = append(d.faults, fault{name: name, inject: inject})
}

// addProxy puts a proxy in front of the server at address, and adds the proxy's network faults. It returns the
// proxy's address.
func (d *deployment) addProxy(name, address string) string {
	p := newProxy(d.t, address)
	addMode := func(faultName string, mode proxyMode) {
		d.addFault(faultName, func() func() {
			p.setMode(mode)
			return func() { p.setMode(passThrough) }
		})
	}
	addMode("cut connections to "+name, cutConnections)
	addMode("slow connections to "+name, delayWrites)
	addMode("lost replies from "+name, dropReplies)
	return p.address
}

// addKillFault adds a fault that kills the process and later starts it again.
func (d *deployment) addKillFault(name string, p *testenv.Process) {
	d.addFault("kill -9 of "+name, func() func() {
		p.Kill()
		return p.Start
	})
}

// startNode starts a Perch with the suite's config, and adds a fault that kills it.
func (d *deployment) startNode(name string, p *rig.Perch) {
	p.Program = cmp.Or(d.program, p.Program)
	p.Env = append(p.Env, "APP_URL="+d.appURL)
	p.Write("secret", rig.Secret)
	p.Write("perch.yaml", d.config(0))
	p.Start()
	d.nodes = append(d.nodes, p)
	d.addKillFault(name, p.Process)
}

// startReceiver starts a node that the sender posts to, through a proxy. Its data is on a disk that a fault fills.
func (d *deployment) startReceiver(name string, p *rig.Perch) {
	const baseMegabytes, eventsPerMegabyte = 256, 25
	disk := testenv.NewDisk(d.t, baseMegabytes+*eventCount/eventsPerMegabyte)
	data := filepath.Join(disk.Path, "data")
	p.Env = append(p.Env, "PERCH_DATA="+data)
	d.startNode(name, p)
	d.addFault("full disk of "+name, disk.Fill)
	d.addFileFaults(name, p, data)
	address := d.addProxy(name, strings.TrimPrefix(p.URL, "http://"))
	d.sender.receivers = append(d.sender.receivers, address)
}

// startEmbedded starts one Perch with its embedded Temporal.
func (d *deployment) startEmbedded() {
	p := rig.New(d.t)
	d.startReceiver("Perch", p)
	d.addFault("kill -9 of Perch, twice in a row", func() func() {
		p.Kill()
		p.Start()
		p.Kill()
		return p.Start
	})
	d.addFault("restart of Perch", func() func() {
		terminate(p)
		return p.Start
	})
}

// startCluster starts the topology of docker-compose.yml, with two receivers, two workers and encryption on.
func (d *deployment) startCluster() {
	c := testenv.NewCluster(d.t)
	store, _ := url.Parse(c.Postgres.URL)
	store.Host = d.addProxy("the store", store.Host)
	temporal := d.addProxy("Temporal", c.Address)
	env := []string{
		"PERCH_TEMPORAL=" + temporal,
		"PERCH_STORE=" + store.String(),
		"PERCH_ENCRYPTION_KEY=" + strings.Repeat("A", 43) + "=",
	}
	for i := range 2 {
		receiver := rig.Node(d.t, c, "receiver")
		receiver.Env = append(receiver.Env, env...)
		d.startReceiver(fmt.Sprint("receiver ", i+1), receiver)

		worker := rig.Node(d.t, c, "worker")
		worker.Env = append(worker.Env, env...)
		d.startNode(fmt.Sprint("worker ", i+1), worker)
	}
	d.addKillFault("Temporal", c.Process)
	d.addFault("restart of Temporal", func() func() {
		c.Stop()
		return c.Start
	})
	d.addFault("crash of PostgreSQL", func() func() {
		// On SIGQUIT, PostgreSQL exits without a checkpoint, and must recover from its write-ahead log.
		c.Postgres.Signal(syscall.SIGQUIT)
		c.Postgres.Wait()
		return c.Postgres.Start
	})
	d.addFault("restart of PostgreSQL", func() func() {
		c.Postgres.Stop()
		return c.Postgres.Start
	})
}

// config returns the config of every node. Another edition gives another config.
func (d *deployment) config(edition int32) string {
	var destinations []string
	for _, name := range d.destinations {
		destinations = append(destinations,
			fmt.Sprintf(`%s: {http: {url: env:APP_URL, headers: {Edition: "%d"}}}`, name, edition))
	}
	source := "scheme: bird,"
	if d.isBulk {
		source += " bulk: true,"
	}
	return strings.NewReplacer(
		"DESTINATIONS", strings.Join(destinations, ", "),
		"scheme: bird,", source,
		"TARGET", d.destinations[len(d.destinations)-1],
	).Replace(d.template)
}

// editConfig gives every node a broken config. Undoing it gives them a valid config that differs from the last.
func (d *deployment) editConfig() (undo func()) {
	d.writeAndReload("perch.yaml", "handlers: [")
	return func() { d.writeAndReload("perch.yaml", d.config(d.random.Int32())) }
}

// rotateSecret gives every node a new secret beside the old one, and switches the sender to the new one.
// Undoing it removes the old secret.
func (d *deployment) rotateSecret() (undo func()) {
	newSecret := scheme.NewSecret()
	d.writeAndReload("secret", newSecret+"\n"+*d.sender.secret.Load())
	d.sender.secret.Store(&newSecret)
	return func() { d.writeAndReload("secret", newSecret) }
}

// writeAndReload saves a file in every node's folder, and sends the node SIGHUP.
func (d *deployment) writeAndReload(name, content string) {
	for _, p := range d.nodes {
		p.Write(name, content)
		p.Signal(syscall.SIGHUP)
	}
}
