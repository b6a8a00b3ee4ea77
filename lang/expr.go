package lang

import (
	"fmt"
	"slices"

	"msd/lang/syntax"
	"msd/symbolic"
)

// none is the value that goes with an error.
var none symbolic.Tensor

// maxRank is that of an array of matrices.
const maxRank = 3

// An env is where an expression stands.
type env struct {
	unit      *unit
	locals    *binding
	mode      mode
	skipped   skipTest // nil where every turn counts
	pads      bool     // whether a sum over a range whose length varies takes the longest, with terms of 0
	expanding bool     // inside a function or an unrolled loop, where work counts against MaxExpansion
}

func (env env) with(name string, value symbolic.Tensor) env {
	env.locals = &binding{name, value, env.locals}
	return env
}

// expr elaborates an expression that must have at least one entry.
func (e *elaborator) expr(x syntax.Expr, env env) (symbolic.Tensor, error) {
	t, err := e.maybeEmpty(x, env)
	if err == nil && t.Size() == 0 {
		return none, x.At().Errorf("this is empty, because a range ends before it begins: only a sum or a product may be")
	}
	return t, err
}

func (e *elaborator) maybeEmpty(x syntax.Expr, env env) (symbolic.Tensor, error) {
	if env.expanding {
		if err := e.spend(x.At(), 1); err != nil {
			return none, err
		}
	}
	if e.depth >= MaxDepth {
		return none, tooDeep(x.At())
	}
	e.depth++
	t, err := e.dispatch(x, env)
	e.depth--
	if err != nil {
		return none, err
	}
	return t, checkValue(x.At(), t)
}

// checkValue refuses a value of too many axes or entries. An array of matrices counts as a matrix in a loop.
func checkValue(at syntax.Span, t symbolic.Tensor) error {
	switch {
	case t.Rank() > maxRank:
		return at.Errorf("this has %d axes, but a value is a number, a vector, a matrix or an array of matrices", t.Rank())
	case t.Rank() == maxRank && t.Size() > MaxEntries:
		return at.Errorf("this has %d entries, and the limit is %d: check the sizes and ranges", t.Size(), MaxEntries)
	case t.Rank() == maxRank:
		t.Axes = t.Axes[1:]
	}
	return checkSize(at, t)
}

func (e *elaborator) dispatch(x syntax.Expr, env env) (symbolic.Tensor, error) {
	switch x := x.(type) {
	case *syntax.Number:
		return symbolic.Scalar(symbolic.Num(x.Value)), nil
	case *syntax.Name:
		local := env.locals.find(x.Text)
		if local != nil {
			return local.value, nil
		}
		return e.name(x, env)
	case *syntax.Negation:
		t, err := e.expr(x.X, env)
		if err != nil {
			return none, err
		}
		return t.Map(symbolic.Neg), nil
	case *syntax.Chain:
		return e.chain(x, env)
	case *syntax.Call:
		return e.call(x, env)
	case *syntax.Table:
		return e.table(x)
	case *syntax.Index:
		if len(x.Indices) > maxRank {
			return none, x.Indices[maxRank].At().Errorf("no value takes more than three indices: to pick several entries, write x[[1, 3]]")
		}
		return e.index(x, env)
	case *syntax.List:
		return e.list(x, env)
	case *syntax.Comprehension:
		return e.comprehension(x, env, reducer{})
	}
	return none, x.At().Errorf("a colon stands only as an index, as in A[:, 1]")
}

func (e *elaborator) list(x *syntax.List, env env) (symbolic.Tensor, error) {
	items := make([]symbolic.Tensor, len(x.Items))
	for k, item := range x.Items {
		var err error
		if items[k], err = e.expr(item, env); err != nil {
			return none, err
		}
		if err := checkItem(item.At(), items[0], items[k]); err != nil {
			return none, err
		}
	}
	return symbolic.List(items...), nil
}

func checkItem(at syntax.Span, first, item symbolic.Tensor) error {
	if slices.Equal(first.Shape(), item.Shape()) {
		return nil
	}
	return at.Errorf("this is %s, but the first item is %s: all must have one shape (to join vectors, write concat(a, b))",
		Describe(item.Shape()), Describe(first.Shape()))
}

// Describe puts a shape in words: "a number", "a vector of 3", "a 2×3 matrix" or "an array of 4 2×3 matrices".
func Describe(shape []int) string {
	switch len(shape) {
	case 0:
		return "a number"
	case 1:
		return fmt.Sprintf("a vector of %d", shape[0])
	case 2:
		return fmt.Sprintf("a %d×%d matrix", shape[0], shape[1])
	}
	return fmt.Sprintf("an array of %d %d×%d matrices", shape[0], shape[1], shape[2])
}

// mismatch finds two tensors that cannot be combined entry by entry.
func mismatch(tensors []symbolic.Tensor) (a, b int, found bool) {
	a = slices.IndexFunc(tensors, func(t symbolic.Tensor) bool { return t.Rank() > 0 })
	b = slices.IndexFunc(tensors, func(t symbolic.Tensor) bool {
		return t.Rank() > 0 && !slices.Equal(t.Shape(), tensors[a].Shape())
	})
	return a, b, b >= 0
}
