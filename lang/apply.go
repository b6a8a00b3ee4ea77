package lang

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"msd/internal/suggest"
	"msd/lang/syntax"
	"msd/plugin"
	"msd/symbolic"
)

func (e *elaborator) call(x *syntax.Call, env env) (symbolic.Tensor, error) {
	d := e.function(env.unit, x.Func)
	if d != nil {
		return e.callDefined(x, d, env)
	}
	f, _ := plugin.Find[Function](e.registry, x.Func)
	return e.callPlugin(x, f, env)
}

// match returns the expression given for each formal, or nil where its default applies.
func match(x *syntax.Call, formals []string) ([]syntax.Expr, error) {
	usage := func() string { return signature(x.Func, formals) }
	var names []string
	for _, formal := range formals {
		if formal != "..." {
			name, _ := splitFormal(formal)
			names = append(names, name)
		}
	}
	given, named := make([]syntax.Expr, len(names)), false
	for position, arg := range x.Args {
		k := slices.Index(names, arg.Name.Text)
		switch {
		case arg.Name.Text == "" && named:
			return nil, arg.Value.At().Errorf("an argument without a name cannot follow one with a name: name it too, as in %s", usage())
		case arg.Name.Text == "" && position < len(names):
			given[position] = arg.Value
		case arg.Name.Text == "" && len(names) < len(formals):
			given = append(given, arg.Value)
		case arg.Name.Text == "":
			return nil, arg.Value.At().Errorf("too many arguments for %s", usage())
		case k < 0:
			return nil, arg.Name.Errorf("%s has no argument %q%s", usage(), arg.Name.Text, suggest.Hint(arg.Name.Text, names))
		case given[k] != nil:
			return nil, arg.Name.Errorf("the argument %s of %s is given twice", names[k], usage())
		default:
			given[k], named = arg.Value, true
		}
	}
	for k, name := range names {
		_, fallback := splitFormal(formals[k])
		if given[k] == nil && fallback == "" {
			return nil, x.Errorf("the argument %s of %s is missing", name, usage())
		}
	}
	return given, nil
}

func splitFormal(formal string) (name, fallback string) {
	name, fallback, _ = strings.Cut(formal, "=")
	return strings.TrimSpace(name), strings.TrimSpace(fallback)
}

func (e *elaborator) callDefined(x *syntax.Call, d *definition, env env) (symbolic.Tensor, error) {
	given, err := match(x, formalsOf(d.Statement))
	if err != nil {
		return none, err
	}
	args := make([]*symbolic.Tensor, len(given))
	for k, arg := range given {
		if arg != nil {
			value, err := e.expr(arg, env)
			if err != nil {
				return none, err
			}
			args[k] = &value
		}
	}
	if err := e.enter(x.Span, d); err != nil {
		return none, err
	}
	defer e.leave()
	value, err := e.expand(d, args, env)
	if err != nil && d.unit.library && d.Source != x.Source {
		return none, moved(err, d.Source, x.Span, signature(x.Func, formalsOf(d.Statement)))
	}
	fault := (*syntax.Error)(nil)
	if errors.As(err, &fault) && !d.unit.library && len(e.active) <= 2 {
		return none, fault.Span.Errorf("%w (in %s, called at %v)", fault.Err, x.Func, x.Place())
	}
	return value, err
}

// expand elaborates the body of a function. A nil argument takes its default.
func (e *elaborator) expand(d *definition, args []*symbolic.Tensor, caller env) (symbolic.Tensor, error) {
	inner := env{unit: d.unit, mode: caller.mode, skipped: caller.skipped, pads: caller.pads, expanding: true}
	if d.unit.library {
		inner.mode = min(caller.mode, statistics)
	}
	for k, formal := range d.Formals {
		if args[k] == nil {
			value, err := e.expr(formal.Default, inner)
			if err != nil {
				return none, err
			}
			args[k] = &value
		}
		inner = inner.with(formal.Name.Text, *args[k])
	}
	return e.expr(d.Value, inner)
}

// moved shows a fault in text that the user cannot see at the call that led to it.
func moved(err error, from *syntax.Source, to syntax.Span, usage string) error {
	fault := (*syntax.Error)(nil)
	if errors.As(err, &fault) && fault.Span.Source == from {
		return to.Errorf("in %s: %w", usage, fault.Err)
	}
	return err
}

func (e *elaborator) callPlugin(x *syntax.Call, f Function, env env) (symbolic.Tensor, error) {
	given, err := match(x, f.Args)
	if err != nil {
		return none, err
	}
	c := &Call{Name: f.Name, e: e, env: env, span: x.Span}
	for k, arg := range given {
		name, fallback := fmt.Sprint("argument ", k+1), ""
		if k < len(f.Args) && f.Args[k] != "..." {
			name, fallback = splitFormal(f.Args[k])
		}
		var value symbolic.Tensor
		place := x.Span
		if arg == nil {
			value, err = c.defaultValue(f, fallback)
		} else {
			value, err = c.argument(f, arg, len(given) == 1)
			place = arg.At()
		}
		if err != nil {
			return none, err
		}
		c.Args, c.places, c.names = append(c.Args, value), append(c.places, place), append(c.names, name)
	}
	return c.apply(f)
}

func (c *Call) apply(f Function) (symbolic.Tensor, error) {
	value, err := f.Apply(c)
	if err != nil && !errors.As(err, new(*syntax.Error)) && !errors.As(err, new(unrollError)) {
		return none, c.span.Errorf("%s: %w", f.Name, err)
	}
	return value, err
}

func (c *Call) argument(f Function, arg syntax.Expr, alone bool) (symbolic.Tensor, error) {
	env := c.env
	if f.Statistic {
		env.mode = min(env.mode, eachRow)
	}
	if f.Reduces && alone {
		return c.e.parts(arg, env, reducer{f.Name, f.Adds, func(part symbolic.Tensor) (symbolic.Tensor, error) {
			inner := *c
			inner.Args, inner.places, inner.names = []symbolic.Tensor{part}, []syntax.Span{arg.At()}, f.Args[:1]
			return inner.apply(f)
		}})
	}
	if f.Skips != nil {
		env.skipped = c.skipTest(f)
	}
	value, err := c.e.expr(arg, env)
	if errors.Is(err, errOutOfRange) && f.Skips != nil && f.Skips(c.Args) {
		return symbolic.Scalar(symbolic.Num(0)), nil
	}
	return value, err
}

// skipTest returns the test of whether f, or a function around it, skips the argument that follows those of the call so far.
func (c *Call) skipTest(f Function) skipTest {
	earlier := c.Args
	return func(loops, at []symbolic.Index) bool {
		args := slices.Clone(earlier)
		for k, arg := range args {
			args[k].Body = arg.Body.Rename(loops, at)
			if values, err := c.e.numbers(c.span, "a test", args[k]); err == nil {
				args[k] = symbolic.Constant(arg.Shape(), values)
			}
		}
		return f.Skips(args) || c.env.skipped != nil && c.env.skipped(loops, at)
	}
}

func (c *Call) defaultValue(f Function, text string) (symbolic.Tensor, error) {
	inner := env{unit: c.e.prelude, mode: min(c.env.mode, statistics), expanding: true}
	for k, arg := range c.Args {
		inner = inner.with(c.names[k], arg)
	}
	x, err := syntax.ParseExpr(f.Name, text)
	if err != nil {
		return none, err
	}
	if err := walk(x, inner.locals, c.e.resolver(inner.unit)); err != nil {
		return none, err
	}
	value, err := c.e.expr(x, inner)
	return value, moved(err, x.At().Source, c.span, signature(f.Name, f.Args))
}
