package lang

import (
	"errors"
	"fmt"
	"slices"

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
	picked := selection{Tensor: t}
	for axis := len(x.Indices) - 1; axis >= 0; axis-- {
		if _, every := x.Indices[axis].(*syntax.Every); every {
			continue
		}
		positions, err := e.maybeEmpty(x.Indices[axis], env)
		if err != nil {
			return none, err
		}
		if positions.Size() == 0 {
			return empty(), nil
		}
		if err := e.pick(subscript{x.Indices[axis].At(), name, positions, env.skipped, env.pads}, &picked, axis); err != nil {
			return none, err
		}
	}
	return picked.gather(x.Span)
}

// A selection is a value with some of its subscripts. Those that move with several indices wait, to be gathered together.
type selection struct {
	symbolic.Tensor
	waiting []symbolic.Pick
}

func (s selection) gather(at syntax.Span) (symbolic.Tensor, error) {
	if s.waiting == nil {
		return s.Tensor, nil
	}
	var moving []symbolic.Index
	for _, pick := range s.waiting {
		moving = symbolic.Union(moving, pick.By)
	}
	if err := checkEntries(at, moving); err != nil {
		return none, err
	}
	return symbolic.Tensor{Axes: s.Axes, Body: symbolic.Gather(s.Body, s.waiting...)}, nil
}

// A subscript is the value of one index of the named value.
type subscript struct {
	syntax.Span
	of      string
	value   symbolic.Tensor
	skipped skipTest
	padded  bool // whether its loops may be padded ones, which cannot be written out
}

// A skipTest reports whether an expression goes unused when the loops are at the given positions.
type skipTest func(loops, at []symbolic.Index) bool

// maxWrittenOut is the most entries that are better picked one by one, or turns that are better taken one by one, than through a table.
const maxWrittenOut = 12

// pick indexes one axis of t, by a number or a vector. Consecutive positions, as in x[2..d] or x[i + 1],
// only shift an index, and others run it through a table.
func (e *elaborator) pick(s subscript, t *selection, axis int) error {
	if s.value.Rank() > 1 {
		return s.Errorf("an index is a number or a vector, not %s", Describe(s.value.Shape()))
	}
	loops, from := loopIndices(s.value), t.Axes[axis]
	picked, err := e.positions(s, loops, from.Size)
	if errors.Is(err, errOutOfRange) && len(loops) > 0 && s.skipped != nil {
		return requireUnrolled(s.value)
	}
	if err != nil {
		return err
	}
	own := symbolic.NewIndices(s.value.Shape())
	moving := slices.Concat(loops, own)
	t.Axes = slices.Concat(t.Axes[:axis], own, t.Axes[axis+1:])
	few := maxWrittenOut
	if s.padded {
		few = 0
	}
	short := slices.IndexFunc(loops, func(i symbolic.Index) bool { return i.Size <= few })
	switch {
	case len(moving) == 0:
		t.Body = t.Body.Replace(from, symbolic.Position(picked[0]))
	case len(moving) > 1 && short >= 0:
		return unrollError{loops[short]}
	case len(moving) > 1:
		t.waiting = append(t.waiting, symbolic.Pick{Index: from, Positions: picked, By: moving})
	case len(picked) > few || consecutive(picked):
		t.Body = t.Body.Replace(from, moving[0].Through(picked))
	case len(loops) > 0:
		return requireUnrolled(s.value)
	default:
		entries := make([]symbolic.Expr, len(picked))
		for k, position := range picked {
			entries[k] = t.Body.Replace(from, symbolic.Position(position))
		}
		t.Body = symbolic.Stack(own[0], entries...)
		return e.spend(s.Span, len(picked))
	}
	return nil
}

func consecutive(positions []int) bool {
	for k, position := range positions {
		if position != positions[0]+k {
			return false
		}
	}
	return true
}

// positions returns the values of a subscript in all turns of its loops, counted from 0.
// One that is out of range in a turn that skips it, as x[i - 1] is in where(i > 1, x[i - 1], 0), is moved into range.
func (e *elaborator) positions(s subscript, loops []symbolic.Index, size int) ([]int, error) {
	all := symbolic.Tensor{Axes: slices.Concat(loops, s.value.Axes), Body: s.value.Body}
	values, err := e.numbers(s.Span, "an index", all)
	if err != nil {
		return nil, err
	}
	var positions []int
	for at := range symbolic.Positions(all.Shape()) {
		position, err := whole(s.Span, "an index", values[len(positions)])
		if err != nil {
			return nil, err
		}
		inside := max(1, min(position, size))
		if position != inside && !s.skips(loops, at) {
			advice := fmt.Sprintf("%s has %d entries here", s.of, size)
			if position < 1 {
				advice = fmt.Sprintf("indices start at 1, and the last of %s is %d", s.of, size)
			}
			return nil, s.Errorf("the index %d %w: %s", position, errOutOfRange, advice)
		}
		positions = append(positions, inside-1)
	}
	return positions, nil
}

func (s subscript) skips(loops []symbolic.Index, turns []int) bool {
	at := make([]symbolic.Index, len(loops))
	for k := range at {
		at[k] = symbolic.Position(turns[k])
	}
	return len(loops) > 0 && s.skipped != nil && s.skipped(loops, at)
}
