package workflows

import (
	"fmt"
	"regexp"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/text"
)

// particulars are what differs between two failures of one kind: quoted text,
// ids, addresses and numbers.
var particulars = regexp.MustCompile(`"[^"]*"|'[^']*'|[^\s:,()]*[0-9@][^\s:,()]*(:[0-9]+)*`)

// causeOf words a failure so that events which failed alike can be grouped by it.
func causeOf(handler, step string, failure *plan.Failure) string {
	cause := particulars.ReplaceAllString(failure.Message, "…")
	if failure.Status != 0 {
		cause = fmt.Sprint("answered ", failure.Status)
	}
	return strings.TrimSuffix(handler+"/"+step, "/") + ": " + text.Clean(strings.NewReplacer(`\`, "/", `"`, "'", ";", ",").Replace(cause), 110)
}

func (h *handler) cause(step string, failure *plan.Failure) string {
	if h.run.discreet {
		failure = &plan.Failure{Message: "error", Status: failure.Status}
	}
	return causeOf(h.Name, step, failure)
}

// trouble is the value of [plan.AttrTrouble]: the causes of the handlers that have
// failed or, if none has, of those that are retrying. It is empty if all is well.
func (r *run) trouble() string {
	var failed, retrying []string
	if r.delay != "" {
		retrying = append(retrying, r.delay)
	}
	for _, h := range r.handlers {
		if h.state == plan.Failed {
			failed = append(failed, h.cause(h.failure.Step, h.failure))
		} else if h.retrying != "" {
			retrying = append(retrying, h.retrying)
		}
	}
	switch {
	case len(failed) > 0:
		return text.Key("failed " + strings.Join(failed, "; "))
	case len(retrying) > 0:
		return text.Key("retrying " + strings.Join(retrying, "; "))
	}
	return ""
}

// showDelay keeps an event that cannot even be planned from being stuck unseen.
func (r *run) showDelay(ctx workflow.Context, cause string) {
	r.delay = cause
	r.publishFailures(ctx)
}
