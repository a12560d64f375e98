package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/perch/perch/internal/text"
	"github.com/perch/perch/internal/text/timetext"
)

// These constants limit the length of text that may come from a sender. Longer text is truncated.
const (
	maxCellLength = 2000 // a table cell, or the result of an action on one event
	maxLineLength = 1000 // any other line about one event
)

// table prints aligned columns to standard output. Nothing is certain to appear
// until print is called.
//
// Every cell goes through [text.Clean], so text from a sender can neither send
// escape sequences to the terminal nor fake an extra row.
type table struct{ w *tabwriter.Writer }

// newTable returns a table whose first row is header, if one is given.
func newTable(header ...string) table {
	const columnGap = 2
	t := table{w: tabwriter.NewWriter(os.Stdout, 0, 0, columnGap, ' ', 0)}
	if len(header) > 0 {
		t.row(header...)
	}
	return t
}

// row adds a row. Empty cells at its end are dropped, so the line has no trailing spaces.
func (t table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = text.Clean(cell, maxCellLength)
	}
	fmt.Fprintln(t.w, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
}

// field adds a row with a name and a value, unless the value is empty.
func (t table) field(name, value string) {
	if value != "" {
		t.row(name, value)
	}
}

// print writes the table. It ignores a write error, because there is nowhere to report it.
func (t table) print() { _ = t.w.Flush() }

// printJSON prints value to standard output as one line of JSON, with all control
// characters escaped.
func printJSON[T any](value T) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := fmt.Print(controlEscaper.Replace(encoded.String()))
	return err
}

// printJSONLines prints each value as one line of JSON.
func printJSONLines[T any](values []T) error {
	for _, value := range values {
		if err := printJSON(value); err != nil {
			return err
		}
	}
	return nil
}

// controlEscaper replaces DEL and the C1 control characters (U+007F to U+009F)
// with JSON escapes. JSON allows them unescaped in a string, but some terminals
// interpret them as commands.
var controlEscaper = func() *strings.Replacer {
	var pairs []string
	for r := rune(0x7f); r <= 0x9f; r++ {
		pairs = append(pairs, string(r), fmt.Sprintf(`\u%04x`, r))
	}
	return strings.NewReplacer(pairs...)
}()

// printNote prints a message for the user to standard error, so that it does not
// mix with output that is piped to another program.
func printNote(format string, args ...any) {
	fmt.Fprintln(os.Stderr, text.Lines(fmt.Sprintf(format, args...)))
}

// formatTime returns t in RFC 3339 and UTC, or "-" if t is zero.
func formatTime(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(time.RFC3339)
}

// pluralize returns a count with its noun, such as "1 event" or "2 events".
func pluralize(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func isTerminal(f *os.File) bool { return isatty.IsTerminal(f.Fd()) }

// printServerNote prints a note from the operator API, if there is one.
func printServerNote(note string) {
	if note != "" {
		printNote("Note: %s.", note)
	}
}

// printIndented prints text that may have several lines and may come from a sender.
func printIndented(indent, s string) {
	for line := range strings.SplitSeq(text.Lines(strings.TrimRight(s, "\r\n")), "\n") {
		fmt.Println(strings.TrimRight(indent+line, " "))
	}
}

// formatMillis returns a number of milliseconds as a duration that is easy to read.
func formatMillis(ms int64) string {
	d := time.Duration(ms) * time.Millisecond
	if d >= time.Minute {
		d = d.Round(time.Second)
	}
	return timetext.FormatDuration(d)
}

// shellQuote returns s as one word of a shell command.
func shellQuote(s string) string {
	if strings.ContainsAny(s, " \t'\"\\$`&;|<>()*?[]#~!{}") {
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
	return s
}
