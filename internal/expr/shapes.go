package expr

import (
	"maps"
	"slices"

	"cel.dev/cel-go/common/types"

	"github.com/perch/perch/internal/plan"
)

type fields map[string]*types.Type

var (
	eventType = types.NewObjectType("perch.Event")

	variableTypes = fields{
		"event":    eventType,
		"awaited":  eventType,
		"steps":    types.NewObjectType("perch.Steps"),
		"resource": types.NewObjectType("perch.Resource"),
		"error":    types.NewObjectType("perch.Error"),
	}

	variableFields = map[string]fields{
		"perch.Event":    {"id": types.StringType, "source": types.StringType, "type": types.StringType, "time": types.TimestampType, "data": types.DynType, "body": types.DynType},
		"perch.Resource": {"key": types.StringType, "status": types.StringType, "version": types.IntType},
		"perch.Error":    {"step": types.StringType, "message": types.StringType, "status": types.IntType, "attempts": types.IntType},
	}

	outputFields = map[plan.Kind]fields{
		plan.KindHTTP:     {"status": types.IntType, "json": types.DynType},
		plan.KindSQL:      {"rows_affected": types.IntType, "rows": types.NewListType(types.DynType)},
		plan.KindGo:       {"output": types.DynType},
		plan.KindWorkflow: {"output": types.DynType},
		plan.KindWait:     {"timed_out": types.BoolType, "event": eventType},
	}
)

// reachesBulk reports whether a path into a step's output, such as
// [json subject], needs the part that is kept only on demand.
func reachesBulk(path []string) bool {
	if len(path) > 0 && path[0] == "event" {
		path = path[1:]
	}
	return len(path) == 0 || slices.Contains([]string{"json", "rows", "output", "data", "body"}, path[0])
}

// shapes tells the type checker the fields of Perch's variables.
type shapes struct {
	types.Provider
	fields map[string]fields
}

func newShapes(base types.Provider, steps map[string]plan.Kind) *shapes {
	s := &shapes{Provider: base, fields: maps.Clone(variableFields)}
	s.fields["perch.Steps"] = fields{}
	for id, kind := range steps {
		name := "perch.Output." + string(kind)
		s.fields["perch.Steps"][id] = types.NewObjectType(name)
		s.fields[name] = fields{"skipped": types.BoolType}
		maps.Copy(s.fields[name], outputFields[kind])
	}
	return s
}

func (s *shapes) FindStructType(name string) (*types.Type, bool) {
	if _, ours := s.fields[name]; ours {
		return types.NewTypeTypeWithParam(types.NewObjectType(name)), true
	}
	return s.Provider.FindStructType(name)
}

func (s *shapes) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	if t, ours := s.fields[name][field]; ours {
		return &types.FieldType{Type: t}, true
	}
	return s.Provider.FindStructFieldType(name, field)
}
