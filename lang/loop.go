package lang

import (
	"errors"
	"slices"

	"msd/lang/syntax"
	"msd/symbolic"
)

// An unrollError asks the loop with this index to start again, turn by turn.
type unrollError struct{ index symbolic.Index }

func (unrollError) Error() string { return "a loop must be unrolled" }

// loopIndices returns the indices of the loops on which t depends.
func loopIndices(t symbolic.Tensor) []symbolic.Index {
	return slices.DeleteFunc(t.Body.Indices(), func(i symbolic.Index) bool { return slices.Contains(t.Axes, i) })
}

// requireUnrolled returns an unrollError if t depends on a loop.
func requireUnrolled(t symbolic.Tensor) error {
	loops := loopIndices(t)
	if len(loops) > 0 {
		return unrollError{loops[0]}
	}
	return nil
}

func empty() symbolic.Tensor {
	return symbolic.Tensor{Axes: []symbolic.Index{symbolic.NewIndex(0)}, Body: symbolic.Num(0)}
}

// A reducer is a Function that Reduces, ready to apply. The zero reducer keeps all items.
type reducer struct {
	name  string
	adds  bool
	apply func(symbolic.Tensor) (symbolic.Tensor, error)
}

// parts elaborates the argument of a reduction. Of several loops, the inner ones
// are reduced on their own, so that they stay whole even if their lengths differ.
func (e *elaborator) parts(x syntax.Expr, env env, reduce reducer) (symbolic.Tensor, error) {
	if loop, ok := x.(*syntax.Comprehension); ok && (env.pads || e.innerLoop(loop, env, reduce) != nil) {
		return e.comprehension(loop, env, reduce)
	}
	return e.maybeEmpty(x, env)
}

// comprehension first elaborates the body once, with the loop's variable standing
// for all its values along a new index. If anything in the body needs the value of one turn, it fails
// with an unrollError. Several loops are then tried as one, then inner sums as padded ones, and at last the body is elaborated for each turn.
func (e *elaborator) comprehension(x *syntax.Comprehension, env env, reduce reducer) (symbolic.Tensor, error) {
	over, err := e.maybeEmpty(x.Over, env)
	switch {
	case err != nil && env.pads && reduce.adds:
		return e.paddedSum(x, env, err)
	case err != nil:
		return none, err
	case over.Rank() == 0:
		return none, x.Over.At().Errorf("a loop runs over a range or a vector, not a number: write 1..n")
	case over.Size() == 0:
		return empty(), nil
	}
	turn := func(i symbolic.Index) (symbolic.Tensor, error) {
		inner := env.with(x.Var.Text, symbolic.Tensor{Axes: over.Axes[1:], Body: over.Body.Replace(over.Axes[0], i)})
		inner.expanding = inner.expanding || i.Fixed()
		if !x.Flatten {
			return e.expr(x.Body, inner)
		}
		item, err := e.parts(x.Body, inner, reduce)
		if err != nil || reduce.apply == nil || item.Size() == 0 {
			return item, err
		}
		return reduce.apply(item)
	}
	joined := x.Flatten && reduce.apply == nil
	i := symbolic.NewIndex(over.Axes[0].Size)
	if !joined {
		item, err := turn(i)
		if !errors.Is(err, unrollError{i}) {
			return along(i, item), err
		}
		env.expanding = true
	}
	if all, ok, err := e.asOneLoop(x, env, reduce); ok || err != nil {
		return all, err
	}
	if !joined && !env.pads && i.Size > maxWrittenOut {
		spent := e.spent
		env.pads = true
		if item, err := turn(i); err == nil {
			return along(i, item), nil
		}
		env.pads, e.spent = false, spent
	}
	var items []symbolic.Tensor
	for k := range i.Size {
		item, err := turn(symbolic.Position(k))
		switch {
		case err != nil:
			return none, err
		case joined:
			if err := e.spend(x.Span, item.Axes[0].Size); err != nil {
				return none, err
			}
			items = append(items, Items(item)...)
		case item.Size() > 0:
			items = append(items, item)
		}
	}
	if len(items) == 0 {
		return empty(), nil
	}
	for _, item := range items {
		if err := checkItem(x.Span, items[0], item); err != nil {
			return none, err
		}
	}
	return symbolic.List(items...), nil
}

// along returns the items of all the turns of a loop.
func along(i symbolic.Index, item symbolic.Tensor) symbolic.Tensor {
	return symbolic.Tensor{Axes: append([]symbolic.Index{i}, item.Axes...), Body: item.Body}
}

// Items returns the entries of a vector, or the rows of a matrix.
func Items(t symbolic.Tensor) []symbolic.Tensor {
	items := make([]symbolic.Tensor, t.Axes[0].Size)
	for k := range items {
		items[k] = symbolic.Tensor{Axes: t.Axes[1:], Body: t.Body.Replace(t.Axes[0], symbolic.Position(k))}
	}
	return items
}
