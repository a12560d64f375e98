package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/text/suggest"
)

// This file implements [step.Validator], through which each kind of step checks itself.

func (l *stepLoader) Condition(path, condition string, extraVariables ...string) {
	l.checkWith(path, l.exprs.Condition, condition, extraVariables)
}

func (l *stepLoader) Template(path, template string, extraVariables ...string) {
	l.checkWith(path, l.exprs.Template, template, extraVariables)
}

func (l *stepLoader) List(path, template string, extraVariables ...string) {
	l.checkWith(path, l.exprs.List, template, extraVariables)
}

func (l *stepLoader) checkWith(path string, check func(string) error, source string, extraVariables []string) {
	usual := l.exprs.Names
	l.exprs.Names = slices.Concat(usual, extraVariables)
	l.Check(path, check(source))
	l.exprs.Names = usual
}

// standInDuration is the length of a sleep or a timeout whose variable is not set, if that is no error.
const standInDuration = plan.Duration(time.Minute)

func (l *stepLoader) Duration(path, written string) plan.Duration {
	value, err := readPlain(written, l.opts.NoSecrets)
	if errors.Is(err, errVariableUnset) {
		return standInDuration
	}
	var d plan.Duration
	if err == nil {
		err = d.UnmarshalText([]byte(value))
	}
	if err != nil {
		l.Check(path, err)
		return standInDuration // Its absence would be reported as a second problem.
	}
	return d
}

func (l *stepLoader) Value(path, template string) {
	l.Template(path, template)
	if namesEnvironmentVariable(template) {
		l.Errorf(path, "a step cannot read secrets, because it is recorded in workflow history; put this on the destination "+
			"or, if it is no secret, under `vars`")
	}
}

func (l *stepLoader) JSON(path string) {
	for _, s := range l.Strings(path) {
		l.Value(s.Path, s.Value)
	}
}

func (l *stepLoader) Destination(path, name string, kinds ...string) {
	var allowed []DestinationKind
	for _, kind := range kinds {
		allowed = append(allowed, DestinationKind(kind))
	}
	l.checkDestination(path, name, allowed...)
}

func (l *loader) checkDestination(path, name string, kinds ...DestinationKind) {
	switch d := l.Destinations[name]; {
	case d == nil:
		l.Errorf(path, "there is no destination %q%s", name, suggest.Hint(name, names(l.Destinations)))
	case d.Kind != "" && !slices.Contains(kinds, d.Kind):
		l.Errorf(path, "%q is of kind %s, and must be of kind %s", name, d.Kind, kinds[0])
	}
}

func (l *stepLoader) Header(path, name, value string) {
	l.Check(path, checkHeaderName(name))
	isFixedCredential := isCredentialHeader(name) && !expr.IsTemplate(value) && !namesEnvironmentVariable(value)
	if isFixedCredential || strings.EqualFold(name, "Host") {
		l.Errorf(path, "this header belongs on the destination; a step is recorded in workflow history")
	}
}

func (l *stepLoader) SigningSecret(path, reference string) {
	if !isReference(reference) {
		l.Errorf(path, "must be env:NAME or file:PATH; a step is recorded in workflow history")
		return
	}
	signer, err := l.secrets.signer(reference)
	l.Check(path, err)
	l.secrets.signers[reference] = signer
}

func (l *stepLoader) Forwarding(path string) {
	for _, source := range l.selectSources(l.handler.Sources) {
		if source.Scheme == nil {
			continue // The scheme failed to load, which has been reported.
		}
		if err := source.Layout.CheckForward(source.Scheme); err != nil {
			l.Errorf(path, "the requests of the source %q cannot be made again, because %v; "+
				"leave that source out with `source:`, or remove `forward` and let the app verify Perch's own signature, "+
				"from `sign_with`", source.Name, err)
		}
	}
}

func (l *stepLoader) WholeGroup(path string) {
	switch {
	case !l.handler.isGrouping():
		l.Errorf(path, "only a handler with `debounce`, `batch` or `threshold` has events to choose from; remove this key")
	case l.prefix != "":
		l.Errorf(path, "put this step after the loop, and read the items' results from the loop's `items`")
	case slices.Contains(l.exprs.Names, "error"):
		l.Errorf(path, "the handler has already failed when on_failure runs; put this step under `steps`")
	}
}

func (l *stepLoader) EventBody(path string) {
	if l.handler.isGrouping() {
		l.Errorf(path, "a group has no request of its own to send; give this step a body, as in json: \"${{ events.map(e, e.body) }}\"")
	}
}

func (l *stepLoader) Function(path, name string) {
	l.checkRegistered(path, "function", name, l.opts.Funcs)
}

func (l *stepLoader) Workflow(path, name string) {
	l.checkRegistered(path, "workflow", name, l.opts.Workflows)
}

// checkRegistered accepts any name if registered is nil, which means that it is not known.
func (l *stepLoader) checkRegistered(path, what, name string, registered []string) {
	if name != "" && (registered == nil || slices.Contains(registered, name)) {
		return
	}
	advice := cmp.Or(suggest.Hint(name, registered), "; register it in your own main, and run that")
	l.Errorf(path, "this program has no %s %q%s", what, name, advice)
}

func (l *stepLoader) AwaitedEvents(path, feature string, wait *plan.Wait) {
	l.needStore(path, feature)
	sources := l.handler.Sources
	if wait.Source != "" {
		l.checkSourceName(path+".source", wait.Source)
		sources = []string{wait.Source}
	}
	l.needResources(path, feature, sources)
	l.checkTypes(path+".for", wait.For, sources)
}

// namesEnvironmentVariable recognises "env:NAME" and "Bearer env:NAME".
func namesEnvironmentVariable(s string) bool {
	words := strings.Fields(s)
	if len(words) == 0 || len(words) > 2 {
		return false
	}
	name, isEnv := strings.CutPrefix(words[len(words)-1], "env:")
	return isEnv && name != "" && name == strings.ToUpper(name) && !expr.IsTemplate(s)
}
