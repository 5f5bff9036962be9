// Package counting applies the AAQ's counting rules, which are CEL expressions, to the usage of pods.
package counting

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/quintet-operators/quintet/aaq-operator/api/v1alpha1"
	"github.com/quintet-operators/quintet/aaq-operator/internal/usage"
)

const (
	// costLimit bounds one evaluation of one expression, in CEL's units: about one for each operation.
	costLimit     = 10_000
	maxExpression = 4096
	// maxBytes bounds the text of all rules, which reach the controller as one argument.
	maxBytes = 16 << 10
)

// Rules are compiled counting rules. They are safe for concurrent use.
type Rules []rule

type rule struct {
	name    string
	match   cel.Program // Nil if it applies to all pods.
	amounts []amount
}

type amount struct {
	key     corev1.ResourceName
	program cel.Program
}

// Compile checks and compiles rules. An error starts with the path of the field, below the list.
func Compile(specs []v1alpha1.CountingRule) (Rules, error) {
	if len(specs) == 0 {
		return nil, nil
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	rules, size := make(Rules, len(specs)), 0
	for i, spec := range specs {
		size += len(spec.Name) + len(spec.Match)
		for key, text := range spec.Usage {
			size += len(key) + len(text)
		}
		if size > maxBytes {
			return nil, fmt.Errorf("[%d]: the rules are over the limit of %d bytes in all", i, maxBytes)
		}
		if rules[i], err = compileRule(env, spec); err != nil {
			return nil, fmt.Errorf("[%d].%w", i, err)
		}
	}
	return rules, nil
}

func environment() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("pod", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("usage", cel.MapType(cel.StringType, cel.DoubleType)),
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(maxExpression),
		cel.ASTValidators(cel.ValidateRegexLiterals()),
		cel.Function("quantity", cel.Overload("quantity_string", []*cel.Type{cel.StringType}, cel.DoubleType,
			cel.UnaryBinding(func(text ref.Val) ref.Val {
				quantity, err := quantityOf(text, resource.DecimalSI)
				if err != nil {
					return types.WrapErr(err)
				}
				return types.Double(quantity.AsFloat64Slow())
			}))),
	)
}

func compileRule(env *cel.Env, spec v1alpha1.CountingRule) (r rule, err error) {
	r.name = spec.Name
	if spec.Match != "" {
		if r.match, err = compile(env, spec.Match, "a bool", cel.BoolType); err != nil {
			return r, fmt.Errorf("match: %w", err)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(spec.Usage)) {
		program, err := compile(env, spec.Usage[key], "a number or a quantity", cel.IntType, cel.UintType, cel.DoubleType, cel.StringType)
		switch {
		case !usage.IsEnforced(key) || len(validation.IsQualifiedName(string(key))) > 0:
			err = errors.New("pods do not wait for this key; one of your own has the form requests.example.com/NAME")
		case slices.ContainsFunc(r.amounts, func(a amount) bool { return slices.Contains(usage.Synonyms(a.key), key) }):
			err = fmt.Errorf("%v are the same key", usage.Synonyms(key))
		}
		if err != nil {
			return r, fmt.Errorf("usage[%s]: %w", key, err)
		}
		r.amounts = append(r.amounts, amount{key, program})
	}
	return r, nil
}

func compile(env *cel.Env, text, wanted string, results ...*cel.Type) (cel.Program, error) {
	ast, issues := env.Compile(text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("line %d, column %d: %s", max(first.Location.Line(), 1), max(first.Location.Column(), 0)+1, first.Message)
	}
	if !slices.ContainsFunc(append(results, cel.DynType), ast.OutputType().IsExactType) {
		return nil, fmt.Errorf("it gives %s, and must give %s", ast.OutputType(), wanted)
	}
	return env.Program(ast, cel.CostLimit(costLimit))
}

// Apply returns what a pod costs, given what it would without the rules. An error names the rule that failed.
func (rules Rules) Apply(pod *corev1.Pod, cost corev1.ResourceList) (corev1.ResourceList, error) {
	if len(rules) == 0 {
		return cost, nil
	}
	view, err := viewOf(pod)
	if err != nil {
		return nil, err
	}
	for _, r := range rules {
		if cost, err = r.apply(view, cost); err != nil {
			return nil, fmt.Errorf("counting rule %s failed: %w", r.name, err)
		}
	}
	return cost, nil
}

func (r rule) apply(pod map[string]any, cost corev1.ResourceList) (corev1.ResourceList, error) {
	numbers := numbersOf(cost)
	for _, a := range r.amounts {
		numbers[string(a.key)] += 0 // Its own keys can always be read.
	}
	variables := map[string]any{"pod": pod, "usage": numbers}
	if r.match != nil {
		switch matches, err := evaluate(r.match, variables); {
		case err != nil:
			return nil, fmt.Errorf("match: %w", err)
		case matches == types.False:
			return cost, nil
		case matches != types.True:
			return nil, fmt.Errorf("match: it gives %s, and must give a bool", matches.Type().TypeName())
		}
	}
	changed := corev1.ResourceList{}
	maps.Copy(changed, cost)
	for _, a := range r.amounts {
		var quantity resource.Quantity
		value, err := evaluate(a.program, variables)
		if err == nil {
			quantity, err = quantityOf(value, cost[a.key].Format)
		}
		if err != nil {
			return nil, fmt.Errorf("usage[%s]: %w", a.key, err)
		}
		for _, key := range usage.Synonyms(a.key) {
			changed[key] = quantity
		}
	}
	return changed, nil
}

func evaluate(program cel.Program, variables map[string]any) (ref.Val, error) {
	value, _, err := program.Eval(variables)
	if _, cancelled := errors.AsType[interpreter.EvalCancelledError](err); cancelled {
		return nil, fmt.Errorf("it is over the cost limit of %d", costLimit)
	}
	return value, err
}
