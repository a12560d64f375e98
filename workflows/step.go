package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/step"
)

// stepRun is the state of one step, across all of its handler's retries.
type stepRun struct {
	plan.Step
	handler *handler
	report  plan.StepReport
	output  plan.Output
	// key tracks the step's idempotency key.
	key keyState
	// now is the value of `now` in the step's expressions.
	now time.Time
	// loop is the state of a for_each step that has started.
	loop *plan.LoopState
	// canceledAfterSleep says that the step had slept its full time when it found the event canceled.
	canceledAfterSleep bool
}

// execute runs the step as planned, and reports whether the handler should stop.
func (s *stepRun) execute(ctx workflow.Context, planned plan.Step) (stop bool, failure *plan.Failure) {
	s.Step = planned
	kind := step.KindOf(planned)
	// A retry of a call sends the same request under the same key.
	if isRetry := kind.HasSideEffect() && !s.now.IsZero() && s.report.State != plan.Skipped; !isRetry {
		s.now = reportTime(ctx)
	}
	s.report = plan.StepReport{
		ID:        s.ID,
		Kind:      kind.Name,
		State:     plan.Running,
		Attempts:  s.report.Attempts,
		LastError: s.report.LastError,
		StartedAt: reportTime(ctx),
	}
	if s.ForEach != nil {
		s.report.LastError = "" // It counted the failed items, which are about to change.
	}

	decision, err := s.evaluate(ctx, kind)
	if err == nil && !decision.Skip {
		err = s.perform(ctx, kind, decision)
	}
	s.handler.advanceClock(ctx, kind, decision, err)
	return decision.Stop, s.finish(ctx, decision, err)
}

// evaluate has an activity evaluate the expressions that the workflow itself needs.
// Expressions that only shape a request are evaluated where the request is made.
func (s *stepRun) evaluate(ctx workflow.Context, kind step.Kind) (plan.Decision, error) {
	if s.If == "" && s.Hours == nil && kind.Evaluate == nil {
		return plan.Decision{}, nil
	}
	return runInternal[plan.Decision](ctx, s.handler.run, s.title()+": evaluate", plan.ActivityEvaluate, s.task())
}

func (s *stepRun) perform(ctx workflow.Context, kind step.Kind, decision plan.Decision) error {
	if s.Hours != nil && !decision.Until.IsZero() {
		s.report.State = plan.Waiting
		if err := s.pause(ctx, decision.Until.Sub(workflow.Now(ctx))); err != nil {
			return err
		}
	}
	if kind.RunsAs == step.AsLoop || kind.RunsAs == step.AsChildWorkflow {
		if err := s.handler.regainTurn(ctx); err != nil {
			return err
		}
	}
	switch kind.RunsAs {
	case step.AsActivity:
		return s.call(ctx, kind.Activity)
	case step.AsLoop:
		return s.runLoop(ctx, decision.Batches)
	case step.AsChildWorkflow:
		return s.runChild(ctx, decision.Input)
	case step.AsWait:
		return s.wait(ctx, decision)
	case step.AsTimer:
		s.report.State = plan.Waiting
		length := decision.Sleep.Std()
		if s.SleepsUntil {
			length = decision.Until.Sub(workflow.Now(ctx))
		}
		if err := s.sleep(ctx, length); err != nil {
			return err
		}
		s.canceledAfterSleep = ctx.Err() != nil
		return s.handler.refreshResource(ctx)
	case step.AsEvaluationOnly:
		if decision.Rejection != nil {
			return s.reject(*decision.Rejection)
		}
		return nil
	}
	// A panic fails only this workflow task, which a newer worker then takes.
	panic("this worker does not know the kind of step " + s.title())
}

// finish records how the step ended. It returns nil unless the step failed or was canceled.
func (s *stepRun) finish(ctx workflow.Context, decision plan.Decision, err error) *plan.Failure {
	s.report.Until = time.Time{}
	s.report.ActivityID = ""
	s.report.EndedAt = reportTime(ctx)
	wasRetrying := s.handler.retryCause != ""
	s.handler.retryCause = ""
	if wasRetrying && err == nil {
		s.handler.run.publishFailures(ctx)
	}

	switch {
	case err == nil && decision.Skip:
		s.report.State = plan.Skipped
		return nil
	case err == nil:
		s.report.State = plan.Done
		s.handler.outputBytes += s.output.Size()
		return nil
	case ctx.Err() != nil:
		s.report.State = plan.Canceled
		if s.handler.stop.by != nil {
			s.report.State = plan.Stopped
		}
		return &plan.Failure{Step: s.ID, Message: "canceled"}
	}
	failure := failureOf(err)
	failure.Step = s.ID
	failure.Attempts = s.report.Attempts
	s.report.State = plan.Failed
	s.report.LastError = failure.Message
	return failure
}

