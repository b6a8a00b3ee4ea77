package contrastive

import (
	"fmt"
	"math"
	"slices"

	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

var always = symbolic.Scalar(symbolic.Num(1))

func findNeighbours(p *objective.Problem, reach float64) (neighbours, error) {
	space := p.Model.Data.Space
	switch {
	case space.Discrete:
		return neighbours{stepped(p.Model), always}, nil
	case space.Chart != nil:
		return neighbours{}, fmt.Errorf("cd and mpf move each coordinate freely, which would leave %s: use dsm or dksd", space.Name)
	}
	steps, err := offsets(p, reach)
	return shifted(p.Model, steps), err
}

// change returns log p(to) - log p(x).
func change(model *lang.Model, to symbolic.Tensor) symbolic.Tensor {
	moved := symbolic.Substitution(map[string]symbolic.Tensor{model.Data.Name: to})(model.LogP)
	return symbolic.Scalar(symbolic.Sub(moved, model.LogP))
}

// shifted returns the neighbours x + δ, for each offset δ.
func shifted(model *lang.Model, offsets [][]float64) neighbours {
	x, space := model.Data.Var, model.Data.Space
	var deltas, insides []symbolic.Tensor
	for _, offset := range offsets {
		to := symbolic.Zip(symbolic.Add, x.Tensor(), symbolic.Constant(x.Shape, offset))
		outside := symbolic.Num(0)
		if !math.IsInf(space.Low, -1) {
			outside = to.Map(func(e symbolic.Expr) symbolic.Expr { return symbolic.LessEq(e, symbolic.Num(space.Low)) }).Sum()
		}
		if !math.IsInf(space.High, 1) {
			outside = symbolic.Add(outside, to.Map(func(e symbolic.Expr) symbolic.Expr { return symbolic.LessEq(symbolic.Num(space.High), e) }).Sum())
		}
		deltas, insides = append(deltas, change(model, to)), append(insides, symbolic.Scalar(symbolic.Not(outside)))
	}
	return neighbours{symbolic.List(deltas...), symbolic.List(insides...)}
}

// stepped returns Δ for each step of each coordinate in a discrete space.
// A step that the space does not allow has Δ = 0, which adds only a constant to the loss.
func stepped(model *lang.Model) symbolic.Tensor {
	x, space := model.Data.Var, model.Data.Space
	steps := func(direction float64) symbolic.Tensor {
		return x.Tensor().Map(func(e symbolic.Expr) symbolic.Expr { return space.StepFrom(e, direction) })
	}
	// For a quadratic, such as an Ising model, two terms of Taylor's series give all flips for the price of a gradient.
	if space.Levels() == 2 && len(x.Shape) > 0 && degree(model.LogP.Node, x, map[symbolic.ID]float64{}) <= 2 {
		step, slope := steps(1), symbolic.Gradient(model.LogP, x)[0]
		return symbolic.Build(x.Shape, func(at ...symbolic.Index) symbolic.Expr {
			curvature := symbolic.Partial(x, at...)(slope.At(at...))
			return symbolic.Add(symbolic.Mul(step.At(at...), slope.At(at...)), symbolic.Scale(space.Spacing()*space.Spacing()/2, curvature))
		})
	}
	var deltas []symbolic.Tensor
	for _, direction := range space.Directions() {
		step := steps(direction)
		for j := range x.Size() {
			deltas = append(deltas, change(model, symbolic.Build(x.Shape, func(at ...symbolic.Index) symbolic.Expr {
				if len(at) == 0 {
					return symbolic.Add(x.At(), step.Body)
				}
				return symbolic.Add(x.At(at...), symbolic.Mul(symbolic.Delta(at[0], symbolic.Position(j)), step.At(symbolic.Position(j))))
			})))
		}
	}
	return symbolic.List(deltas...)
}

// degree bounds the degree of n as a polynomial in x. It is infinite if n is not one.
func degree(n *symbolic.Node, x *symbolic.Var, known map[symbolic.ID]float64) float64 {
	if result, ok := known[n.ID]; ok || !n.Uses(x) {
		return result
	}
	degrees := make([]float64, len(n.Args))
	for k, arg := range n.Args {
		degrees[k] = degree(arg.Node, x, known)
	}
	result := 0.0
	switch n.Op {
	case symbolic.OpVar:
		result = 1
	case symbolic.OpAdd, symbolic.OpSum, symbolic.OpStack:
		result = slices.Max(degrees)
	case symbolic.OpMul:
		for k, power := range n.Weights {
			if degrees[k] > 0 && (power < 0 || power != math.Round(power)) {
				power = math.Inf(1)
			}
			result += power * degrees[k]
		}
	default:
		result = math.Inf(1)
	}
	known[n.ID] = result
	return result
}
