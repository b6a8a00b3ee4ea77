package contrastive

import (
	"fmt"
	"math"
	"slices"

	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A neighbour is a point x′ that goes with the row x. The fields may be vectors of one size, for several.
type neighbour struct {
	delta  symbolic.Tensor // log p(x′) - log p(x)
	inside symbolic.Tensor // whether p(x′) is positive
}

// each returns f(Δ), or 0 where p(x′) is 0.
func (n neighbour) each(f func(delta symbolic.Expr) symbolic.Expr) symbolic.Tensor {
	return symbolic.Zip(func(e ...symbolic.Expr) symbolic.Expr {
		return symbolic.Where(e[1], f(e[0]), symbolic.Num(0))
	}, n.delta, n.inside)
}

// joined lists neighbours along a new axis.
func joined(all []neighbour) neighbour {
	var deltas, insides []symbolic.Tensor
	for _, n := range all {
		deltas, insides = append(deltas, n.delta), append(insides, n.inside)
	}
	return neighbour{symbolic.List(deltas...), symbolic.List(insides...)}
}

func findNeighbours(p *objective.Problem, reach float64) (neighbour, error) {
	space := p.Model.Data.Space
	switch {
	case space.Discrete:
		return stepped(p.Model, space.Directions()...), nil
	case space.Chart != nil:
		return neighbour{}, fmt.Errorf("cd and mpf move each coordinate freely, which would leave %s: use dsm or dksd", space.Name)
	}
	steps, err := offsets(p, reach)
	if err != nil {
		return neighbour{}, err
	}
	var all []neighbour
	for _, offset := range steps {
		all = append(all, shifted(p.Model, offset))
	}
	return joined(all), nil
}

// moved returns the neighbour at a point, which lies in the space if inSpace is not 0.
func moved(model *lang.Model, to symbolic.Tensor, inSpace symbolic.Expr) neighbour {
	at := symbolic.Substitution(map[string]symbolic.Tensor{model.Data.Name: to})
	return neighbour{
		symbolic.Scalar(symbolic.Sub(at(model.LogP), model.LogP)),
		symbolic.Scalar(symbolic.Mul(inSpace, at(model.InSupport()))),
	}
}

// shifted returns the neighbour x + offset.
func shifted(model *lang.Model, offset symbolic.Tensor) neighbour {
	x, space := model.Data.Var, model.Data.Space
	to := symbolic.Zip(symbolic.Add, x.Tensor(), offset)
	lows, highs := make([]float64, x.Size()), make([]float64, x.Size())
	for k := range lows {
		lows[k], highs[k] = space.Bounds(k)
	}
	outside := symbolic.Num(0)
	if !math.IsInf(slices.Max(lows), -1) {
		outside = symbolic.Zip(atMost, to, bound(x, lows)).Sum()
	}
	if !math.IsInf(slices.Min(highs), 1) {
		outside = symbolic.Add(outside, symbolic.Zip(atMost, bound(x, highs), to).Sum())
	}
	return moved(model, to, symbolic.Not(outside))
}

func atMost(e ...symbolic.Expr) symbolic.Expr { return symbolic.LessEq(e[0], e[1]) }

// bound returns one end of each coordinate of x, as a single number if they agree.
func bound(x *symbolic.Var, ends []float64) symbolic.Tensor {
	if slices.Min(ends) == slices.Max(ends) {
		return symbolic.Scalar(symbolic.Num(ends[0]))
	}
	return symbolic.Constant(x.Shape, ends)
}

// stepped returns the vector of neighbours that are one step away in the given directions, along each coordinate of a discrete space.
func stepped(model *lang.Model, directions ...float64) neighbour {
	x, space := model.Data.Var, model.Data.Space
	steps := func(direction float64) symbolic.Tensor {
		return x.Tensor().Map(func(e symbolic.Expr) symbolic.Expr { return space.StepFrom(e, direction) })
	}
	// For a quadratic, such as an Ising model, two terms of Taylor's series give all flips for the price of a gradient.
	if space.Levels() == 2 && len(x.Shape) > 0 && model.Support == nil && symbolic.Degree(model.LogP, x) <= 2 {
		step, slope := steps(1), symbolic.Gradient(model.LogP, x)[0]
		return neighbour{symbolic.Build(x.Shape, func(at ...symbolic.Index) symbolic.Expr {
			curvature := symbolic.Partial(x, at...)(slope.At(at...))
			return symbolic.Add(symbolic.Mul(step.At(at...), slope.At(at...)), symbolic.Scale(space.Spacing()*space.Spacing()/2, curvature))
		}), step.Map(func(symbolic.Expr) symbolic.Expr { return symbolic.Num(1) })}
	}
	var all []neighbour
	for _, direction := range directions {
		step := steps(direction)
		for j := range x.Size() {
			along := symbolic.Position(j)
			offset := symbolic.Build(x.Shape, func(at ...symbolic.Index) symbolic.Expr {
				if len(at) == 0 {
					return step.Body
				}
				return symbolic.Mul(symbolic.Delta(at[0], along), step.At(along))
			})
			next := moved(model, symbolic.Zip(symbolic.Add, x.Tensor(), offset), space.HasNext(x.Tensor().At(along), direction))
			if space.Levels() > 2 {
				next.delta = symbolic.Scalar(difference(model.LogP, x, offset))
			}
			all = append(all, next)
		}
	}
	return joined(all)
}
