// Package cli is the perch command. Call [Main] from your own main to get every
// command, together with your own functions and workflows. It holds only flags and
// printing. To run Perch inside your own server, use package perch.
package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/perch/perch"
	"github.com/perch/perch/activities"
	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/engine"
	"github.com/perch/perch/internal/text"
	"github.com/perch/perch/internal/text/suggest"
)

// Options say what a program adds to Perch.
type Options struct {
	// Embedded is embedded.Start. If it is nil, Temporal's server is not linked,
	// and serve needs --temporal.
	Embedded engine.Start
	// Funcs are the functions that go steps may call.
	Funcs activities.Funcs
	// Workflows are your Temporal workflow functions, by the names that
	// workflow steps use. They run on Perch's task queue.
	Workflows map[string]any
	// Activities are the Temporal activities that those workflows call: each a
	// function, or a pointer to a struct whose methods are activities.
	Activities []any
}

// perchOptions returns the options with which every command starts Perch.
func (o Options) perchOptions() perch.Options {
	return perch.Options{
		Embedded:     o.Embedded,
		Funcs:        o.Funcs,
		Workflows:    o.Workflows,
		Activities:   o.Activities,
		ExportTraces: true,
		TuneProcess:  true,
	}
}

// configOptions tells the config loader which functions and workflows this program has registered.
func (o Options) configOptions() config.Options {
	return config.Options{
		Funcs:     slices.AppendSeq([]string{}, maps.Keys(o.Funcs)),
		Workflows: slices.AppendSeq([]string{}, maps.Keys(o.Workflows)),
	}
}

// Main runs the command line and exits. SIGINT or SIGTERM asks the command to
// finish; a second one ends the process at once.
func Main(opts Options) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(Run(ctx, opts, os.Args[1:]...))
}

// Run runs one command until it is done or ctx ends, and returns its exit code:
// 0 for done, 1 for failed, 2 for wrong usage or config.
func Run(ctx context.Context, opts Options, args ...string) int {
	root := rootCommand(opts)
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		parsed = true
		return asUsageError(errors.Join(readEnvironment(cmd.Flags()), cmd.ValidateFlagGroups()))
	}
	root.SetArgs(append([]string{}, args...))
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, text.Lines(err.Error()))
	if !parsed {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	}
	_, isUsageError := errors.AsType[usageError](err)
	_, isConfigError := errors.AsType[*perch.ConfigError](err)
	if isUsageError || isConfigError || !parsed {
		return 2
	}
	return 1
}

func rootCommand(opts Options) *cobra.Command {
	root := &cobra.Command{
		Use:   "perch",
		Short: "Receive webhooks, and handle each one once, durably",
		Long: `Perch verifies each webhook, stores it as a Temporal workflow before it answers,
and runs your handlers for it with retries. A duplicate starts no new work.`,
		Example: `  perch demo
  perch serve --forward http://localhost:3000/webhooks`,
		Version:       perch.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("perch {{.Version}}\n")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run:", []*cobra.Command{serveCommand(opts), demoCommand(opts), sendCommand()}},
		{"Write handlers:", []*cobra.Command{initCommand(), checkCommand(opts), explainCommand(), testCommand(opts), schemaCommand()}},
		{"Operate:", []*cobra.Command{
			overviewCommand(), eventsCommand(), failuresCommand(), flowCommand(), refusalsCommand(), findCommand(), statusCommand(), reportCommand(),
			pauseCommand("pause", "Pause a destination, so that its steps wait"), pauseCommand("resume", "Resume a paused destination"),
			eraseCommand(), backupCommand(), restoreCommand(), acceptLossCommand(),
		}},
		{"Connect senders:", []*cobra.Command{birdCommand(), doctorCommand(opts), secretsCommand(), verifyCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(versionCommand(), manCommand())
	return root
}

// commandGroup returns a command that only holds other commands.
func commandGroup(name, short string, children ...*cobra.Command) *cobra.Command {
	var names []string
	for _, child := range children {
		names = append(names, child.Name())
	}
	cmd := &cobra.Command{Use: name, Short: short, RunE: func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		return usageErrorf("%q is not a command of %s%s", args[0], cmd.CommandPath(), suggest.Hint(args[0], names))
	}}
	cmd.AddCommand(children...)
	return cmd
}

// usageError is a mistake in the command line or the config.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func asUsageError(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

func usageErrorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}
