// Package expr checks and evaluates the CEL expressions in a config, bare or
// inside ${{ }}. The same input always gives the same bytes, so that a retry
// sends the same request.
package expr

import (
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"

	"github.com/perch/perch/internal/text"
)

const (
	// maxLength is the size of one expression, in characters.
	maxLength = 4096
	// maxCost is about the number of operations that one evaluation may take.
	maxCost = 1_000_000
	// nullIsNone wraps each optional lookup. No expression can spell its name.
	nullIsNone = "@null_is_none"
)

// language is CEL as Perch offers it, without any variables.
var language = sync.OnceValues(func() (*cel.Env, error) {
	optional := cel.OptionalType(cel.TypeParamType("T"))
	return cel.NewEnv(
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(maxLength),
		ext.Strings(), ext.Encoders(), ext.Bindings(),
		cel.Function(nullIsNone, cel.Overload("null_is_none", []*cel.Type{optional}, optional, cel.UnaryBinding(func(v ref.Val) ref.Val {
			if o, ok := v.(*types.Optional); ok && o.HasValue() && o.GetValue().Type() == types.NullType {
				return types.OptionalNone
			}
			return v
		}))),
	)
})

// parse reads an expression and makes two changes to it: `.?` treats null as
// absent, and steps["a-b"] becomes a field, which the type checker can follow.
func parse(env *cel.Env, source string) (*cel.Ast, error) {
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, issueError(issues)
	}
	factory, lastID := ast.NewExprFactory(), ast.MaxID(parsed.NativeRep())
	ast.PostOrderVisit(parsed.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.CallKind {
			return
		}
		switch call := e.AsCall(); call.FunctionName() {
		case operators.OptSelect, operators.OptIndex:
			lastID++
			e.SetKindCase(factory.NewCall(e.ID(), nullIsNone, factory.NewCall(lastID, call.FunctionName(), call.Args()...)))
		case operators.Index:
			if id, literal := call.Args()[1].AsLiteral().(types.String); literal && call.Args()[0].AsIdent() == "steps" {
				e.SetKindCase(factory.NewSelect(e.ID(), call.Args()[0], string(id)))
			}
		}
	}))
	return parsed, nil
}

// issueError gives the first issue, on one line.
func issueError(issues *cel.Issues) error {
	first := issues.Errors()[0]
	message := strings.TrimSuffix(first.Message, " (in container '')")
	message, _, _ = strings.Cut(message, " expecting {")
	return fmt.Errorf("%s", text.Clean(message, 300))
}

// runtime is the environment in which checked expressions run. It knows no
// types, because a running workflow's expressions may come from an older config.
var runtime = sync.OnceValues(func() (*cel.Env, error) {
	env, err := language()
	if err != nil {
		return nil, err
	}
	var variables []cel.EnvOption
	for _, name := range []string{"event", "steps", "resource", "error", "awaited"} {
		variables = append(variables, cel.Variable(name, cel.DynType))
	}
	return env.Extend(variables...)
})

// programs caches compiled expressions by source. Only configs add to it.
var programs sync.Map

func compile(source string) (cel.Program, error) {
	if cached, ok := programs.Load(source); ok {
		return cached.(cel.Program), nil
	}
	env, err := runtime()
	if err != nil {
		return nil, err
	}
	parsed, err := parse(env, source)
	if err != nil {
		return nil, err
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, issueError(issues)
	}
	program, err := env.Program(checked, cel.CostLimit(maxCost), cel.InterruptCheckFrequency(64))
	if err != nil {
		return nil, err
	}
	programs.Store(source, program)
	return program, nil
}
