package spool

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/event"
)

// The file has no index, so that a burst is cheap to write. The queue is its index in memory, and is built
// again at each start. It takes about 50 bytes for each event.
//
// A class is a source and a type, and has a lane for each tenant. Classes take turns, and so do the
// lanes of a class. Each exists only while it has events.

// A sender chooses the types and the tenants. Past these limits, further ones share a class or a lane.
const (
	maxClasses = 256
	maxLanes   = 4096
)

// Others stands for all the types or tenants that share a class or a lane.
const Others = "(others)"

// entry is what the queue knows about one row.
type entry struct {
	seq int64
	// receivedAt is in Unix nanoseconds.
	receivedAt int64
	// id and resource are hashes.
	id, resource uint32
	size         uint32
	// isTaken says that a batch has the row.
	isTaken bool
}

func newEntry(seq int64, workflowID string, ev event.Event, size int64) entry {
	e := entry{seq: seq, id: hash(workflowID), resource: resourceHash(ev.Resource), size: uint32(size)} //nolint:gosec // A body has at most 50 MiB.
	if !ev.ReceivedAt.IsZero() {
		e.receivedAt = ev.ReceivedAt.UnixNano()
	}
	return e
}

var hashSeed = maphash.MakeSeed()

func hash(s string) uint32 { return uint32(maphash.String(hashSeed, s)) } //nolint:gosec // The low bits are enough.

// resourceHash is the same for a resource and its parts.
func resourceHash(key string) uint32 {
	whole, _, _ := strings.Cut(key, "/")
	return hash(whole)
}

type classKey struct {
	// source is empty for the rows that cannot be read.
	source, eventType string
	broadcast         bool
	// needsWorkflow sets apart the events that the bulk drain has passed on.
	needsWorkflow bool
}

func classOf(ev event.Event) classKey {
	return classKey{source: ev.Source, eventType: ev.Type, broadcast: ev.Broadcast}
}

type class struct {
	classKey
	// lanes is in the order of their turns.
	lanes    []*lane
	byTenant map[string]*lane
	// resources counts the class's events by the hash of their resource.
	resources map[uint32]int32
}

type lane struct {
	class  *class
	tenant string
	// entries is in the order of acknowledgement.
	entries []entry
	bytes   int64
	drained meter
}

// find returns the place of a row in the lane.
func (l *lane) find(seq int64) (i int, found bool) {
	return slices.BinarySearchFunc(l.entries, seq, func(e entry, seq int64) int { return cmp.Compare(e.seq, seq) })
}

// oldest returns a time before which none of the lane's events was acknowledged.
func (l *lane) oldest() time.Time { return time.Unix(0, l.entries[0].receivedAt) }

// queue holds the rows that wait to be started. [Spool.mu] guards it.
type queue struct {
	// classes is in the order of their turns.
	classes []*class
	byKey   map[classKey]*class
	lanes   int
	depth   int64
	bytes   int64
}

// place returns the class and the tenant under which an event is queued.
func (q *queue) place(key classKey, tenant string) (classKey, string) {
	if q.byKey[key] == nil && len(q.classes) >= maxClasses {
		key.eventType = Others
	}
	if q.lanes >= maxLanes && q.lane(key, tenant) == nil {
		tenant = Others
	}
	return key, tenant
}

// lane returns nil if no event is queued in that place.
func (q *queue) lane(key classKey, tenant string) *lane {
	if c := q.byKey[key]; c != nil {
		return c.byTenant[tenant]
	}
	return nil
}

// bytesLike returns the size of the queued events of an event's class and tenant, with those that the bulk drain has passed on.
func (q *queue) bytesLike(ev event.Event) (total int64) {
	key := classOf(ev)
	for _, key.needsWorkflow = range []bool{false, true} {
		if l := q.lane(q.place(key, ev.Tenant)); l != nil {
			total += l.bytes
		}
	}
	return total
}

