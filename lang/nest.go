package lang

import (
	"errors"
	"slices"

	"msd/lang/syntax"
	"msd/symbolic"
)

// innerLoop returns the loop whose items are joined to make x's, or nil. That of sum(sum(... for j) for i) is the loop over j.
func (e *elaborator) innerLoop(x *syntax.Comprehension, env env, reduce reducer) *syntax.Comprehension {
	body := x.Body
	call, isCall := body.(*syntax.Call)
	switch {
	case isCall && call.Func == reduce.name && len(call.Args) == 1 && e.function(env.unit, call.Func) == nil:
		body = call.Args[0].Value
	case !x.Flatten:
		return nil
	}
	inner, _ := body.(*syntax.Comprehension)
	return inner
}

// A nest lists all the turns of some loops, one inside another: the value of each loop's variable in each.
type nest struct {
	names  []string
	values [][]float64
	turns  int
}

// bind gives each variable a value, made from those of all its turns.
func (n nest) bind(env env, value func(values []float64) symbolic.Expr) env {
	for k, name := range n.names {
		env = env.with(name, symbolic.Scalar(value(n.values[k])))
	}
	return env
}

// asOneLoop elaborates nested loops over constants, such as those over all pairs i < j, as a single loop. It returns the vector of all
// their items, or false if they are too short to gain by it, or need to be unrolled.
func (e *elaborator) asOneLoop(x *syntax.Comprehension, env env, reduce reducer) (items symbolic.Tensor, ok bool, err error) {
	n, body := nest{turns: 1}, syntax.Expr(nil)
	if e.innerLoop(x, env, reduce) == nil {
		return none, false, nil
	}
	for loop := x; loop != nil; loop = e.innerLoop(loop, env, reduce) {
		if n, ok, err = e.deepen(n, loop, env); !ok {
			return none, false, err
		}
		body = loop.Body
	}
	if n.turns <= maxWrittenOut {
		return none, false, nil
	}
	if reduce.adds && len(n.names) == 2 {
		if square, ok := e.asSquare(n, body, env); ok {
			return square, true, nil
		}
	}
	turn := symbolic.NewIndex(n.turns)
	env = n.bind(env, func(values []float64) symbolic.Expr { return symbolic.Constant([]int{n.turns}, values).At(turn) })
	item, err := e.maybeEmpty(body, env)
	if errors.Is(err, unrollError{turn}) || err == nil && item.Size() == 0 {
		return none, false, nil
	}
	return along(turn, item), err == nil, err
}

// asSquare elaborates the body for all pairs of values, with 0 for those that are no turn. It returns false unless
// the sum is then a product with a matrix, as that of J[i, j] x[i] x[j] over a triangle is. Such a product is many times as fast as a loop.
func (e *elaborator) asSquare(n nest, body syntax.Expr, env env) (symbolic.Tensor, bool) {
	values, mask := n.square()
	if mask == nil {
		return none, false
	}
	at, spent := symbolic.NewIndices([]int{len(values), len(values)}), e.spent
	for k, name := range n.names {
		env = env.with(name, symbolic.Scalar(symbolic.Constant([]int{len(values)}, values).At(at[k])))
	}
	item, err := e.expr(body, env)
	if err == nil && item.Rank() == 0 {
		if masked, ok := symbolic.Masked(symbolic.Constant([]int{len(values), len(values)}, mask).At(at...), item.Body); ok {
			return symbolic.Tensor{Axes: at, Body: masked}, true
		}
	}
	e.spent = spent
	return none, false
}

// square returns the values that two loops take, and a matrix that is 1 at each turn. That is nil if it would be mostly 0, or a turn repeats.
func (n nest) square() (values, mask []float64) {
	const mostEach = 4 // entries for each turn
	values = slices.Compact(slices.Sorted(slices.Values(slices.Concat(n.values...))))
	side := len(values)
	if side*side > mostEach*n.turns {
		return nil, nil
	}
	mask = make([]float64, side*side)
	for turn := range n.turns {
		row, _ := slices.BinarySearch(values, n.values[0][turn])
		column, _ := slices.BinarySearch(values, n.values[1][turn])
		mask[row*side+column]++
	}
	if slices.Max(mask) > 1 {
		return nil, nil
	}
	return values, mask
}

// deepen adds a loop to the nest. It returns false unless that runs over constant numbers.
func (e *elaborator) deepen(n nest, loop *syntax.Comprehension, env env) (nest, bool, error) {
	deeper := nest{names: append(slices.Clip(n.names), loop.Var.Text), values: make([][]float64, len(n.names)+1)}
	env.expanding = true
	for turn := range n.turns {
		over, err := e.maybeEmpty(loop.Over, n.bind(env, func(values []float64) symbolic.Expr { return symbolic.Num(values[turn]) }))
		switch {
		case err != nil:
			return n, false, err
		case over.Rank() != 1 || len(over.Body.Vars) > 0 || len(loopIndices(over)) > 0:
			return n, false, nil
		case over.Size() == 0:
			continue
		}
		deeper.turns += over.Size()
		if deeper.turns > MaxEntries {
			return n, false, loop.Over.At().Errorf("these loops take more than %d turns in all: check their ranges", MaxEntries)
		}
		for k, outer := range n.values {
			deeper.values[k] = append(deeper.values[k], slices.Repeat(outer[turn:turn+1], over.Size())...)
		}
		deeper.values[len(n.names)] = append(deeper.values[len(n.names)], symbolic.Evaluate(over, nil)...)
	}
	return deeper, true, nil
}
