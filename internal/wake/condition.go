package wake

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/store"
)

// Waking a workflow costs far more than evaluating a condition. So a wait stores its
// condition, and whatever records an event wakes only the waits that the event ends.

const (
	// maxConditionBytes limits a stored condition. A wait with a larger one is woken by every event of its types.
	maxConditionBytes = 256 << 10
	// maxCachedConditions and maxCachedBytes limit the decoded conditions in memory, by their encoded size.
	maxCachedConditions = 10_000
	maxCachedBytes      = 16 << 20
)

// Condition is a wait's `if`, with all that it can read except `awaited`.
type Condition struct {
	If    string      `json:"if"`
	Event event.Event `json:"event"`
	Body  []byte      `json:"body,omitempty"`
	Scope plan.Scope  `json:"scope"`
	Reads []string    `json:"reads,omitempty"`
}

// ConditionOf returns the condition of a task's wait, or nil if it has none that can be stored.
// That of a group is never stored, because it may read any of the members, and would outlast their erasure.
func ConditionOf(task plan.Task) []byte {
	if task.Scope.Members != nil {
		return nil
	}
	return Condition{If: task.Step.Wait.If, Event: task.Event, Scope: task.Scope, Reads: task.Step.Reads}.Encode()
}

// Encode returns nil if there is no condition, or if it is too large to store.
func (stored Condition) Encode() []byte {
	if stored.If == "" {
		return nil
	}
	// An expression cannot read a variable without naming it.
	if strings.Contains(stored.If, "event") {
		stored.Body = stored.Event.Body
	}
	if len(stored.Body) > maxConditionBytes {
		return nil
	}
	encoded, err := json.Marshal(stored)
	if err != nil || len(encoded) > maxConditionBytes {
		return nil
	}
	return encoded
}

// condition is a [Condition] that is ready to be evaluated.
type condition struct {
	source string
	size   int64
	mu     sync.Mutex
	scope  *expr.Scope
}

// rejects reports whether the condition is false for an event. An error is left for the wait to find and report.
func (c *condition) rejects(awaited *expr.Awaited) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	met, err := c.scope.BoolFor(c.source, awaited)
	return err == nil && !met
}

// conditionCache keeps decoded conditions, by [store.Wait.ConditionID].
type conditionCache struct {
	conditions  *lru.Cache[string, *condition]
	cachedBytes atomic.Int64
}

func newConditionCache() *conditionCache {
	cache := &conditionCache{}
	onEvict := func(_ string, c *condition) { cache.cachedBytes.Add(-c.size) }
	cache.conditions, _ = lru.NewWithEvict(maxCachedConditions, onEvict) // The size is valid.
	return cache
}

// load returns a wait's condition, or nil if it has none that can be read.
func (cache *conditionCache) load(ctx context.Context, db *store.Store, wait store.Wait) *condition {
	if wait.ConditionID == "" {
		return nil
	}
	if c, ok := cache.conditions.Get(wait.ConditionID); ok {
		return c
	}
	var stored Condition
	encoded, err := db.Condition(ctx, wait)
	if err != nil || json.Unmarshal(encoded, &stored) != nil {
		return nil
	}
	stored.Event.Body = stored.Body
	c := &condition{source: stored.If, size: int64(len(encoded)), scope: expr.NewScope(stored.Event, stored.Scope, stored.Reads)}
	if cached, _ := cache.conditions.ContainsOrAdd(wait.ConditionID, c); !cached {
		cache.cachedBytes.Add(c.size)
	}
	for cache.cachedBytes.Load() > maxCachedBytes && cache.conditions.Len() > 0 {
		cache.conditions.RemoveOldest()
	}
	return c
}
