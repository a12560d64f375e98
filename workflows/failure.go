package workflows

import (
	"errors"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/text"
)

const maxMessageBytes = 1000

// failureOf unwraps an error from Temporal, and says what went wrong.
func failureOf(err error) *plan.Failure {
	if own, ok := errors.AsType[*plan.Failure](err); ok {
		return own
	}
	failure := &plan.Failure{Message: err.Error()}
	applicationErr, isApplicationErr := errors.AsType[*temporal.ApplicationError](err)
	timeout, isTimeout := errors.AsType[*temporal.TimeoutError](err)
	_, isFromChild := errors.AsType[*temporal.ChildWorkflowExecutionError](err)
	switch {
	case isApplicationErr:
		// Perch's own activities send the whole failure as the error's details.
		if applicationErr.Type() != plan.FailureType || applicationErr.Details(failure) != nil {
			failure.Message = applicationErr.Message()
		}
	case isTimeout && isFromChild:
		failure.Message = "the workflow timed out"
	case isTimeout && timeout.TimeoutType() == enumspb.TIMEOUT_TYPE_HEARTBEAT:
		failure.Message = "the worker stopped during the last attempt"
	case isTimeout:
		failure.Message = "no attempt finished in time: the destination is down, its queue is too long, " +
			"or no worker has the destination in its config"
	}
	if isTimeout {
		// Any details came from an earlier attempt, and a later one may have taken effect.
		failure.Effect = ""
	}
	failure.Message = text.Clean(failure.Message, maxMessageBytes)
	return failure
}
