package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/perch/perch/internal/admin/adminclient"
	"github.com/perch/perch/internal/ops"
)

func failuresCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "failures",
		Short: "Group failed and retrying events by handler and cause",
		Long: `Failures prints each cause of failure with the number of events that it affects.
To retry the events with one cause, pass it to "perch events retry --cause".`,
	}
	fetch := func(ctx context.Context, client *adminclient.Client, _ []string) (ops.Failures, error) {
		return client.Failures(ctx)
	}
	return queryCommand(cmd, fetch, printFailures)
}

func printFailures(failures ops.Failures) {
	if len(failures.Groups) == 0 && failures.DeadLettered == 0 && len(failures.Outages) == 0 {
		printNote("Nothing has failed, and nothing is retrying.")
		return
	}
	t := newTable("STATE", "EVENTS", "LATEST", "CAUSE")
	if failures.DeadLettered > 0 {
		const cause = "dead-lettered in the spool; see `perch events list --state failed`"
		t.row("failed", strconv.FormatInt(failures.DeadLettered, 10), "-", cause)
	}
	for _, outage := range failures.Outages {
		cause := "queued for " + outage.Destination + ", whose circuit breaker has been open since " + formatTime(outage.Since) + ": " + outage.LastError
		t.row("outage", strconv.FormatInt(outage.Queued, 10), "-", cause)
	}
	for _, group := range failures.Groups {
		t.row(string(group.State), strconv.FormatInt(group.Count, 10), group.Latest.ID, group.Cause)
	}
	t.print()
	if failures.Others > 0 {
		printNote("Not shown: %s with other causes.", pluralize(int(failures.Others), "event"))
	}
	printBlockedKeys(failures.BlockedKeys)
}
