package ops

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/internal/cluster/visibility"
	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/text"
	"github.com/perch/perch/internal/text/suggest"
	"github.com/perch/perch/internal/text/timetext"
)

// These conditions, in Temporal's query language, select open workflows by their failure summary.
const (
	hasFailure = "ExecutionStatus = 'Running' AND PerchTrouble IS NOT NULL"
	isFailed   = hasFailure + " AND PerchTrouble STARTS_WITH 'failed'"
	isRetrying = hasFailure + " AND PerchTrouble STARTS_WITH 'retrying'"
)

// maxClockSkew is how far Temporal's clock may be behind the clock of the process that received an event.
const maxClockSkew = 5 * time.Minute

// stateConditions maps each state to the condition that selects it, and so is
// the inverse of stateOf. Each condition tests Temporal's own status first,
// because a workflow that is terminated or times out cannot update its search attributes.
var stateConditions = map[string]string{
	string(plan.Running):  "ExecutionStatus = 'Running' AND PerchState = 'running'",
	string(plan.Retrying): isRetrying, // These events also count as running.
	string(plan.Done):     "ExecutionStatus = 'Completed'",
	string(plan.Canceled): "ExecutionStatus IN ('Canceled', 'Terminated') AND " +
		"(ExecutionStatus = 'Canceled' OR PerchState = 'canceled')",
	string(plan.Failed): "ExecutionStatus IN ('Running', 'Failed', 'TimedOut', 'Terminated') AND " +
		"(ExecutionStatus != 'Running' OR PerchState = 'failed') AND PerchState != 'canceled'",
}

// Filter selects events. An event must match every field that is not empty.
type Filter struct {
	// State is one state, or several separated by commas.
	State string
	// Type is an event type, or a prefix followed by *.
	Type string
	// Source is the name of the source that received the event.
	Source string
	// Handler is the name of a handler that was chosen for the event.
	Handler string
	// Resource is the key of a resource. Events about the resource's parts match too.
	Resource string
	// Cause is the cause of a [Group].
	Cause string
	// StartedSince is the earliest time at which the workflow started. It has the same forms as Since.
	StartedSince string
	// Since and Until are the earliest and latest time at which the event was
	// received. Each is an RFC 3339 time, a date with or without a time of day, or a duration
	// before now. Until includes the whole day or minute that it names.
	Since, Until string
	// Zone is the name of the time zone of those dates. The default is UTC.
	Zone string
	// ReplayOf is the id of an event. It selects that event's replays.
	ReplayOf string
	// Where is a CEL condition on the event.
	Where string
}

// Fields returns a pointer to each field of f, by its name in the operator API.
func (f *Filter) Fields() map[string]*string {
	return map[string]*string{
		"state":         &f.State,
		"type":          &f.Type,
		"source":        &f.Source,
		"handler":       &f.Handler,
		"resource":      &f.Resource,
		"cause":         &f.Cause,
		"since":         &f.Since,
		"until":         &f.Until,
		"started_since": &f.StartedSince,
		"zone":          &f.Zone,
		"replay_of":     &f.ReplayOf,
		"where":         &f.Where,
	}
}

// Validate returns an error if a field is malformed. It needs no server.
func (f *Filter) Validate() error {
	if f.Where != "" {
		if _, err := expr.NewFilter(f.Where); err != nil {
			return fmt.Errorf("the condition is not valid: %w", err)
		}
	}
	_, err := f.conditions(time.Now(), strandedRuns{})
	return err
}

// needsStranded reports whether the filter selects stranded events by something that only a scan can tell.
func (f *Filter) needsStranded() bool {
	return f.Cause != "" || strings.Contains(f.State, string(plan.Retrying))
}

// orStranded widens a condition to the stranded runs that meet another. It names the newest [MaxPage] of them.
func orStranded(condition string, stranded strandedRuns, meets func(strandedRun) bool) string {
	runIDs, _ := truncate(stranded.runIDs(meets), MaxPage)
	if len(runIDs) == 0 {
		return condition
	}
	return "(" + condition + " OR " + visibility.OneOf("RunId", runIDs) + ")"
}

