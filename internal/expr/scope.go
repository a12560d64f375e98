package expr

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/text"
)

// maxTime backs up maxCost for operations whose cost CEL underrates.
const maxTime = 10 * time.Second

// Scope evaluates expressions about one event. It parses the body at most
// once, and only if it is read. It is not safe for concurrent use.
type Scope struct {
	values    *values
	variables map[string]any // CEL's form: a value, or a function that gives one
}

// NewScope binds the variables. A step in reads that has no output reads as skipped.
func NewScope(ev event.Event, scope plan.Scope, reads []string) *Scope {
	s := &Scope{values: &values{}}
	s.variables = map[string]any{
		"event": sync.OnceValue(func() ref.Val { return s.values.event(ev, nil) }),
		"steps": sync.OnceValue(func() ref.Val { return s.values.steps(scope.Steps, reads) }),
	}
	s.SetResource(scope.Resource)
	if f := scope.Error; f != nil {
		s.variables["error"] = record(map[string]ref.Val{
			"step": types.String(f.Step), "message": types.String(f.Message), "status": types.Int(f.Status), "attempts": types.Int(f.Attempts),
		})
	}
	return s
}

// SetResource binds `resource`. Nil means that the event is about none.
func (s *Scope) SetResource(r *plan.Resource) {
	if r == nil {
		s.variables["resource"] = types.NullValue
		return
	}
	s.variables["resource"] = record(map[string]ref.Val{"key": types.String(r.Key), "status": types.String(r.Status), "version": types.Int(r.Version)})
}

// SetAwaited binds `awaited`.
func (s *Scope) SetAwaited(ev event.Event) { s.variables["awaited"] = s.values.event(ev, nil) }

// Bool evaluates a condition.
func (s *Scope) Bool(source string) (bool, error) {
	value, err := s.eval(source)
	if err != nil {
		return false, err
	}
	truth, ok := value.(types.Bool)
	if !ok {
		return false, cannot(source, fmt.Errorf("the result is of type %s, not true or false", value.Type().TypeName()))
	}
	return bool(truth), nil
}

// Text renders a template. A null or absent value is empty text; if the
// template is nothing but that value, present is false.
func (s *Scope) Text(source string) (rendered string, present bool, err error) {
	present = true
	rendered, err = s.render(source, func(value string, exists, alone bool) (string, error) {
		present = exists || !alone
		return value, nil
	})
	return rendered, present, err
}

// Escaped renders a template in which each value must be there, and passes
// each through escape.
func (s *Scope) Escaped(source string, escape func(string) string) (string, error) {
	return s.render(source, func(value string, _, _ bool) (string, error) {
		if value == "" {
			return "", errors.New("the value is null or empty")
		}
		return escape(value), nil
	})
}

// JSON renders a document whose strings are templates. An expression that
// stands alone keeps its type; if it is absent, so is its member.
func (s *Scope) JSON(document json.RawMessage) (json.RawMessage, error) {
	rendered, err := mapStrings(document, func(source string) (json.RawMessage, error) {
		t, err := parseTemplate(source)
		if err != nil {
			return nil, err
		}
		if expression, alone := t.alone(); alone {
			return s.evalJSON(expression)
		}
		rendered, _, err := s.Text(source)
		return quoteJSON(rendered), err
	})
	if rendered == nil && err == nil {
		return json.RawMessage("null"), nil
	}
	return rendered, err
}

func (s *Scope) render(source string, place func(value string, exists, alone bool) (string, error)) (string, error) {
	t, err := parseTemplate(source)
	if err != nil {
		return "", err
	}
	expression, alone := t.alone()
	if alone {
		t = template{{text: expression, isExpression: true}}
	}
	var out strings.Builder
	for _, p := range t {
		piece := p.text
		if p.isExpression {
			value, err := s.evalJSON(p.text)
			if err != nil {
				return "", err
			}
			plain, exists := asText(value)
			if piece, err = place(plain, exists, alone); err != nil {
				return "", cannot(p.text, err)
			}
		}
		out.WriteString(piece)
	}
	return out.String(), nil
}

// asText gives a string's content, or the JSON of any other value.
func asText(value json.RawMessage) (plain string, exists bool) {
	if value == nil || string(value) == "null" {
		return "", false
	}
	if json.Unmarshal(value, &plain) != nil {
		return string(value), true
	}
	return plain, true
}

// evalJSON returns nil for an optional that has no value.
func (s *Scope) evalJSON(source string) (json.RawMessage, error) {
	value, err := s.eval(source)
	if err != nil {
		return nil, err
	}
	encoded, err := s.values.encode(value)
	if err != nil {
		return nil, cannot(source, err)
	}
	return encoded, nil
}

func (s *Scope) eval(source string) (ref.Val, error) {
	program, err := compile(source)
	if err != nil {
		return nil, cannot(source, err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), maxTime)
	defer cancel()
	s.values.reset()
	value, _, err := program.ContextEval(ctx, s.variables)
	if err != nil {
		return nil, cannot(source, err)
	}
	return value, nil
}

func cannot(source string, err error) error {
	return fmt.Errorf("cannot evaluate `%s`: %s", text.Clean(source, 200), text.Clean(err.Error(), 300))
}
