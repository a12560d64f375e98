package cli

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/perch/perch/birdevent"
	"github.com/perch/perch/config"
	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/input/eventfile"
	"github.com/perch/perch/internal/text/suggest"
)

// eventLoader turns the arguments of `perch send` and `perch explain` into events.
// An argument is either a file of events or an event type, for which the loader
// generates a sample.
type eventLoader struct {
	// findSource returns the source with the given name. For an empty name, it
	// returns the command's default source. It is called for every event.
	findSource func(name string) (*config.Source, error)
	// id is the value of --id. If it is empty, exported events keep their ids,
	// and other events get random ones.
	id      string
	request requestFlags
}

// load returns the events that args name, in order, each with an id and a body.
// All the samples of one call are about the same message.
func (l eventLoader) load(args []string) ([]event.Event, error) {
	var events []event.Event
	for _, arg := range args {
		parsed, err := l.parseArg(arg)
		if err != nil {
			return nil, err
		}
		events = append(events, parsed...)
	}

	// Samples are a whole second apart, because some senders' timestamps have
	// no fractions. The last event happens now.
	now := time.Now()
	start := now.Add(-time.Duration(len(events)) * time.Second)
	messageSerial := now.UnixMicro()
	for i := range events {
		ev := &events[i]
		if l.id != "" {
			// An exported event has kept the header with its old id.
			maps.DeleteFunc(ev.Headers, func(_, value string) bool { return value == ev.ID })
		}
		ev.ID = cmp.Or(l.id, ev.ID, "msg_"+rand.Text())
		if l.id != "" && len(events) > 1 {
			ev.ID = fmt.Sprintf("%s-%d", l.id, i+1)
		}
		if err := l.request.applyTo(ev); err != nil {
			return nil, err
		}

		source, err := l.findSource(ev.Source)
		if err != nil {
			return nil, err
		}
		if ev.Body != nil {
			continue
		}
		if !source.HasSample(ev.Type) {
			fmt.Fprintf(os.Stderr, "warning: there is no sample of %q, so its body has the shape of another event from %s; "+
				"for the real one, give a file\n", ev.Type, source.SchemeName)
		}
		ev.Time = start.Add(time.Duration(i+1) * time.Second)
		ev.Body, err = source.Sample(*ev, messageSerial)
		if err != nil {
			return nil, err
		}
	}
	return events, nil
}

// parseArg returns the events in the file that arg names. If arg is not a file,
// it is an event type or a pattern of Bird's event types, and parseArg returns
// one event without a body for each type.
func (l eventLoader) parseArg(arg string) ([]event.Event, error) {
	if isFileArg(arg) {
		return eventfile.Read(arg)
	}
	source, err := l.findSource("")
	if err != nil {
		return nil, err
	}
	birdTypes := birdevent.Matching(arg)
	if source.SchemeName == "bird" && len(birdTypes) == 0 {
		hint := suggest.Hint(arg, birdevent.Types())
		return nil, fmt.Errorf("%q is neither a file nor one of Bird's event types%s", arg, hint)
	}
	if len(birdTypes) == 0 || !isBirdCompatible(source) {
		return []event.Event{{Type: arg}}, nil
	}
	var events []event.Event
	for _, eventType := range birdTypes {
		events = append(events, event.Event{Type: eventType})
	}
	return events, nil
}

// isFileArg reports whether arg names an existing file or looks like a file name.
// A mistyped file name is thus reported as a missing file, and not sent as an event type.
func isFileArg(arg string) bool {
	if info, err := os.Stat(arg); err == nil && !info.IsDir() {
		return true
	}
	isStdin := arg == "-"
	// A Slack command such as /deploy is a type, although it looks like a path.
	isPath := filepath.IsAbs(arg) && filepath.Dir(arg) != "/" || strings.HasPrefix(arg, ".")
	hasJSONExtension := strings.Contains(filepath.Ext(arg), "json")
	return isStdin || isPath || hasJSONExtension
}

// isBirdCompatible reports whether a source accepts Bird's events and secrets.
// Bird signs its requests as the Standard Webhooks specification describes.
func isBirdCompatible(source *config.Source) bool {
	return source.SchemeName == "bird" || source.SchemeName == "standard"
}
