package cli

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/perch/perch/internal/attemptlog"
	"github.com/perch/perch/internal/text"
)

// In an attempt, these marks stand before what Perch sent and what came back, as they do for curl --verbose.
const (
	sentMark     = "  > "
	receivedMark = "  < "
)

func printLatestCurl(attempts []attemptlog.Attempt) error {
	for _, attempt := range slices.Backward(attempts) {
		if attempt.Curl != "" {
			fmt.Println(text.Lines(attempt.Curl))
			return nil
		}
	}
	return errors.New("no HTTP request is logged for that event and step")
}

func printAttempts(attempts []attemptlog.Attempt) {
	if len(attempts) == 0 {
		printNote("No attempt is logged.")
	}
	for _, a := range attempts {
		fmt.Println()
		printIndented("", attemptHeading(a))
		if a.Func != nil {
			printIndented(sentMark, "func "+a.Func.Name)
			printContent(sentMark, &a.Func.Input)
		}
		if a.Request != nil {
			printMessage(sentMark, a.Request.Method+" "+a.Request.URL, a.Request.Headers, a.Request.Content)
		}
		if a.Response != nil {
			printMessage(receivedMark, fmt.Sprint(a.Response.Status, " ", http.StatusText(a.Response.Status)), a.Response.Headers, a.Response.Content)
		}
		if a.Func != nil {
			printContent(receivedMark, a.Func.Output)
		}
		if a.SQL != nil {
			printStatement(*a.SQL)
		}
		if a.Error != "" {
			printIndented("  ", "error: "+a.Error)
		}
	}
}

func attemptHeading(a attemptlog.Attempt) string {
	heading := fmt.Sprintf("%s/%s, attempt %d", a.Handler, a.Step, a.Number)
	if a.Page > 0 {
		heading += fmt.Sprintf(" at page %d", a.Page)
	}
	heading += ": began at " + formatTime(a.At)
	if a.Unfinished {
		return heading + ", and has no result: it is still running, or its worker stopped"
	}
	heading += ", took " + formatMillis(a.TookMS)
	if !a.NextAt.IsZero() {
		heading += ", next due at " + formatTime(a.NextAt)
	}
	return heading
}

func printMessage(mark, firstLine string, headers map[string]string, body attemptlog.Content) {
	printIndented(mark, firstLine)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		printIndented(mark, name+": "+headers[name])
	}
	if len(body.Bytes()) > 0 {
		printIndented(mark, "")
		printContent(mark, &body)
	}
}

// printContent prints nothing for nil.
func printContent(mark string, content *attemptlog.Content) {
	switch {
	case content == nil:
		return
	case content.BodyBase64 != nil:
		printIndented(mark, fmt.Sprintf("(%d bytes that are not text; --json has them)", len(content.BodyBase64)))
	case content.Body != "":
		printIndented(mark, content.Body)
	}
	if content.Truncated {
		printIndented(mark, "(only the first 16 KiB were kept)")
	}
}

func printStatement(statement attemptlog.SQL) {
	printIndented(sentMark, statement.Query)
	for i, arg := range statement.Args {
		printIndented(sentMark, fmt.Sprintf("argument %d: %s", i+1, arg))
	}
	if statement.RowsAffected != nil {
		printIndented(receivedMark, pluralize(int(*statement.RowsAffected), "row"))
	}
	if statement.Rows != nil && statement.Rows.Body != "[]" {
		printContent(receivedMark, statement.Rows)
	}
}
