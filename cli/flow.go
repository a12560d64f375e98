package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/perch/perch/internal/admin/adminclient"
	"github.com/perch/perch/internal/ops"
)

func flowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "flow",
		Short: "List blocked keys, queues and open groups",
		Long: `Flow shows what waits because a handler has order, debounce, batch or threshold.
A key is blocked while a failed event holds it. To see what one event waits
behind, or which group it has joined, run "perch events show".`,
		Example: "  perch flow --handler apply-subscription\n  perch flow release evt_1Nx\n  perch flow close msg_2Lq",
	}
	handler := cmd.Flags().String("handler", "", "only this `handler`")
	limit := cmd.Flags().Int("limit", defaultTableLimit, "the maximum length of each list")
	cmd.AddCommand(releaseCommand(), closeGroupCommand())
	fetch := func(ctx context.Context, client *adminclient.Client, _ []string) (ops.Flow, error) {
		return client.Flow(ctx, *handler, *limit)
	}
	return queryCommand(cmd, fetch, printFlow)
}

func releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release ID",
		Short: "Pass on the key that a failed event holds",
		Long: `Release lets the next event of a blocked key run. The failed event stays failed. If
you retry it later, it waits for its turn again, and the handler's if_late applies.`,
	}
	var request ops.ActionRequest
	cmd.Flags().BoolVar(&request.Force, "force", false, "also take the key from an event that is still running, so that two may overlap")
	return flowActionCommand(cmd, &request, "The key of %s is released. If you retry that event, the handler's if_late applies.")
}

func closeGroupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "close ID",
		Short: "Close the open group that an event is in",
		Long: `Close runs a handler now, for the events that its group has so far. Give the id of
any event in the group. A threshold runs although it has not been reached.`,
	}
	return flowActionCommand(cmd, &ops.ActionRequest{}, "The group of %s is closed.")
}

// flowActionCommand completes a command that applies the action of its own name to one event.
func flowActionCommand(cmd *cobra.Command, request *ops.ActionRequest, success string) *cobra.Command {
	cmd.Args = cobra.ExactArgs(1)
	cmd.Flags().StringVar(&request.Handler, "handler", "", "only this `handler`")
	act := func(ctx context.Context, client *adminclient.Client, args []string) (ops.ActionResult, error) {
		return client.Act(ctx, cmd.Name(), args[0], *request)
	}
	return queryCommand(cmd, act, func(result ops.ActionResult) { printIndented("", fmt.Sprintf(success, result.ID)) })
}

func printFlow(flow ops.Flow) {
	if len(flow.Handlers) == 0 {
		printNote("No handler has order, debounce, batch or threshold.")
		return
	}
	printHandlerFlows(flow.Handlers)
	printBlockedKeys(flow.Blocked)
	if len(flow.Queues) > 0 {
		fmt.Println()
		t := newTable("QUEUE OF", "KEY", "FIRST", "STATE", "QUEUED", "OLDEST")
		for _, queue := range flow.Queues {
			t.row(queue.Handler, queue.Key, queue.First, string(queue.State), fmt.Sprint(queue.Queued), formatTime(queue.OldestAt))
		}
		t.print()
	}
	if len(flow.OpenGroups) > 0 {
		fmt.Println()
		t := newTable("OPEN GROUP OF", "KEY", "EVENTS", "ONE OF THEM", "CLOSES")
		for _, group := range flow.OpenGroups {
			closes := group.Rule
			if !group.ClosesAt.IsZero() {
				closes = formatTime(group.ClosesAt)
			}
			t.row(group.Handler, cmp.Or(group.Key, "-"), strconv.Itoa(group.Size), group.Event, closes)
		}
		t.print()
	}
	printServerNote(flow.Note)
}

func printHandlerFlows(handlers []ops.HandlerFlow) {
	t := newTable("HANDLER", "QUEUED", "OLDEST", "BLOCKED KEYS", "OPEN GROUPS")
	for _, h := range handlers {
		oldest := "-"
		if h.Queued > 0 {
			oldest = formatMillis((time.Duration(h.OldestAge) * time.Second).Milliseconds())
		}
		t.row(h.Handler, fmt.Sprint(h.Queued), oldest, fmt.Sprint(h.BlockedKeys), fmt.Sprint(h.OpenGroups))
	}
	t.print()
}

func printBlockedKeys(blocked []ops.KeyQueue) {
	if len(blocked) == 0 {
		return
	}
	fmt.Println()
	t := newTable("BLOCKED KEY OF", "KEY", "FAILED", "SINCE", "QUEUED")
	for _, queue := range blocked {
		t.row(queue.Handler, queue.Key, queue.First, formatTime(queue.Since), fmt.Sprint(queue.Queued))
	}
	t.print()
	printNote("To unblock a key, retry or cancel its failed event, or run: perch flow release ID")
}
