package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/server"
)

func checkCommand(opts Options) *cobra.Command {
	var configFile configFlag
	var serving server.Options
	loadOptions := opts.configOptions()
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check the config without starting the server",
		Long: `Check loads the config in the same way as "perch serve": it reads the secrets and
compiles every expression. If it finds problems, it prints the file, line and cause
of each, and exits with status 2.

Some features need a store or the spool. To check that too, give it the same --temporal,
--role, --store and --spool as "perch serve", and --store none if that has no store.
It connects to nothing.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			offered := serving.ConfigOptions()
			loadOptions.BulkObstacle = offered.BulkObstacle
			// PERCH_TEMPORAL alone does not show that there is no store, because "perch serve" may get it as a flag.
			if serving.Store != "" {
				loadOptions.NoStore = offered.NoStore
				loadOptions.SmallBodies = offered.SmallBodies
			}
			cfg, err := configFile.load(loadOptions)
			if err != nil {
				return err
			}
			for _, warning := range cfg.Warnings {
				printNote("warning: %s", warning)
			}
			for _, note := range cfg.BulkNotes() {
				printNote("note: %s", note)
			}
			fmt.Printf("%s is valid: %s, %s, %s\n", configFile.path(),
				pluralize(len(cfg.Sources), "source"),
				pluralize(len(cfg.Destinations), "destination"),
				pluralize(len(cfg.Handlers), "handler"))
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&serving.Temporal.HostPort, "temporal", "", "as for perch serve")
	flags.StringVar(&serving.Role, "role", "", "as for perch serve")
	flags.StringVar(&serving.Store, "store", "", "as for perch serve")
	flags.StringVar(&serving.Spool, "spool", "", "as for perch serve")
	bindEnvironment(cmd)
	configFile.addTo(cmd)
	flags.BoolVar(&loadOptions.NoSecrets, "no-secrets", false, "do not read env: and file: values, for example in CI")
	return cmd
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the config's JSON Schema, for use in an editor",
		Example: "  perch schema > perch.schema.json",
		Args:    cobra.NoArgs,
		Run:     func(*cobra.Command, []string) { fmt.Print(config.Schema) },
	}
}