func (q *queue) add(key classKey, tenant string, e entry) {
	key, tenant = q.place(key, tenant)
	c := q.byKey[key]
	if c == nil {
		c = &class{classKey: key, byTenant: map[string]*lane{}, resources: map[uint32]int32{}}
		q.byKey[key] = c
		q.classes = append(q.classes, c)
	}
	l := c.byTenant[tenant]
	if l == nil {
		l = &lane{class: c, tenant: tenant, drained: newMeter(time.Now())}
		c.byTenant[tenant] = l
		c.lanes = append(c.lanes, l)
		q.lanes++
	}

	i, _ := l.find(e.seq)
	l.entries = slices.Insert(l.entries, i, e)
	c.resources[e.resource]++
	l.bytes += int64(e.size)
	q.bytes += int64(e.size)
	q.depth++
}

// remove takes a row out of a lane, if it is there. That is quick near the front of the lane.
func (q *queue) remove(l *lane, seq int64) (e entry, found bool) {
	i, found := l.find(seq)
	if !found {
		return e, false
	}
	e = l.entries[i]
	copy(l.entries[1:i+1], l.entries[:i])
	l.entries = l.entries[1:]
	l.bytes -= int64(e.size)
	q.bytes -= int64(e.size)
	q.depth--

	c := l.class
	if c.resources[e.resource]--; c.resources[e.resource] == 0 {
		delete(c.resources, e.resource)
	}
	if len(l.entries) == 0 {
		delete(c.byTenant, l.tenant)
		c.lanes = without(c.lanes, l)
		q.lanes--
	}
	if len(c.lanes) == 0 {
		delete(q.byKey, c.classKey)
		q.classes = without(q.classes, c)
	}
	return e, true
}

func without[T comparable](list []T, unwanted T) []T {
	return slices.DeleteFunc(list, func(item T) bool { return item == unwanted })
}

// allLanes returns the lanes of every class.
func (q *queue) allLanes() (lanes []*lane) {
	for _, c := range q.classes {
		lanes = append(lanes, c.lanes...)
	}
	return lanes
}

// claim is a row that a batch has taken. The row stays in its lane until it is removed or released.
type claim struct {
	lane *lane
	seq  int64
}

// selection says which rows a batch may take.
type selection struct {
	size  int
	wants func(classKey) bool
	// fromLarge is how many of them may come from lanes that are not small.
	fromLarge int
}

// smallLane is the most events that a lane may hold and still be drained at full speed during a burst.
const smallLane = 200

// take claims one row from each class in turn, and within a class from each lane in turn.
func (q *queue) take(wanted selection) (claims []claim) {
	var bytes int64
	// next holds the place in each lane before which every row is taken.
	next := map[*lane]int{}
	takeFrom := func(l *lane) bool {
		i := next[l]
		for i < len(l.entries) && l.entries[i].isTaken {
			i++
		}
		next[l] = i
		isLarge := len(l.entries) > smallLane
		if i == len(l.entries) || isLarge && wanted.fromLarge == 0 {
			return false
		}
		if isLarge {
			wanted.fromLarge--
		}
		l.entries[i].isTaken = true
		bytes += int64(l.entries[i].size)
		claims = append(claims, claim{lane: l, seq: l.entries[i].seq})
		return true
	}

	passedOver := map[*class]bool{}
	takeFromClass := func(c *class) bool {
		passedOver[c] = passedOver[c] || !wanted.wants(c.classKey) || !takeTurns(&c.lanes, takeFrom)
		return !passedOver[c]
	}
	for more := true; more && len(claims) < wanted.size && bytes < maxBatchBytes; {
		more = takeTurns(&q.classes, takeFromClass)
	}
	return claims
}

// takeTurns tries each item until one succeeds, and moves that one to the end of the line.
func takeTurns[T any](line *[]T, try func(T) bool) bool {
	i := slices.IndexFunc(*line, try)
	if i < 0 {
		return false
	}
	served := (*line)[i]
	*line = append(slices.Delete(*line, i, i+1), served)
	return true
}

// release lets another batch take those of the rows that are still queued.
func release(claims []claim) {
	for _, c := range claims {
		if i, found := c.lane.find(c.seq); found {
			c.lane.entries[i].isTaken = false
		}
	}
}
