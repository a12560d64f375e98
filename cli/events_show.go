package cli

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perch/perch/internal/admin/adminclient"
	"github.com/perch/perch/internal/attemptlog"
	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/plan"
)

// shownEvent is the JSON output of `perch events show`.
type shownEvent struct {
	ops.Detail
	Request ops.Request `json:"request,omitzero"`
	Replays []ops.Event `json:"replays,omitempty"`
	// Attempts is nil unless they were asked for.
	Attempts []attemptlog.Attempt `json:"attempts,omitzero"`
}

type showFlags struct {
	admin                            adminFlags
	onlyBody, withAttempts, onlyCurl bool
	step                             string
}

func showCommand() *cobra.Command {
	var f showFlags
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Show one event's handlers, steps, attempts and errors",
		Example: "  perch events show msg_2Lq --attempts\n  perch events show msg_2Lq --curl --step sync/update",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), args[0]) },
	}
	cmd.Flags().BoolVar(&f.onlyBody, "body", false, "print only the event's body, exactly as the sender sent it")
	cmd.Flags().BoolVar(&f.withAttempts, "attempts", false, "add each attempt, with its request and its response")
	cmd.Flags().BoolVar(&f.onlyCurl, "curl", false, "print only a curl command for the latest request, without its secrets")
	cmd.Flags().StringVar(&f.step, "step", "", "only the attempts of this `handler/step`")
	f.admin.addTo(cmd)
	return cmd
}

func (f *showFlags) run(ctx context.Context, id string) error {
	client, err := f.admin.client()
	if err != nil {
		return err
	}
	if f.onlyBody && f.onlyCurl {
		return usageErrorf("pass either --body or --curl")
	}
	if f.step != "" && !strings.Contains(f.step, "/") {
		return usageErrorf("--step takes the handler's name, a slash and the step's id")
	}
	if f.onlyBody {
		body, err := client.Body(ctx, id)
		if err != nil {
			return err
		}
		return printBody(body)
	}
	var shown shownEvent
	if f.withAttempts || f.onlyCurl || f.step != "" {
		if shown.Attempts, err = client.Attempts(ctx, id, f.step); err != nil {
			return err
		}
	}
	if f.onlyCurl {
		return printLatestCurl(shown.Attempts)
	}

	if shown.Detail, err = client.Event(ctx, id); err != nil {
		return err
	}
	// An event whose request cannot be read, as without its encryption key, is still shown.
	if request, err := client.Request(ctx, id); err == nil && !shown.IsGroup {
		shown.Request = request
	}
	// It is also shown if its replays cannot be listed.
	shown.Replays, _ = listReplays(ctx, client, shown.Event)
	if f.admin.json {
		return printJSON(shown)
	}
	printEventDetail(shown.Detail, shown.Request)
	printReplays(shown.Replays)
	if shown.Attempts != nil {
		printAttempts(shown.Attempts)
	}
	return nil
}

// listReplays returns the latest replays of an event.
func listReplays(ctx context.Context, client *adminclient.Client, ev ops.Event) ([]ops.Event, error) {
	if ev.Spooled || ev.ReplayOf != "" || ev.IsGroup {
		return nil, nil
	}
	replays, _, err := listNewestFirst(ctx, client, ops.Filter{ReplayOf: ev.ID}, defaultTableLimit)
	return replays, err
}

func printReplays(replays []ops.Event) {
	if len(replays) == 0 {
		return
	}
	fmt.Println()
	t := newTable("Replays:")
	for _, replay := range replays {
		t.row("  "+replay.ID, formatTime(replay.ReplayedAt), string(replay.State), replay.Cause)
	}
	t.print()
}

// printBody writes an event's body to standard output. A file or a pipe gets the
// exact bytes. For a terminal, it replaces invalid UTF-8, escapes the control
// characters that JSON allows in a string, and adds a newline.
func printBody(body []byte) error {
	if isTerminal(os.Stdout) {
		valid := strings.ToValidUTF8(string(body), "\ufffd")
		body = []byte(controlEscaper.Replace(valid) + "\n")
	}
	_, err := os.Stdout.Write(body)
	return err
}

func printEventDetail(detail ops.Detail, request ops.Request) {
	summary := newTable()
	kind, began := "Event", "Received"
	if detail.IsGroup {
		kind, began = "Group", "Closed"
	}
	summary.field(kind, detail.ID)
	summary.field("Key", detail.Key)
	summary.field("Replay of", detail.ReplayOf)
	summary.field("Source", detail.Source)
	summary.field("Type", detail.Type)
	summary.field("Resource", detail.Resource)
	summary.field(began, formatTime(detail.ReceivedAt))
	if !detail.ReplayedAt.IsZero() {
		summary.field("Replayed", formatTime(detail.ReplayedAt))
	}
	summary.field("State", string(detail.State))
	summary.field("Note", detail.Note)
	summary.field("Temporal UI", detail.URL)
	if request.Method != http.MethodPost {
		summary.field("Method", request.Method)
	}
	summary.field("Content type", request.ContentType)
	summary.field("Query", request.Query)
	for _, name := range slices.Sorted(maps.Keys(request.Headers)) {
		summary.field("Header", name+": "+request.Headers[name])
	}
	summary.print()

	for _, handler := range detail.Handlers {
		fmt.Println()
		for _, group := range detail.Groups {
			if group.Handler == handler.Name {
				handler.State = group.State // The handler itself only handed the event over.
			}
		}
		printHandlerReport(handler, flowSummaries(detail, handler.Name))
	}
	printMembers(detail.Members)
	if len(detail.Skipped) > 0 {
		fmt.Println()
		skipped := newTable("Handlers that did not run:")
		for _, skip := range detail.Skipped {
			skipped.row("  "+skip.Handler, skip.Reason)
		}
		skipped.print()
	}
}