// conditions translates the filter into Temporal's query language. An event must meet all of them.
func (f *Filter) conditions(now time.Time, stranded strandedRuns) ([]string, error) {
	var conditions []string
	if f.State != "" {
		condition, err := anyStateCondition(f.State, stranded)
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, condition)
	}

	typeName, isPrefix := strings.CutSuffix(f.Type, "*")
	switch {
	case strings.Contains(typeName, "*"):
		return nil, fmt.Errorf("the type %q may have a * only at its end", f.Type)
	case typeName == "":
		// Every type matches.
	case isPrefix:
		conditions = append(conditions, "PerchType STARTS_WITH "+visibility.Quote(typeName))
	default:
		conditions = append(conditions, "PerchType = "+visibility.Quote(typeName))
	}

	if f.Source != "" {
		conditions = append(conditions, "PerchSource = "+visibility.Quote(f.Source))
	}
	if f.Handler != "" {
		conditions = append(conditions, "PerchHandlers = "+visibility.Quote(f.Handler))
	}
	if f.Resource != "" {
		conditions = append(conditions, visibility.AboutResource(text.Key(f.Resource)))
	}
	if f.ReplayOf != "" {
		// The prefix implies the range, which an index can serve. A replay's id ends in 12 hex digits.
		prefix := plan.ReplayIDPrefix(f.ReplayOf)
		conditions = append(conditions,
			"WorkflowId STARTS_WITH "+visibility.Quote(prefix),
			"WorkflowId BETWEEN "+visibility.Quote(prefix+"000000000000")+" AND "+visibility.Quote(prefix+"ffffffffffff"))
	}
	if f.Cause != "" {
		failed := visibility.Quote("failed " + f.Cause)
		retrying := visibility.Quote("retrying " + f.Cause)
		reportsCause := fmt.Sprintf("%s AND PerchTrouble IN (%s, %s)", hasFailure, failed, retrying)
		hasCause := func(run strandedRun) bool { return run.Cause == f.Cause }
		conditions = append(conditions, orStranded(reportsCause, stranded, hasCause))
	}

	timeConditions, err := f.timeConditions(now)
	if err != nil {
		return nil, err
	}
	return append(conditions, timeConditions...), nil
}

// anyStateCondition returns the condition that an event is in one of the comma-separated states.
func anyStateCondition(states string, stranded strandedRuns) (string, error) {
	var alternatives []string
	for state := range strings.SplitSeq(states, ",") {
		condition, known := stateConditions[strings.TrimSpace(state)]
		if !known {
			hint := suggest.Hint(state, slices.Collect(maps.Keys(stateConditions)))
			return "", fmt.Errorf("%q is not a state%s", state, hint)
		}
		if condition == isRetrying {
			condition = orStranded(condition, stranded, func(run strandedRun) bool { return run.state == plan.Retrying })
		}
		alternatives = append(alternatives, condition)
	}
	return "(" + strings.Join(alternatives, " OR ") + ")", nil
}

// timeConditions translates Since, Until and StartedSince.
func (f *Filter) timeConditions(now time.Time) ([]string, error) {
	bounds := []struct {
		comparison string
		value      string
		offset     time.Duration
		isEnd      bool
	}{
		{comparison: "PerchReceivedAt >= ", value: f.Since},
		// The bound above implies this one. It makes the query faster, because StartTime is indexed.
		{comparison: "StartTime >= ", value: f.Since, offset: -maxClockSkew},
		{comparison: "PerchReceivedAt <= ", value: f.Until, isEnd: true},
		{comparison: "StartTime >= ", value: f.StartedSince},
	}
	var conditions []string
	for _, bound := range bounds {
		if bound.value == "" {
			continue
		}
		at, last, err := f.parsePeriod(bound.value, now)
		if err != nil {
			return nil, err
		}
		if bound.isEnd {
			at = last
		}
		conditions = append(conditions, bound.comparison+quoteTime(at.Add(bound.offset)))
	}
	return conditions, nil
}

func (f *Filter) parsePeriod(value string, now time.Time) (first, last time.Time, err error) {
	zone, err := time.LoadLocation(f.Zone)
	if err != nil {
		return first, last, fmt.Errorf("%q is not the name of a time zone", f.Zone)
	}
	return timetext.ParsePeriod(value, now, zone)
}
