package lang

import (
	"math"
	"slices"

	"msd/lang/syntax"
	"msd/symbolic"
)

// numbers returns the entries of a value that must be constant. The subject names it in errors.
func (e *elaborator) numbers(at syntax.Span, subject string, t symbolic.Tensor) ([]float64, error) {
	vars := t.Body.Vars
	if len(vars) > 0 {
		return nil, at.Errorf("%s must be a constant, but it depends on %s", subject, describeVar(vars[0]))
	}
	if err := requireUnrolled(t); err != nil {
		return nil, err
	}
	if x, ok := t.Body.Number(); ok && t.Rank() == 0 {
		return []float64{x}, nil
	}
	entries := t.Size()
	for _, n := range symbolic.Nodes(func(n *symbolic.Node) bool { return n.Op != symbolic.OpConst }, t.Body) {
		entries += symbolic.Elements(n.Shape) + entriesPerOperation/4
	}
	if err := e.spend(at, entries/entriesPerOperation); err != nil {
		return nil, err
	}
	return symbolic.Evaluate(t, nil), nil
}

func describeVar(v *symbolic.Var) string {
	if v.Role == symbolic.Parameter {
		return "the parameter " + v.Name
	}
	return "the variable " + v.Name
}

func (e *elaborator) number(at syntax.Span, subject string, t symbolic.Tensor) (float64, error) {
	if t.Rank() > 0 {
		return 0, at.Errorf("%s must be a number, not %s", subject, Describe(t.Shape()))
	}
	values, err := e.numbers(at, subject, t)
	if err != nil {
		return 0, err
	}
	return values[0], checkFinite(at, subject, values)
}

func notFinite(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }

func checkFinite(at syntax.Span, subject string, values []float64) error {
	k := slices.IndexFunc(values, notFinite)
	if k >= 0 {
		return at.Errorf("%s comes to %v: look for a division by zero, an overflow, or the log or root of a negative number", subject, values[k])
	}
	return nil
}

// whole rounds a number that is whole but for rounding errors.
func whole(at syntax.Span, subject string, x float64) (int, error) {
	rounded := math.Round(x)
	switch {
	case !(math.Abs(x-rounded) <= 1e-9):
		return 0, at.Errorf("%s must be a whole number, not %v", subject, x)
	case math.Abs(x) > 1e9:
		return 0, at.Errorf("%s is %v, far past the limit of %d entries along one axis", subject, x, MaxDimension)
	}
	return int(rounded), nil
}

func (e *elaborator) integer(at syntax.Span, subject string, t symbolic.Tensor) (int, error) {
	x, err := e.number(at, subject, t)
	if err != nil {
		return 0, err
	}
	return whole(at, subject, x)
}

// inEachTurn returns the values of a whole number in all turns of some loops.
func (e *elaborator) inEachTurn(at syntax.Span, subject string, t symbolic.Tensor, loops []symbolic.Index) ([]int, error) {
	if len(loops) == 0 || t.Rank() > 0 {
		n, err := e.integer(at, subject, t)
		return []int{n}, err
	}
	values, err := e.numbers(at, subject, symbolic.Tensor{Axes: loops, Body: t.Body})
	integers := make([]int, len(values))
	for k := 0; k < len(values) && err == nil; k++ {
		integers[k], err = whole(at, subject, values[k])
	}
	return integers, err
}

func (e *elaborator) dimension(at syntax.Span, subject string, t symbolic.Tensor) (int, error) {
	n, err := e.integer(at, subject, t)
	if err == nil && (n < 1 || n > MaxDimension) {
		return 0, at.Errorf("%s must be from 1 to %d, not %d", subject, MaxDimension, n)
	}
	return n, err
}

// fixed returns the entries of a const or a start.
func (e *elaborator) fixed(x syntax.Expr, u *unit, subject string) (symbolic.Tensor, []float64, error) {
	t, err := e.expr(x, env{unit: u, mode: wholeSample})
	if err != nil {
		return none, nil, err
	}
	vars := t.Body.Vars
	if t.Body.Parametric {
		v := vars[slices.IndexFunc(vars, func(v *symbolic.Var) bool { return v.Role == symbolic.Parameter })]
		return none, nil, e.blame(&definition{&syntax.Statement{Value: x}, u}, v).Errorf(
			"%s cannot depend on the parameter %s: a const or a start is fixed before the fit, and let names a formula", subject, v.Name)
	} else if len(vars) > 0 {
		return none, nil, x.At().Errorf("%s would differ from row to row: summarise the sample, as in median(%s), or name a formula with let", subject, vars[0].Name)
	}
	values, err := e.numbers(x.At(), subject, t)
	if err != nil {
		return none, nil, err
	}
	if u == e.prelude { // which defines inf
		return t, values, nil
	}
	return t, values, e.checkMeant(x.At(), subject, values)
}

// checkMeant is checkFinite, but passes an infinity in a definition that is written with inf.
func (e *elaborator) checkMeant(at syntax.Span, subject string, values []float64) error {
	err := checkFinite(at, subject, values)
	if err != nil && !slices.ContainsFunc(values, math.IsNaN) && e.reached([]*reads{e.reading})[e.infinity()] {
		return nil
	}
	return err
}

// infinity returns the definition of inf.
func (f *File) infinity() *definition { return f.prelude.values["inf"] }

// checkDefined refuses a formula that holds an infinite or undefined number outside any branch.
func checkDefined(at syntax.Span, subject string, t symbolic.Tensor) error {
	for _, n := range symbolic.Nodes(func(n *symbolic.Node) bool { return n.Op != symbolic.OpWhere }, t.Body) {
		for _, values := range [][]float64{n.Data, n.Weights, {n.Offset}} {
			if err := checkFinite(at, "a constant in "+subject, values); err != nil {
				return err
			}
		}
	}
	return nil
}
