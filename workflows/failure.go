package workflows

import (
	"errors"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/text"
)

const maxMessage = 1000

// failureOf finds, under Temporal's wrapping, what went wrong.
func failureOf(err error) *plan.Failure {
	if own, ok := errors.AsType[*plan.Failure](err); ok {
		return own
	}
	failure := &plan.Failure{Message: err.Error()}
	timeout, timedOut := errors.AsType[*temporal.TimeoutError](err)
	cause, explained := errors.AsType[*temporal.ApplicationError](err)
	_, ofChild := errors.AsType[*temporal.ChildWorkflowExecutionError](err)
	switch {
	case explained && cause.Type() == plan.FailureType && cause.Details(failure) == nil:
	case explained:
		failure.Message = cause.Message()
	case timedOut && ofChild:
		failure.Message = "the workflow timed out"
	case timedOut && timeout.TimeoutType() == enumspb.TIMEOUT_TYPE_HEARTBEAT:
		failure.Message = "the worker stopped during the last attempt"
	case timedOut:
		failure.Message = "no attempt finished in time: the destination's queue is too long, or no worker has the destination in its config"
	}
	if timedOut {
		// The cause, if any, is an earlier attempt's. A later one may have run.
		failure.Effect = ""
	}
	failure.Message = text.Clean(failure.Message, maxMessage)
	return failure
}
