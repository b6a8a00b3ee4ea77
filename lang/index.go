package lang

import (
	"errors"
	"fmt"

	"msd/lang/syntax"
	"msd/symbolic"
)

var errOutOfRange = errors.New("is out of range")

func (e *elaborator) index(x *syntax.Index, env env) (symbolic.Tensor, error) {
	t, err := e.expr(x.X, env)
	if err != nil {
		return none, err
	}
	name := operand{Link: syntax.Link{X: x.X}}.nameOr("the value")
	if len(x.Indices) > t.Rank() {
		advice := []string{"it takes no index", "it takes one index (to pick several entries, write x[[1, 3]])", "it takes two indices at most"}
		return none, x.Indices[t.Rank()].At().Errorf("%s is %s: %s", name, Describe(t.Shape()), advice[t.Rank()])
	}
	for axis := len(x.Indices) - 1; axis >= 0; axis-- {
		if _, every := x.Indices[axis].(*syntax.Every); every {
			continue
		}
		positions, err := e.maybeEmpty(x.Indices[axis], env)
		if err != nil {
			return none, err
		}
		if t, err = e.pick(x.Indices[axis].At(), name, t, axis, positions); err != nil {
			return none, err
		}
	}
	return t, nil
}

// pick indexes one axis of t, by a number or a vector. Consecutive positions,
// as in x[2..d] or x[i + 1], only shift an index.
func (e *elaborator) pick(at syntax.Span, name string, t symbolic.Tensor, axis int, positions symbolic.Tensor) (symbolic.Tensor, error) {
	loops := loopIndices(positions)
	switch {
	case positions.Rank() > 1:
		return none, at.Errorf("an index is a number or a vector, not %s", Describe(positions.Shape()))
	case positions.Size() == 0:
		return empty(), nil
	case len(positions.Body.Vars) == 0 && len(loops)+positions.Rank() > 1:
		return none, requireUnrolled(positions)
	}
	picked, err := e.positions(at, name, symbolic.Tensor{Axes: append(loops, positions.Axes...), Body: positions.Body}, t.Axes[axis].Size)
	consecutive := err == nil
	for k, position := range picked {
		consecutive = consecutive && position == picked[0]+k
	}
	if !consecutive && len(loops) > 0 && len(positions.Body.Vars) == 0 {
		return none, requireUnrolled(positions)
	}
	if err != nil {
		return none, err
	}
	axes := append([]symbolic.Index(nil), t.Axes[:axis]...)
	var body symbolic.Expr
	i := symbolic.NewIndex(len(picked))
	switch {
	case len(loops) > 0:
		body = t.Body.Replace(t.Axes[axis], loops[0].Shift(picked[0]))
	case positions.Rank() == 0:
		body = t.Body.Replace(t.Axes[axis], symbolic.Position(picked[0]))
	case consecutive:
		axes, body = append(axes, i), t.Body.Replace(t.Axes[axis], i.Shift(picked[0]))
	default:
		if err := e.spend(at, len(picked)); err != nil {
			return none, err
		}
		entries := make([]symbolic.Expr, len(picked))
		for k, position := range picked {
			entries[k] = t.Body.Replace(t.Axes[axis], symbolic.Position(position))
		}
		axes, body = append(axes, i), symbolic.Stack(i, entries...)
	}
	return symbolic.Tensor{Axes: append(axes, t.Axes[axis+1:]...), Body: body}, nil
}

// positions returns the values of an index, counted from 0.
func (e *elaborator) positions(at syntax.Span, name string, index symbolic.Tensor, size int) ([]int, error) {
	values, err := e.numbers(at, "an index", index)
	if err != nil {
		return nil, err
	}
	positions := make([]int, len(values))
	for k, value := range values {
		position, err := whole(at, "an index", value)
		if err != nil {
			return nil, err
		}
		if position < 1 || position > size {
			advice := fmt.Sprintf("%s has %d entries here", name, size)
			if position < 1 {
				advice = fmt.Sprintf("indices start at 1, and the last of %s is %d", name, size)
			}
			return nil, at.Errorf("the index %d %w: %s", position, errOutOfRange, advice)
		}
		positions[k] = position - 1
	}
	return positions, nil
}