// isDoneForGood reports whether the step has succeeded and a retry must not run it
// again. A step that only evaluates an expression, as `stop` does, is run again, unless it has set members aside.
func (s *stepRun) isDoneForGood() bool {
	return s.report.State == plan.Done && (step.KindOf(s.Step).RunsAs != step.AsEvaluationOnly || s.RejectsMembers())
}

// hasWaited reports whether the step is a sleep or a wait that has ended.
func (s *stepRun) hasWaited() bool {
	return s.report.State == plan.Done && (s.Sleep != "" || s.Wait != nil)
}

// pause waits before an attempt. An event may have stopped the handler meanwhile.
func (s *stepRun) pause(ctx workflow.Context, d time.Duration) error {
	if err := s.sleep(ctx, d); err != nil {
		return err
	}
	if s.report.State == plan.Waiting {
		s.report.State = plan.Running
	}
	if failure := s.handler.checkStop(ctx); failure != nil {
		return failure
	}
	return nil
}

func (s *stepRun) sleep(ctx workflow.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	s.report.Until = workflow.Now(ctx).Add(d).UTC()
	err := s.handler.run.sleep(ctx, d, s.title())
	s.report.Until = time.Time{}
	s.handler.hasUnsavedAttempt = false // Waiting ended the workflow task, which saved its results.
	return err
}

// task returns an activity's input: the step, and only those outputs that the step reads.
func (s *stepRun) task() plan.Task {
	h := s.handler
	task := plan.Task{Event: h.run.event, Handler: h.Name, Step: s.Step, CancelOn: h.stop.cancelOn, HoldsKey: h.turn != nil}
	task.Step.Vars = nil
	task.Scope = plan.Scope{Error: h.failure, Vars: s.Vars}
	if s.ReadsNow {
		task.Scope.Now = s.now
	}
	if h.item != nil {
		task.ItemPath = h.item.path
		task.Scope.Item = &h.item.Item
	}
	if h.ReadsResource || s.Wait != nil {
		task.Scope.Resource = h.resource
	}
	if s.Keep || len(s.KeepFields) > 0 || s.ForEach != nil {
		task.OutputBudget = plan.MaxOutputBytes - h.outputBytes
		task.StoreOutput = h.run.hasStore
	}
	for _, id := range s.Reads {
		output, ran := h.outputOf(id)
		switch {
		case !ran:
		case h.progress[id] == nil:
			task.Scope.Outer = withOutput(task.Scope.Outer, id, output.Without(s.Omits[id]))
		default:
			task.Scope.Steps = withOutput(task.Scope.Steps, id, output.Without(s.Omits[id]))
		}
	}
	return task
}

// outputOf returns the output of an earlier step, which may be one from before the loop.
func (h *handler) outputOf(id string) (output plan.Output, ran bool) {
	if earlier := h.progress[id]; earlier != nil {
		return earlier.output, earlier.report.State == plan.Done
	}
	if h.item != nil {
		output, ran = h.item.outer[id]
	}
	return output, ran
}

func withOutput(outputs map[string]plan.Output, id string, output plan.Output) map[string]plan.Output {
	if outputs == nil {
		outputs = map[string]plan.Output{}
	}
	outputs[id] = output
	return outputs
}

// name names the step within its handler, as in "notify" or "files[3].put".
func (s *stepRun) name() string {
	if item := s.handler.item; item != nil {
		return item.path + s.ID
	}
	return s.ID
}

// title names the step for people, as "handler/step".
func (s *stepRun) title() string { return s.handler.Name + "/" + s.name() }

// reportTime returns the workflow's current time, as reports show it.
func reportTime(ctx workflow.Context) time.Time {
	return workflow.Now(ctx).UTC().Truncate(time.Millisecond)
}
