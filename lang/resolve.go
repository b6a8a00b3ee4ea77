package lang

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"msd/internal/suggest"
	"msd/lang/syntax"
	"msd/plugin"
	"msd/symbolic"
)

// A binding is a function's argument or a loop's variable, in a list from the innermost outwards.
type binding struct {
	name  string
	value symbolic.Tensor
	outer *binding
}

func (b *binding) find(name string) *binding {
	for b != nil && b.name != name {
		b = b.outer
	}
	return b
}

// walk visits every *syntax.Call, *syntax.Index and *syntax.Table, and every *syntax.Name that is not local, in order.
func walk(x syntax.Expr, locals *binding, visit func(syntax.Expr, *binding) error) error {
	var parts []syntax.Expr
	switch x := x.(type) {
	case *syntax.Name:
		if locals.find(x.Text) == nil {
			return visit(x, locals)
		}
	case *syntax.Table:
		return visit(x, locals)
	case *syntax.Negation:
		parts = append(parts, x.X)
	case *syntax.Chain:
		parts = append(parts, x.First)
		for _, link := range x.Links {
			parts = append(parts, link.X)
		}
	case *syntax.Call:
		if err := visit(x, locals); err != nil {
			return err
		}
		for _, arg := range x.Args {
			parts = append(parts, arg.Value)
		}
	case *syntax.Index:
		if err := visit(x, locals); err != nil {
			return err
		}
		parts = append(append(parts, x.X), x.Indices...)
	case *syntax.List:
		parts = x.Items
	case *syntax.Comprehension:
		if err := walk(x.Body, &binding{name: x.Var.Text, outer: locals}, visit); err != nil {
			return err
		}
		parts = append(parts, x.Over)
	}
	for _, part := range parts {
		if err := walk(part, locals, visit); err != nil {
			return err
		}
	}
	return nil
}

// walkStatement is walk over all the expressions of a statement.
func walkStatement(s *syntax.Statement, visit func(syntax.Expr, *binding) error) error {
	if s.Keyword == syntax.Method {
		return nil
	}
	if s.Type != nil {
		if err := walk(&syntax.List{Items: slices.Concat(s.Type.Args, s.Type.Axes())}, nil, visit); err != nil {
			return err
		}
	}
	var locals *binding
	for _, formal := range s.Formals {
		if err := walk(formal.Default, locals, visit); err != nil {
			return err
		}
		locals = &binding{name: formal.Name.Text, outer: locals}
	}
	return walk(s.Value, locals, visit)
}

func (f *File) resolveStatement(d *definition) error {
	if len(d.Formals) > syntax.MaxNesting {
		return d.Name.Errorf("a function takes at most %d arguments: pass a vector", syntax.MaxNesting)
	}
	if d.Type != nil {
		if err := f.checkType(d); err != nil {
			return err
		}
	}
	return walkStatement(d.Statement, f.resolver(d.unit))
}

// resolver returns the visitor that refuses names which a unit cannot see.
func (f *File) resolver(u *unit) func(syntax.Expr, *binding) error {
	return func(x syntax.Expr, locals *binding) error {
		switch x := x.(type) {
		case *syntax.Name:
			if f.value(u, x.Text) == nil {
				return f.unknownValue(u, x, locals)
			}
		case *syntax.Call:
			if _, builtIn := plugin.Find[Function](f.registry, x.Func); !builtIn && f.function(u, x.Func) == nil {
				return f.unknownFunction(u, x, locals)
			}
		}
		return nil
	}
}

func (f *File) valueNames(u *unit, locals *binding) []string {
	var names []string
	for b := locals; b != nil; b = b.outer {
		names = append(names, b.name)
	}
	return slices.Concat(names, slices.Sorted(maps.Keys(u.values)), slices.Sorted(maps.Keys(f.prelude.values)))
}

func (f *File) functionNames(u *unit) []string {
	return slices.Concat(slices.Sorted(maps.Keys(u.functions)), plugin.Names[Function](f.registry), slices.Sorted(maps.Keys(f.prelude.functions)))
}

// Names returns every value and function in scope, for completion.
func (f *File) Names() []string {
	return slices.Compact(slices.Sorted(slices.Values(append(f.valueNames(f.main, nil), f.functionNames(f.main)...))))
}

// Undefined returns each use in x of a value that the file does not define.
func (f *File) Undefined(x syntax.Expr) (names []string) {
	_ = walk(x, nil, func(x syntax.Expr, _ *binding) error {
		if name, ok := x.(*syntax.Name); ok && f.value(f.main, name.Text) == nil {
			names = append(names, name.Text)
		}
		return nil
	})
	return names
}

