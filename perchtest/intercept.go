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

// stubbing changes two things about what a workflow asks of the test environment.
type stubbing struct {
	interceptor.WorkerInterceptorBase
	world *world
}

func (s *stubbing) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &inbound{interceptor.WorkflowInboundInterceptorBase{Next: next}, s.world}
}

type inbound struct {
	interceptor.WorkflowInboundInterceptorBase
	world *world
}

func (i *inbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return i.Next.Init(&outbound{interceptor.WorkflowOutboundInterceptorBase{Next: next}, i.world})
}

type outbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	world *world
}

// ExecuteActivity lifts the environment's cap of ten attempts, so that a step
// keeps trying for as long as its config says.
func (o *outbound) ExecuteActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	if options := workflow.GetActivityOptions(ctx); options.ScheduleToCloseTimeout > 0 && options.RetryPolicy.MaximumAttempts == 0 {
		options.RetryPolicy.MaximumAttempts = math.MaxInt32
		ctx = workflow.WithRetryPolicy(ctx, *options.RetryPolicy)
	}
	return o.Next.ExecuteActivity(ctx, name, args...)
}

// ExecuteChildWorkflow answers a workflow step from the case's replies.
func (o *outbound) ExecuteChildWorkflow(ctx workflow.Context, name string, args ...any) workflow.ChildWorkflowFuture {
	parent := workflow.GetInfo(ctx).WorkflowExecution.ID
	step, isStep := strings.CutPrefix(workflow.GetChildWorkflowOptions(ctx).WorkflowID, parent+":step:")
	if !isStep {
		return o.Next.ExecuteChildWorkflow(ctx, name, args...)
	}
	input := args[0].(converter.RawValue).Payload().GetData()
	return o.Next.ExecuteChildWorkflow(ctx, "stubbedWorkflow", o.world.reply(Call{Step: step, Event: o.world.events[parent].ID, Input: input}))
}

func stubbedWorkflow(_ workflow.Context, reply Reply) (converter.RawValue, error) {
	if reply.Error != "" {
		return converter.RawValue{}, temporal.NewNonRetryableApplicationError(reply.Error, "", nil)
	}
	return plan.Body(orNull(reply.Output)), nil
}

func orNull(value json.RawMessage) json.RawMessage {
	if value == nil {
		return json.RawMessage("null")
	}
	return value
}
