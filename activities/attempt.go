package activities

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"net/http"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"

	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/destination/httpdest"
	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/step"
	"github.com/perch/perch/internal/step/deps"
)

// attempt is one try at a step that has a side effect. It implements [step.Services].
type attempt struct {
	activities *Activities
	task       plan.Task
	workflowID string
	// number counts the attempts at this step, from 1.
	number int
	// round is the [plan.Selection.Round] of a group.
	round     int
	startedAt time.Time
	// config stays the same for the whole attempt, even if Perch reloads meanwhile.
	config *config.Config
	deps   deps.Dependencies
	// reservedBytes is the attempt's share of the memory for large responses.
	reservedBytes int64
	recorder      *attemptRecorder
	// hasCalled says that a request or a statement was on its way to the step's destination.
	hasCalled atomic.Bool
}

// maxResponseMemory limits the large responses that attempts hold at once. It fits two files.
const maxResponseMemory = 2 * plan.MaxFileBytes

// attemptStep is the activity behind http, sql and go steps. It makes one attempt.
func (a *Activities) attemptStep(ctx context.Context, task plan.Task, body converter.RawValue) (plan.Result, error) {
	info := activity.GetInfo(ctx)
	limiter := a.inlineLimiter(task.Step.Destination())
	if info.IsLocalActivity || task.SkipsQueue {
		if !limiter.tryAcquire() {
			// The workflow schedules the attempt on the destination's task queue instead.
			return plan.Result{Pending: true}, nil
		}
		defer limiter.release()
	}
	a.bypassBreaker(task.Step)
	beating := ctx
	if task.CancelOn != nil {
		beating = context.WithoutCancel(ctx) // The attempt may outlast a cancel.
	}
	stopHeartbeat := startHeartbeat(beating)
	defer stopHeartbeat()

	selection, _ := plan.SelectionOf(body)
	at := &attempt{
		round:      selection.Round,
		activities: a,
		task:       task,
		workflowID: eventWorkflowID(ctx),
		number:     task.PriorAttempts + int(info.Attempt),
		startedAt:  time.Now(),
		config:     a.config.Load(),
		deps:       a.dependencies(ctx),
	}
	at.recorder = at.newRecorder()
	at.describeSpan(trace.SpanFromContext(ctx))
	result, err := at.run(ctx, body)
	a.responseMemory.Release(at.reservedBytes)
	if result.Pending {
		return result, nil
	}
	at.updateBreaker(ctx, err)
	limiter.recordAttempt(err == nil, time.Since(at.startedAt))
	if err != nil {
		return at.failedResult(ctx, step.AsError(err))
	}
	at.observe("")
	at.recorder.end("", time.Time{})
	a.storeLargeOutputs(ctx, task, &result.Output)
	return result, nil
}

// run loads the task's values and makes the attempt, within the step's timeout. The result is
// pending if the attempt is put off.
func (at *attempt) run(ctx context.Context, body converter.RawValue) (result plan.Result, err error) {
	if err := at.checkDestination(ctx); err != nil {
		return result, err
	}
	timeout := at.task.Step.Timeout
	limited, cancel := context.WithTimeout(ctx, timeout.Std())
	defer cancel()

	scope, release, err := at.activities.loadTask(limited, &at.task, body)
	defer release()
	if err == nil {
		result, err = at.putOffIfDue(limited, scope)
	}
	if err == nil && !result.Pending {
		result.Attempts = at.number
		result.Output, err = at.call(limited, scope)
	}
	timedOut := limited.Err() != nil && ctx.Err() == nil
	if err != nil && timedOut && !step.IsPermanent(err) {
		err = step.Outage(fmt.Errorf("no answer within the timeout of %v", timeout))
	}
	if err == nil {
		err = at.keepContent(ctx, &result.Output)
	}
	return result, err
}

// putOffIfDue returns a pending result if the time is outside the step's hours, or the handler may have to stop.
func (at *attempt) putOffIfDue(ctx context.Context, scope *expr.Scope) (plan.Result, error) {
	if at.mayBeStopped(ctx, scope) {
		return plan.Result{Pending: true, Attempts: at.number - 1}, nil
	}
	until, err := step.HeldUntil(at.task.Step, scope, at.deps.Now())
	if err != nil {
		return plan.Result{}, step.NotSent(err)
	}
	return plan.Result{Pending: !until.IsZero(), Attempts: at.number - 1, Until: until}, nil
}

// call calls the Attempt of the step's kind.
func (at *attempt) call(ctx context.Context, scope *expr.Scope) (plan.Output, error) {
	if at.task.CancelOn != nil {
		var cancel context.CancelFunc
		ctx, cancel = at.outlastStop(ctx, scope)
		defer cancel()
	}
	at.recorder.begin()
	return step.KindOf(at.task.Step).Attempt(ctx, step.Attempt{Task: at.task, Scope: scope, Services: at})
}

