// Package eventfile reads events from a file of JSON or JSON Lines. Each value in the
// file is the body of a webhook, a [Record] from an export, or an array of such records.
package eventfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/input/textfile"
)

// maxSize limits the size of a file, in bytes. The whole file is read into memory before any event is used.
const maxSize = 256 << 20

// Read returns one event for each JSON value in the file. The path "-" means standard input.
//
// For a webhook body, only the event's Body is set. It is the value's exact bytes, without
// the space around it. For an exported record, the ID, Source, Type and kept parts of the request are set too.
// If any value is invalid, or there is none, Read returns an error and no events.
func Read(path string) ([]event.Event, error) {
	source, err := textfile.ReadArgument(path, maxSize)
	if err != nil {
		return nil, err
	}
	return parse(path, source)
}

// parse does the work of [Read]. It uses name only in errors.
func parse(name, source string) ([]event.Event, error) {
	var events []event.Event
	decoder := json.NewDecoder(strings.NewReader(source))
	for {
		offset := decoder.InputOffset()
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			line := lineOfNextValue(source, offset)
			return nil, fmt.Errorf("%s:%d: the event that begins here is not JSON: %w", name, line, err)
		}
		for _, element := range splitRecords(value) {
			ev, err := toEvent(element)
			if err != nil {
				line := lineOfNextValue(source, offset)
				return nil, fmt.Errorf("%s:%d: the exported event cannot be read: %w", name, line, err)
			}
			events = append(events, ev)
		}
	}
	if len(events) == 0 {
		return nil, fmt.Errorf("%s holds no event", name)
	}
	return events, nil
}

// lineOfNextValue returns the line number of the first character at or after offset that is not white space.
func lineOfNextValue(source string, offset int64) int {
	rest := strings.TrimLeft(source[offset:], " \t\r\n")
	start := len(source) - len(rest)
	return strings.Count(source[:start], "\n") + 1
}
