package family

import (
	"maps"
	"slices"
	"sync"

	"msd/codegen"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A link is the map from the declared parameters θ to the natural ones η, with its derivatives.
type link struct {
	declared, slopes, directions *objective.Layout

	mutex                         sync.Mutex // guards the evaluators
	value, adjoint, tangent, bend *symbolic.Evaluator
}

func newLink(declared, naturals *objective.Layout, eta []symbolic.Tensor) *link {
	l := &link{declared: declared}
	l.slopes, _ = naturals.Directions()
	pairings := make([]symbolic.Expr, len(eta))
	for k, t := range eta {
		pairings[k] = symbolic.Dot(t, l.slopes.Vars[k].Tensor())
	}
	gradient := symbolic.Gradient(symbolic.Add(pairings...), declared.Vars...)

	var derive func(symbolic.Expr) symbolic.Expr
	l.directions, derive = declared.Directions()
	tangents := slices.Concat(eta, gradient)
	for k, t := range tangents {
		tangents[k] = t.Map(derive)
	}
	l.value, l.adjoint, l.tangent = codegen.NewEvaluator(eta...), codegen.NewEvaluator(gradient...), codegen.NewEvaluator(tangents[:len(eta)]...)
	l.bend = codegen.NewEvaluator(tangents[len(eta):]...)
	return l
}

func (l *link) values(theta, slope []float64) symbolic.Values {
	values := l.declared.Values(theta)
	maps.Copy(values, l.slopes.Values(slope))
	return values
}

// at returns η(θ).
func (l *link) at(theta []float64) []float64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return slices.Concat(l.value.Run(l.declared.Values(theta))...)
}

// pullBack sets gradient to the derivative of slope · η(θ).
func (l *link) pullBack(gradient, theta, slope []float64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.declared.Fold(gradient, l.adjoint.Run(l.values(theta, slope)))
}

// along returns ∂η/∂θ[k], and sets bend, unless it is nil, to the k-th column of the Hessian of slope · η(θ).
func (l *link) along(k int, theta, slope, bend []float64) []float64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	values := l.values(theta, slope)
	maps.Copy(values, l.directions.Unit(k))
	if bend != nil {
		l.declared.Fold(bend, l.bend.Run(values))
	}
	return slices.Concat(l.tangent.Run(values)...)
}