// keepContent moves a response's content to the store. If that fails, a request that only reads is made again.
func (at *attempt) keepContent(ctx context.Context, output *plan.Output) error {
	if len(output.Raw) == 0 && len(output.Pages) == 0 {
		return nil
	}
	// What is left of the step's timeout can be used too.
	ctx, cancel := context.WithDeadline(ctx, at.startedAt.Add(at.task.Step.Timeout.Std()+storeOutputTimeout/2))
	defer cancel()
	err := at.activities.storeContent(ctx, at.task, output)
	if request := at.task.Step.HTTP; err != nil && (request.Method == http.MethodGet || request.Paginate != nil) {
		return fmt.Errorf("keeping the response: %w", err)
	}
	return nil
}

// failedResult returns the outcome of an attempt that has failed. The first time that its OAuth2 token is
// refused, the attempt does not count, and the workflow schedules it again. So it is still one request.
func (at *attempt) failedResult(ctx context.Context, cause *step.Error) (plan.Result, error) {
	isRepeat := at.task.TokenRefusal != nil && at.task.TokenRefusal.Attempt == at.number
	if cause.TokenRefusedAt.IsZero() || isRepeat {
		return plan.Result{}, at.reportFailure(ctx, cause)
	}
	at.recorder.end(safeMessage(at.config, cause), time.Now())
	refusal := &plan.TokenRefusal{Attempt: at.number, SentAt: cause.TokenRefusedAt.UTC()}
	return plan.Result{Pending: true, Attempts: at.number - 1, TokenRefusal: refusal}, nil
}

// SendHTTP implements [step.Services].
func (at *attempt) SendHTTP(ctx context.Context, request step.Request) (*step.Response, error) {
	sender := httpdest.Sender{
		Config: at.config,
		Do: func(req *http.Request) (*http.Response, error) {
			if request.To == at.task.Step.Destination() {
				at.hasCalled.Store(true)
			}
			at.recorder.noteRequest(req, at.ownBody())
			resp, err := at.deps.SendHTTP(at.task, at.config, request.To, req)
			at.recorder.noteResponse(req, resp)
			return resp, err
		},
		ReserveMemory: at.reserveMemory,
	}
	if plan.ReplayOf(at.workflowID) != "" {
		sender.ReplayID = at.workflowID
	}
	return sender.Send(ctx, at.messageID(), request)
}

// reserveMemory waits until there is memory for a large response. It is kept until the attempt ends.
func (at *attempt) reserveMemory(ctx context.Context, size int64) error {
	if at.activities.responseMemory.Acquire(ctx, size) != nil {
		return errors.New("too many large responses are being handled")
	}
	at.reservedBytes += size
	return nil
}

// RunSQL implements [step.Services].
func (at *attempt) RunSQL(ctx context.Context, args []step.SQLArg) (step.Rows, error) {
	at.hasCalled.Store(true)
	at.recorder.noteStatement(at.task.Step.SQL.Query, args)
	rows, err := at.deps.RunSQL(ctx, at.task, args)
	if err == nil {
		at.recorder.noteRows(rows)
	}
	return rows, err
}

// RedactJSON implements [step.Services].
func (at *attempt) RedactJSON(document []byte) []byte { return at.config.RedactJSON(document) }

// RedactText implements [step.Services].
func (at *attempt) RedactText(content []byte) []byte { return at.config.RedactText(content) }

func (at *attempt) describeSpan(span trace.Span) {
	span.SetName(plan.WithoutIndexes(at.task.Title()))
	span.SetAttributes(
		attribute.String("perch.destination", at.task.Step.Destination()),
		attribute.Int("perch.attempt", at.number),
	)
}

// reportFailure counts and logs a failed attempt, and returns the error for Temporal.
func (at *attempt) reportFailure(ctx context.Context, cause *step.Error) error {
	failure := plan.Failure{
		Message:    safeMessage(at.config, cause),
		Status:     cause.Status,
		Attempts:   at.number,
		Effect:     cause.Effect,
		At:         at.startedAt.UTC(),
		RetryDelay: plan.Duration(max(cause.RetryAfter, at.task.Step.Retry.Pause(at.number))),
	}
	at.observe(failure.Message)
	at.recorder.end(failure.Message, at.nextAttemptAt(ctx, failure, cause.Permanent))

	// Only attempts 1, 2, 4, 8 and so on are logged, so a long outage does not fill the disk.
	isPowerOfTwo := bits.OnesCount(uint(at.number)) == 1
	if !cause.Permanent && isPowerOfTwo {
		at.activities.opts.Logger.Warn("attempt failed",
			"event", at.task.Event.WorkflowID(),
			"handler", at.task.Handler,
			"step", at.task.StepName(),
			"attempt", at.number,
			"error", failure.Message)
	}
	return temporalError(failure, cause.Permanent)
}

func (at *attempt) observe(errorMessage string) {
	at.activities.opts.Observe(Attempt{
		Handler:     at.task.Handler,
		Step:        plan.WithoutIndexes(at.task.StepName()),
		Destination: at.task.Step.Destination(),
		Took:        time.Since(at.startedAt),
		Error:       errorMessage,
	})
}
