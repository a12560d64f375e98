package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/perch/perch/config"
)

// These are the levels of a [finding]. Only levelProblem makes `perch doctor` fail.
const (
	levelOK      = "ok"
	levelWarning = "warning"
	levelProblem = "problem"
)

// finding is the result of one check.
type finding struct {
	// Check names what was checked, such as "config" or "spool".
	Check string `json:"check"`
	// Level is levelOK, levelWarning or levelProblem.
	Level  string `json:"level"`
	Detail string `json:"detail"`
	// Fix tells the user what to do. It is empty for levelOK.
	Fix string `json:"fix,omitempty"`
}

// doctor holds the flags of `perch doctor` and collects its findings. The checks
// themselves are in doctor_checks.go.
type doctor struct {
	lookup   sourceFlags
	admin    adminFlags
	findings []finding
}

func doctorCommand(opts Options) *cobra.Command {
	var d doctor
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the config, the running Perch and the endpoint at Bird",
		Long: `Doctor runs a series of checks and prints the result of each, with a fix for every
warning and problem. It exits with status 1 if it finds a problem.

Run it in the same folder as "perch serve", with the same environment variables.
If "perch serve" has --scheme, give it here too.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return d.run(cmd.Context(), opts) },
	}
	d.lookup.addTo(cmd)
	d.lookup.addSchemeFlags(cmd)
	d.admin.addTo(cmd)
	return cmd
}

func (d *doctor) run(ctx context.Context, opts Options) error {
	client, err := d.admin.client()
	if err != nil {
		return err
	}
	cfg := d.checkConfig(opts)
	if d.lookup.source != "" && len(cfg.Sources) > 0 {
		if _, err := cfg.Source(d.lookup.source); err != nil {
			return asUsageError(err)
		}
	}

	info, err := client.Info(ctx)
	if err != nil {
		d.problem("perch", err.Error(),
			"Start Perch and run this command again. Temporal, the store and the disk can only be checked while it runs.")
	} else {
		d.checkProcess(info)
		d.checkTemporal(info)
		for _, name := range sortedSourceNames(cfg) {
			d.checkRetention(cfg.Sources[name], info.Temporal)
			d.checkSenderRetries(cfg.Sources[name])
		}
		d.checkStore(info)
		d.checkSpool(info)
		d.checkDisk(info)
		d.checkCertificates(info)
		for _, name := range sortedSourceNames(cfg) {
			d.checkSecrets(cfg.Sources[name], info)
		}
	}

	for _, name := range sortedSourceNames(cfg) {
		isSelected := d.lookup.source == "" || d.lookup.source == name
		if isSelected && cfg.Sources[name].SchemeName == "bird" {
			d.checkEndpoint(ctx, name)
		}
	}
	return d.report()
}

func sortedSourceNames(cfg *config.Config) []string { return slices.Sorted(maps.Keys(cfg.Sources)) }

func (d *doctor) ok(check, detail string) {
	d.findings = append(d.findings, finding{Check: check, Level: levelOK, Detail: detail})
}

func (d *doctor) warn(check, detail, fix string) {
	d.findings = append(d.findings, finding{Check: check, Level: levelWarning, Detail: detail, Fix: fix})
}

func (d *doctor) problem(check, detail, fix string) {
	d.findings = append(d.findings, finding{Check: check, Level: levelProblem, Detail: detail, Fix: fix})
}

// report prints the findings, and returns an error if any of them is a problem.
func (d *doctor) report() error {
	if err := d.printFindings(); err != nil {
		return err
	}
	problems := 0
	for _, f := range d.findings {
		if f.Level == levelProblem {
			problems++
		}
	}
	if problems > 0 {
		return fmt.Errorf("found %s", pluralize(problems, "problem"))
	}
	return nil
}

func (d *doctor) printFindings() error {
	if d.admin.json {
		return printJSONLines(d.findings)
	}
	t := newTable()
	for _, f := range d.findings {
		t.row(f.Level, f.Check, f.Detail)
		if f.Fix != "" {
			t.row("", "", "Fix: "+f.Fix)
		}
	}
	t.print()
	return nil
}