func (f *File) unknownValue(u *unit, name *syntax.Name, locals *binding) error {
	hint := suggest.Hint(name.Text, f.valueNames(u, locals))
	_, isForeign := foreignValues[name.Text]
	switch {
	case hint != "":
	case slices.Contains(f.functionNames(u), name.Text):
		hint = fmt.Sprintf(": call the function as %s(...), or declare a value with param or const", name.Text)
	case isForeign:
		hint = ": " + foreignValues[name.Text]
	case u != f.main:
		hint = ": an imported file cannot see the model's names, so pass it as an argument"
	default:
		hint = ": declare it with data, given, param, const or let"
	}
	return name.Errorf("unknown name %q%s", name.Text, hint)
}

func (f *File) unknownFunction(u *unit, call *syntax.Call, locals *binding) error {
	if locals.find(call.Func) != nil || f.value(u, call.Func) != nil {
		return call.Errorf("%s is a value, not a function: write %[1]s * (...) to multiply, or %[1]s[i] for an entry", call.Func)
	}
	var hints []string
	module := f.moduleWith(call.Func)
	if module != "" {
		hints = append(hints, fmt.Sprintf("add import %q", module))
	}
	if advice, ok := foreignFunctions[call.Func]; ok {
		hints = append(hints, "write "+advice)
	}
	if hints != nil {
		return call.Errorf("unknown function %q: %s", call.Func, strings.Join(hints, ", or "))
	}
	hint := suggest.Hint(call.Func, f.functionNames(u))
	if hint != "" {
		return call.Errorf("unknown function %q%s", call.Func, hint)
	}
	var importable []string
	for _, entry := range Catalogue(f.registry) {
		importable = append(importable, entry.Name)
	}
	if name, ok := suggest.Closest(call.Func, importable); ok {
		return call.Errorf("unknown function %q; did you mean %q, from import %q?", call.Func, name, f.moduleWith(name))
	}
	return call.Errorf("unknown function %q: define it, as in fn %[1]s(a) = ..., or see msdc plugins for those that exist", call.Func)
}

// moduleWith names a module whose import would bring the function.
func (f *File) moduleWith(name string) string {
	for _, entry := range Catalogue(f.registry) {
		if entry.Name == name {
			return entry.Import
		}
	}
	return ""
}

var foreignValues = map[string]string{
	"e": "write exp(1), or exp(x) for e^x", "I": "write eye(d) for the identity, or declare it",
	"Inf": "write inf", "infinity": "write inf", "true": "write 1", "True": "write 1", "TRUE": "write 1",
	"false": "write 0", "False": "write 0", "FALSE": "write 0",
}

var foreignFunctions = map[string]string{
	"c": "a vector as [1, 2]", "array": "a vector as [1, 2]", "matrix": "a matrix by rows, as [[1, 0], [0, 1]]",
	"t": "transpose(A)", "tr": "trace(A)", "ln": "log(x)", "pow": "a^b", "power": "a^b", "square": "x^2",
	"ifelse": "where(test, a, b)", "pmax": "max(a, b)", "pmin": "min(a, b)", "maximum": "max(a, b)", "minimum": "min(a, b)",
	"len": "size(x)", "length": "size(x)", "nrow": "size(A, 1)", "ncol": "size(A, 2)", "identity": "eye(d)",
	"range": "1..n, which includes both ends", "seq": "1..n", "arange": "1..n", "rep": "value * ones(n)",
	"std": "sd(x)", "det": "exp(logdet(A))", "matmul": "A @ B", "crossprod": "transpose(A) @ B",
	"gamma": "exp(lgamma(x)) for the gamma function", "gammaln": "lgamma(x)", "factorial": "exp(lgamma(n + 1))",
	"expit": "sigmoid(x)", "plogis": "sigmoid(x)", "inv_logit": "sigmoid(x)", "pnorm": "normal_cdf(x)",
	"arctan": "atan(x)", "arcsin": "asin(x)", "arccos": "acos(x)", "arcsinh": "asinh(x)", "fabs": "abs(x)",
	"kv": "besselk(order, x)", "besselK": "besselk(order, x), with the order first", "rbf": "gaussian(u, v)",
	"read": `the name of a file in quotes, as in read("file.csv")`, "iv": "besseli(order, x)", "besselI": "besseli(order, x), with the order first",
	"dnorm": `normal(x, mu, sigma), from import "densities", for the log-density`,
}
