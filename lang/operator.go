package lang

import (
	"slices"

	"msd/lang/syntax"
	"msd/symbolic"
)

// An operand is a value with the operator before it, if it has one.
type operand struct {
	syntax.Link
	value symbolic.Tensor
}

func (e *elaborator) chain(x *syntax.Chain, env env) (symbolic.Tensor, error) {
	var run []operand // since the last matrix product
	for _, link := range append([]syntax.Link{{X: x.First}}, x.Links...) {
		value, err := e.expr(link.X, env)
		if err != nil {
			return none, err
		}
		if link.Op != "@" {
			run = append(run, operand{link, value})
			continue
		}
		left, err := combine(x.Level, run)
		if err != nil {
			return none, err
		}
		if value, err = matrixProduct(link.Span, left, value); err != nil {
			return none, err
		}
		if err := checkValue(link.Span, value); err != nil {
			return none, err
		}
		run = []operand{{value: value}}
	}
	if x.Level == syntax.Range {
		return e.rangeOf(run[0], run[1])
	}
	if x.Level == syntax.Power && len(run[1].value.Body.Vars) == 0 { // each exponent gets its own formula
		if err := e.spend(x.Span, symbolic.Elements(run[1].value.Body.Shape)-1); err != nil {
			return none, err
		}
	}
	return combine(x.Level, run)
}

func matrixProduct(at syntax.Span, a, b symbolic.Tensor) (symbolic.Tensor, error) {
	switch {
	case a.Rank() == 0 || b.Rank() == 0:
		return none, at.Errorf("@ multiplies vectors and matrices, but this is %s times %s: write *", Describe(a.Shape()), Describe(b.Shape()))
	case b.Rank() == maxRank:
		return none, at.Errorf("the right side of @ is %s: pick one of them, as in S[k]", Describe(b.Shape()))
	case a.Axes[a.Rank()-1].Size != b.Axes[0].Size:
		return none, at.Errorf("cannot multiply %s by %s: the inner sizes, %d and %d, must agree",
			Describe(a.Shape()), Describe(b.Shape()), a.Axes[a.Rank()-1].Size, b.Axes[0].Size)
	}
	return symbolic.MatMul(a, b), nil
}

// combine applies a run of operators of one level, entry by entry.
func combine(level syntax.Level, run []operand) (symbolic.Tensor, error) {
	values := make([]symbolic.Tensor, len(run))
	for k, o := range run {
		values[k] = o.value
	}
	if a, b, found := mismatch(values); found {
		advice := "they must have one shape, or one must be a number"
		if run[b].Op == "*" && values[a].Rank() != values[b].Rank() {
			advice = "for a matrix product, write @"
		}
		return none, run[b].Errorf("%q works entry by entry, but %s is %s and %s is %s: %s", run[b].Op,
			run[a].nameOr("the left side"), Describe(values[a].Shape()), run[b].nameOr("the right side"), Describe(values[b].Shape()), advice)
	}
	return symbolic.Zip(func(entries ...symbolic.Expr) symbolic.Expr {
		switch level {
		case syntax.Sum:
			return sum(run, entries)
		case syntax.Product:
			return product(run, entries)
		case syntax.Power:
			return symbolic.Power(entries[0], entries[1])
		}
		return test(run, entries)
	}, values...), nil
}

func (o operand) nameOr(otherwise string) string {
	if name, ok := o.X.(*syntax.Name); ok {
		return name.Text
	}
	return otherwise
}

func sum(run []operand, terms []symbolic.Expr) symbolic.Expr {
	signs := slices.Repeat([]float64{1}, len(run))
	for k, o := range run {
		if o.Op == "-" {
			signs[k] = -1
		}
	}
	return symbolic.Linear(0, signs, terms)
}

// product divides numbers itself, so that 49 / 49 is exactly 1.
func product(run []operand, entries []symbolic.Expr) symbolic.Expr {
	coefficient := 1.0
	var factors []symbolic.Expr
	for k, entry := range entries {
		x, isNumber := entry.Number()
		switch {
		case isNumber && run[k].Op == "/":
			coefficient /= x
		case isNumber:
			coefficient *= x
		case run[k].Op == "/":
			factors = append(factors, symbolic.Div(symbolic.Num(1), entry))
		default:
			factors = append(factors, entry)
		}
	}
	return symbolic.Mul(append(factors, symbolic.Num(coefficient))...)
}

// test returns 1 where a run of comparisons, as in 0 < x < 1, or of "and" or "or", holds.
func test(run []operand, entries []symbolic.Expr) symbolic.Expr {
	no, yes := symbolic.Num(0), symbolic.Num(1)
	result := entries[0]
	for k := 1; k < len(run); k++ {
		op := run[k].Op
		switch {
		case op == "or":
			result = symbolic.Where(result, yes, entries[k])
		case op == "and":
			result = symbolic.Where(result, entries[k], no)
		case k == 1:
			result = compare(op, entries[0], entries[1])
		default:
			result = symbolic.Where(result, compare(op, entries[k-1], entries[k]), no)
		}
	}
	return result
}

func compare(op string, a, b symbolic.Expr) symbolic.Expr {
	switch op {
	case "<":
		return symbolic.Less(a, b)
	case "<=":
		return symbolic.LessEq(a, b)
	case ">":
		return symbolic.Less(b, a)
	case ">=":
		return symbolic.LessEq(b, a)
	case "==":
		return symbolic.Equal(a, b)
	}
	return symbolic.Not(symbolic.Equal(a, b))
}
