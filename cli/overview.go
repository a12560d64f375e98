package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/perch/perch/internal/admin/adminclient"
	"github.com/perch/perch/internal/disk/spool"
	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/ops/monitor"
)

func overviewCommand() *cobra.Command {
	span := time.Hour
	cmd := &cobra.Command{
		Use:   "overview",
		Short: "Show recent traffic, the backlog and the health of each destination",
	}
	cmd.Flags().Var(durationFlag{&span}, "span", "how far back to count requests and failures; at most 1d")
	fetch := func(ctx context.Context, client *adminclient.Client, _ []string) (ops.Overview, error) {
		return client.Overview(ctx, span)
	}
	return queryCommand(cmd, fetch, printOverview)
}

func printOverview(overview ops.Overview) {
	total := monitor.Point{At: overview.Series[0].At}
	for _, point := range overview.Series {
		total = total.Plus(point)
	}
	// The counts are kept in memory, so they cover less than the span if the process started recently.
	since := total.At
	if since.Before(overview.CountingSince) {
		since = overview.CountingSince
	}
	counts := fmt.Sprintf("%d accepted, %d duplicate, %d refused, %s failed",
		total.Accepted, total.Duplicate, total.Refused, pluralize(int(total.Failed), "handler"))

	t := newTable()
	t.row("Since "+formatTime(since), counts)
	t.row("Now", fmt.Sprintf("%d failed, %d retrying", overview.Failed, overview.Retrying))
	t.row("Backlog", formatQueue(overview.Backlog))
	for _, d := range overview.Destinations {
		if !d.PausedSince.IsZero() {
			t.row("Paused", d.Name+": "+formatQueue(d.Queue))
		}
	}
	for _, d := range overview.Destinations {
		if !d.DownSince.IsZero() {
			t.row("Down", d.Name+", since "+formatTime(d.DownSince)+": "+formatQueue(d.Queue))
		}
	}
	t.field("Temporal is unavailable", overview.Error)
	t.print()
	if len(overview.Classes) > 0 {
		fmt.Println()
		printClasses(overview.Classes)
	}
	fmt.Println()
	printDestinations(overview.Destinations...)
	if len(overview.Flow) > 0 {
		fmt.Println()
		printHandlerFlows(overview.Flow)
	}
}

// formatQueue describes a queue's length and how long its oldest item has waited.
func formatQueue(queue ops.Queue) string {
	if queue.Depth == 0 {
		return "empty"
	}
	return fmt.Sprintf("%d waiting, the oldest for %v", queue.Depth, time.Duration(queue.OldestAge)*time.Second)
}

// printClasses shows how each backlog in the spool is draining.
func printClasses(classes []spool.Backlog) {
	t := newTable("SOURCE", "TYPE", "TENANT", "IN THE SPOOL", "PER SECOND", "TIME LEFT")
	for _, c := range classes {
		if c.Broadcast {
			c.Type += " (broadcast)"
		}
		left := "-"
		if c.SecondsLeft > 0 {
			left = (time.Duration(c.SecondsLeft) * time.Second).String()
		}
		t.row(c.Source, c.Type, cmp.Or(c.Tenant, "-"), strconv.FormatInt(c.Depth, 10), strconv.FormatFloat(c.Rate, 'f', 1, 64), left)
	}
	t.print()
}

func printDestinations(destinations ...ops.DestinationHealth) {
	t := newTable("DESTINATION", "HEALTH", "QUEUE", "SUCCEEDED", "FAILED", "LAST ERROR")
	for _, d := range destinations {
		succeeded := strconv.FormatInt(d.Succeeded, 10)
		failed := strconv.FormatInt(d.Failed, 10)
		t.row(d.Name, d.Health, formatQueue(d.Queue), succeeded, failed, d.LastError)
	}
	t.print()
}
