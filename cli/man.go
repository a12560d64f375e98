package cli

import (
	"os"
	"regexp"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/perch/perch"
)

// manCommand is hidden, because only those who package Perch need it.
func manCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "man FOLDER",
		Short:  "Write a manual page for each command",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := os.MkdirAll(args[0], 0o750); err != nil {
				return err
			}
			cmd.Root().DisableAutoGenTag = true
			escapeMarkup(cmd.Root())
			header := &doc.GenManHeader{Source: "Perch " + perch.Version(), Manual: "Perch Manual"}
			return doc.GenManTree(cmd.Root(), header, args[0])
		},
	}
}

var placeholder = regexp.MustCompile(`<\w+>`)

// escapeMarkup keeps placeholders such as <source> in the manual. Cobra reads help as Markdown, and would drop them as HTML.
func escapeMarkup(cmd *cobra.Command) {
	escape := func(help string) string { return placeholder.ReplaceAllString(help, `\$0`) }
	cmd.Long = escape(cmd.Long)
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { flag.Usage = escape(flag.Usage) })
	for _, child := range cmd.Commands() {
		escapeMarkup(child)
	}
}
