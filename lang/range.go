package lang

import (
	"errors"
	"slices"

	"msd/lang/syntax"
	"msd/symbolic"
)

// ranges are the values of a..b in each turn of the loops on which its ends depend.
type ranges struct {
	loops         []symbolic.Index
	firsts, lasts []int
}

// A raggedError is for ranges that differ in length, and so are no one vector.
type raggedError struct {
	unrollError
	ranges
}

func (r raggedError) Unwrap() error { return r.unrollError }

// rangeOf keeps the loops around a range whose length is the same in all their turns, as that of a sliding window is.
func (e *elaborator) rangeOf(from, to operand) (_ symbolic.Tensor, err error) {
	r := ranges{loops: symbolic.Union(loopIndices(from.value), loopIndices(to.value))}
	if r.firsts, err = e.inEachTurn(from.X.At(), "the start of a range", from.value, r.loops); err != nil {
		return none, err
	}
	if r.lasts, err = e.inEachTurn(to.X.At(), "the end of a range", to.value, r.loops); err != nil {
		return none, err
	}
	lengths := r.lengths()
	switch length := slices.Max(lengths); {
	case length < 1:
		return empty(), nil
	case length > MaxDimension:
		return none, to.Errorf("this range has %d entries, and the limit is %d", length, MaxDimension)
	case length != slices.Min(lengths):
		return none, raggedError{unrollError{r.loops[0]}, r}
	}
	own := symbolic.NewIndex(lengths[0])
	values, err := e.count(to.Span, r.loops, r.firsts, own, 1)
	return symbolic.Tensor{Axes: []symbolic.Index{own}, Body: values}, err
}

func (r ranges) lengths() []int {
	lengths := make([]int, len(r.firsts))
	for turn := range lengths {
		lengths[turn] = r.lasts[turn] - r.firsts[turn] + 1
	}
	return lengths
}

// count returns start + step · k, with the start of each turn of the loops.
func (e *elaborator) count(at syntax.Span, loops []symbolic.Index, starts []int, k symbolic.Index, step int) (symbolic.Expr, error) {
	if isUniform(starts) {
		loops, starts = nil, starts[:1]
	}
	all := symbolic.Tensor{Axes: append(slices.Clip(loops), k)}
	if err := e.spend(at, all.Size()/entriesPerOperation); err != nil {
		return symbolic.Num(0), err
	}
	values := make([]float64, all.Size())
	for entry := range values {
		values[entry] = float64(starts[entry/k.Size] + step*(entry%k.Size))
	}
	return symbolic.Constant(all.Shape(), values).At(all.Axes...), nil
}

func isUniform(values []int) bool { return slices.Min(values) == slices.Max(values) }

// paddedSum returns the terms of a sum over ragged ranges, such as 1..i, with zeros up to the longest. They count from an end
// that stays put, if there is one, so that a triangular sum is a product with a matrix. The failure is that of the range.
func (e *elaborator) paddedSum(x *syntax.Comprehension, env env, failure error) (symbolic.Tensor, error) {
	r, ragged := errors.AsType[raggedError](failure)
	if over, ok := x.Over.(*syntax.Chain); !ok || over.Level != syntax.Range || !ragged || x.Flatten {
		return none, failure
	}
	k, starts, step := symbolic.NewIndex(slices.Max(r.lengths())), r.firsts, 1
	if isUniform(r.lasts) {
		starts, step = r.lasts, -1
	}
	value, err := e.count(x.Span, r.loops, starts, k, step)
	if err != nil {
		return none, err
	}
	left, err := e.count(x.Span, r.loops, r.lengths(), k, -1)
	if err != nil {
		return none, err
	}
	inside, outer := symbolic.Less(symbolic.Num(0), left), env.skipped
	env.skipped = func(loops, at []symbolic.Index) bool {
		remaining, known := left.Rename(loops, at).Number()
		return known && remaining < 1 || outer != nil && outer(loops, at)
	}
	item, err := e.expr(x.Body, env.with(x.Var.Text, symbolic.Scalar(value)))
	if err != nil {
		return none, err
	}
	return along(k, item.Map(func(term symbolic.Expr) symbolic.Expr { return symbolic.Branch(inside, term, symbolic.Num(0)) })), nil
}
