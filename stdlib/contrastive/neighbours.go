package contrastive

import (
	"fmt"
	"math"
	"slices"

	"msd/codegen"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A neighbour is a point x′ that goes with the row x. The fields may be tensors of one shape, for several.
type neighbour struct {
	delta  symbolic.Tensor // log p(x′) - log p(x)
	inside symbolic.Tensor // whether p(x′) is positive
	finite bool            // whether delta is finite even where it is not
}

// each returns f(Δ), or 0 where p(x′) is 0.
func (n neighbour) each(f func(delta symbolic.Expr) symbolic.Expr) symbolic.Tensor {
	return symbolic.Zip(func(e ...symbolic.Expr) symbolic.Expr {
		if n.finite { // A product keeps the gradient a product of matrices, which a branch would not.
			return symbolic.Mul(e[1], f(symbolic.Mul(e[1], e[0])))
		}
		return symbolic.Where(e[1], f(e[0]), symbolic.Num(0))
	}, n.delta, n.inside)
}

// joined lists neighbours along a new axis.
func joined(all []neighbour) neighbour {
	var deltas, insides []symbolic.Tensor
	for _, n := range all {
		deltas, insides = append(deltas, n.delta), append(insides, n.inside)
	}
	return neighbour{delta: symbolic.List(deltas...), inside: symbolic.List(insides...)}
}

func findNeighbours(p *objective.Problem, reach float64) ([]neighbour, error) {
	space := p.Model.Data.Space
	switch {
	case space.Discrete:
		var all []neighbour
		for _, direction := range space.Directions() {
			all = append(all, stepped(p.Model, direction))
		}
		return all, nil
	case space.Chart != nil:
		return nil, fmt.Errorf("cd and mpf move each coordinate freely, which would leave %s: use dsm or dksd", space.Name)
	}
	const valueAndGradient = 2
	least := 2 * p.Model.Data.Size() // neighbours, each with a logp of its own
	if codegen.Check(valueAndGradient*least, symbolic.Scalar(p.Model.LogP)) != nil {
		return nil, fmt.Errorf("cd and mpf would evaluate logp at %d neighbours of each row, which is too many operations: use dsm, or fewer coordinates", least)
	}
	steps, err := offsets(p, reach)
	if err != nil {
		return nil, err
	}
	var all []neighbour
	for _, offset := range steps {
		all = append(all, shifted(p.Model, offset))
	}
	return []neighbour{joined(all)}, nil
}

// moved returns the neighbour at a point, which lies in the space if inSpace is not 0.
func moved(model *lang.Model, to symbolic.Tensor, inSpace symbolic.Expr) neighbour {
	at := symbolic.Substitution(map[string]symbolic.Tensor{model.Data.Name: to})
	return neighbour{
		delta:  symbolic.Scalar(symbolic.Sub(at(model.LogP), model.LogP)),
		inside: symbolic.Scalar(symbolic.Mul(inSpace, at(model.InSupport()))),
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

// stepped returns the neighbours that are one step away in a direction, along each coordinate of a discrete space.
func stepped(model *lang.Model, direction float64) neighbour {
	at := func(along []symbolic.Index) (delta, inside symbolic.Expr) {
		s := newStepper(model.Data, direction, along)
		return s.difference.Rewrite(model.LogP), symbolic.Mul(s.hasNext(), s.moved.Rewrite(model.InSupport()))
	}
	if !factorises(model) {
		along := symbolic.NewIndices(model.Data.Shape)
		delta, inside := at(along)
		return neighbour{symbolic.Tensor{Axes: along, Body: delta}, symbolic.Tensor{Axes: along, Body: inside}, model.Support == nil}
	}
	var all []neighbour
	for position := range symbolic.Positions(model.Data.Shape) {
		var along []symbolic.Index
		for _, k := range position {
			along = append(along, symbolic.Position(k))
		}
		delta, inside := at(along)
		all = append(all, neighbour{delta: symbolic.Scalar(delta), inside: symbolic.Scalar(inside)})
	}
	return joined(all)
}

// factorises reports whether the model inverts a matrix that depends on x, which cannot be done for all neighbours at once.
func factorises(model *lang.Model) bool {
	nodes := symbolic.Nodes(func(n *symbolic.Node) bool { return n.Uses(model.Data.Var) }, model.LogP, model.InSupport())
	return slices.ContainsFunc(nodes, func(n *symbolic.Node) bool { return n.Op == symbolic.OpInverse || n.Op == symbolic.OpLogDet })
}