func printHandlerReport(handler plan.HandlerReport, flowSummaries []string) {
	heading := handler.Name + ": " + string(handler.State)
	if by := handler.StoppedBy; by != nil {
		heading += fmt.Sprintf(" by %s (%s)", by.ID, by.Type)
	}
	t := newTable(heading)
	for _, summary := range flowSummaries {
		t.row("  " + summary)
	}
	// A failed step shows the error in its own row, so it is not repeated here.
	hasFailedStep := slices.ContainsFunc(handler.Steps, func(s plan.StepReport) bool { return s.State == plan.Failed })
	if handler.Error != "" && !hasFailedStep {
		t.row("  " + handler.Error)
	}
	for _, step := range handler.Steps {
		addStepRows(t, "  ", step)
	}
	for _, step := range handler.OnFailure {
		addStepRows(t, "  on_failure ", step)
	}
	t.print()
}

// addStepRows adds a row for a step, and for each item that a loop describes.
func addStepRows(t table, prefix string, step plan.StepReport) {
	t.row(prefix+step.ID, string(step.Kind), string(step.State), formatStepDetails(step))
	if step.Loop == nil {
		return
	}
	indent := strings.Repeat(" ", len(prefix)-len(strings.TrimLeft(prefix, " "))+2)
	failuresLeft := step.Loop.Failed
	for _, item := range step.Loop.Items {
		if item.Step.State == plan.Failed {
			failuresLeft--
		}
		item.Step.ID = strings.TrimSuffix(fmt.Sprintf("%s[%d].%s", step.ID, item.Index, item.Step.ID), ".")
		addStepRows(t, indent, item.Step)
	}
	if failuresLeft > 0 {
		t.row(fmt.Sprintf("%s%d more", indent, failuresLeft), "", string(plan.Failed))
	}
}

// formatStepDetails describes a step's attempts, timers and last error on one line.
func formatStepDetails(step plan.StepReport) string {
	var details []string
	if loop := step.Loop; loop != nil {
		details = append(details, fmt.Sprintf("%d of %s done", loop.Done, pluralize(loop.Total, "item")))
		if loop.Failed > 0 {
			details = append(details, fmt.Sprintf("%d failed", loop.Failed))
		}
	}
	if step.Pages > 0 {
		details = append(details, pluralize(step.Pages, "page"))
	}
	if step.Attempts > 0 {
		details = append(details, pluralize(step.Attempts, "attempt"))
	}
	if !step.Until.IsZero() {
		label := "until "
		if step.State == plan.Retrying {
			label = "next attempt at "
		}
		details = append(details, label+formatTime(step.Until))
	}
	if !step.ForceAfter.IsZero() {
		details = append(details, "a retry needs --force after "+formatTime(step.ForceAfter))
	}
	// The items of a loop show their own errors.
	if step.LastError != "" && (step.Loop == nil || step.Loop.Failed == 0 || len(step.Loop.Items) == 0) {
		details = append(details, "last error: "+step.LastError)
	}
	return strings.Join(details, "; ")
}

// flowSummaries returns the sentences about one handler's queue or group.
func flowSummaries(detail ops.Detail, handler string) (summaries []string) {
	for _, turn := range detail.Turns {
		if turn.Handler == handler {
			summaries = append(summaries, turn.Summary)
		}
	}
	for _, group := range detail.Groups {
		if group.Handler == handler {
			summaries = append(summaries, group.Summary)
		}
	}
	return summaries
}

// printMembers lists a group's events. Those that are not done come first.
func printMembers(members []ops.Event) {
	if len(members) == 0 {
		return
	}
	isDone := func(ev ops.Event) bool { return ev.State == plan.Done }
	sorted := slices.DeleteFunc(slices.Clone(members), isDone)
	sorted = append(sorted, slices.DeleteFunc(slices.Clone(members), func(ev ops.Event) bool { return !isDone(ev) })...)
	fmt.Println()
	t := newTable(pluralize(len(members), "event") + " in this group:")
	for _, ev := range sorted[:min(len(sorted), defaultTableLimit)] {
		t.row("  "+ev.ID, ev.Type, string(ev.State), formatTime(ev.ReceivedAt))
	}
	t.print()
	if len(sorted) > defaultTableLimit {
		printNote("To list them all, add --json.")
	}
}
