package perchtest

import (
	"encoding/json"
	"math"
	"strings"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/internal/plan"
)

// stubInterceptor adapts Temporal's test environment in two ways: it removes the
// limit on an activity's attempts, and it stubs the child workflows of workflow
// steps. Both happen in [outboundInterceptor]. This type and [inboundInterceptor]
// exist only because the SDK needs them to install it.
type stubInterceptor struct {
	interceptor.WorkerInterceptorBase
	stubs *stubs
}

func (s *stubInterceptor) InterceptWorkflow(
	_ workflow.Context, next interceptor.WorkflowInboundInterceptor,
) interceptor.WorkflowInboundInterceptor {
	inbound := &inboundInterceptor{stubs: s.stubs}
	inbound.Next = next
	return inbound
}

type inboundInterceptor struct {
	interceptor.WorkflowInboundInterceptorBase
	stubs *stubs
}

func (i *inboundInterceptor) Init(next interceptor.WorkflowOutboundInterceptor) error {
	outbound := &outboundInterceptor{stubs: i.stubs}
	outbound.Next = next
	return i.Next.Init(outbound)
}

type outboundInterceptor struct {
	interceptor.WorkflowOutboundInterceptorBase
	stubs *stubs
}

// ExecuteActivity lets a step retry for as long as its config allows. By default,
// the test environment stops an activity with unlimited attempts after ten.
func (o *outboundInterceptor) ExecuteActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	options := workflow.GetActivityOptions(ctx)
	limitedOnlyByTime := options.ScheduleToCloseTimeout > 0 && options.RetryPolicy != nil && options.RetryPolicy.MaximumAttempts == 0
	if limitedOnlyByTime {
		options.RetryPolicy.MaximumAttempts = math.MaxInt32
		ctx = workflow.WithRetryPolicy(ctx, *options.RetryPolicy)
	}
	return o.Next.ExecuteActivity(ctx, name, args...)
}

// ExecuteChildWorkflow records the call of a workflow step, and runs
// [stubbedWorkflow] with the step's next reply in place of the real workflow.
// Other child workflows run unchanged.
func (o *outboundInterceptor) ExecuteChildWorkflow(
	ctx workflow.Context, name string, args ...any,
) workflow.ChildWorkflowFuture {
	parentID := plan.EventWorkflowID(workflow.GetInfo(ctx).WorkflowExecution.ID)
	childID := workflow.GetChildWorkflowOptions(ctx).WorkflowID
	step, isStep := strings.CutPrefix(childID, parentID+":step:")
	if !isStep {
		return o.Next.ExecuteChildWorkflow(ctx, name, args...)
	}
	reply := o.stubs.reply(Call{
		Step:  step,
		Event: o.stubs.events[parentID].ID,
		Input: args[0].(converter.RawValue).Payload().GetData(),
	})
	return o.Next.ExecuteChildWorkflow(ctx, "stubbedWorkflow", reply)
}

// stubbedWorkflow returns the reply's output, or fails with the reply's error.
func stubbedWorkflow(_ workflow.Context, reply Reply) (converter.RawValue, error) {
	if reply.Error != "" {
		return converter.RawValue{}, temporal.NewNonRetryableApplicationError(reply.Error, "", nil)
	}
	return plan.Body(orNull(reply.Output)), nil
}

// orNull returns value, or JSON's null if value is nil.
func orNull(value json.RawMessage) json.RawMessage {
	if value == nil {
		return json.RawMessage("null")
	}
	return value
}
