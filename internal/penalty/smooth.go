package penalty

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/factor"
	"msd/internal/float"
	"msd/runtime/objective"
	"msd/symbolic"
)

// Add returns the objective plus a formula in the parameters, unless that is nil. At a kink, abs has slope 0.
func Add(obj objective.Objective, layout *objective.Layout, formula *symbolic.Expr) objective.Objective {
	if formula == nil || formula.Is(0) {
		return obj
	}
	return newTerm(layout, *formula).addTo(obj)
}

// HessianTimes returns the product of a formula's Hessian at theta with a direction.
func HessianTimes(layout *objective.Layout, formula symbolic.Expr, theta, direction []float64) []float64 {
	product := make([]float64, len(theta))
	newTerm(layout, formula).hessianTimes(theta)(product, direction)
	return product
}

// A term is a function of the parameters, with its derivatives.
type term struct {
	layout   *objective.Layout
	gradient []symbolic.Tensor
	blocks   func() ([]objective.Block, bool)

	mutex sync.Mutex // guards first
	first *symbolic.Evaluator
}

func newTerm(layout *objective.Layout, formula symbolic.Expr) *term {
	t := &term{layout: layout, gradient: symbolic.Gradient(formula, layout.Vars...)}
	t.first = symbolic.NewEvaluator(append([]symbolic.Tensor{symbolic.Scalar(formula)}, t.gradient...)...)
	t.blocks = sync.OnceValues(t.quadraticBlocks)
	return t
}

// evaluate returns the value, and adds the gradient unless that is nil.
func (t *term) evaluate(theta, gradient []float64) float64 {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	results := t.first.Run(t.layout.Values(theta))
	if gradient != nil {
		own := make([]float64, len(theta))
		t.layout.Fold(own, results[1:])
		floats.Add(gradient, own)
	}
	return results[0][0]
}

// hessianTimes returns the function that multiplies a direction by the Hessian at theta.
func (t *term) hessianTimes(theta []float64) func(out, direction []float64) {
	directions, derive := t.layout.Directions()
	tangents := make([]symbolic.Tensor, len(t.gradient))
	for k, g := range t.gradient {
		tangents[k] = g.Map(derive)
	}
	product, values := symbolic.NewEvaluator(tangents...), t.layout.Values(theta)
	return func(out, direction []float64) {
		maps.Copy(values, directions.Values(direction))
		t.layout.Fold(out, product.Run(values))
	}
}

func (t *term) hessian(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	times, unit, h := t.hessianTimes(theta), make([]float64, len(theta)), mat.NewDense(len(theta), len(theta), nil)
	for k := 0; k < len(theta) && ctx.Err() == nil; k++ {
		unit[k] = 1
		times(h.RawRowView(k), unit)
		unit[k] = 0
	}
	return objective.Symmetrise(h), ctx.Err()
}

// quadraticBlocks returns half the Hessian, if that is constant: a block for each
// position that is coupled to no other, and one for all the rest.
func (t *term) quadraticBlocks() ([]objective.Block, bool) {
	const maxCoupled = 6000 // whose block takes 300 MB
	var forms []form
	var rows []int
	for k, g := range t.gradient {
		entries := linearForms(g, t.layout)
		if entries == nil {
			return nil, false
		}
		for entry := range entries {
			rows = append(rows, t.layout.Position(k, entry))
		}
		forms = append(forms, entries...)
	}
	place := map[int]int{}
	var coupled objective.Block
	for n, f := range forms {
		if _, ok := place[rows[n]]; !ok && slices.ContainsFunc(f.index, func(k int) bool { return k != rows[n] }) {
			place[rows[n]], coupled.Index = len(coupled.Index), append(coupled.Index, rows[n])
		}
	}
	if len(place) > maxCoupled {
		return nil, false
	}
	var blocks []objective.Block
	if len(place) > 0 {
		coupled.A = mat.NewDense(len(place), len(place), nil)
		blocks = append(blocks, coupled)
	}
	singles := map[float64]*mat.Dense{}
	for n, f := range forms {
		for j, k := range f.index {
			half := f.coefs[j] / 2
			if r, ok := place[rows[n]]; ok {
				coupled.A.RawRowView(r)[place[k]] += half
				continue
			}
			if singles[half] == nil {
				singles[half] = mat.NewDense(1, 1, []float64{half})
			}
			blocks = append(blocks, objective.Block{Index: f.index[j : j+1], A: singles[half]})
		}
	}
	return blocks, true
}

// addTo returns the sum of an objective and the term, which is Linear or OnePass where it can be.
func (t *term) addTo(obj objective.Objective) objective.Objective {
	if inner, ok := obj.(objective.Linear); ok {
		if blocks, ok := t.blocks(); ok {
			return linearSum{onePassSum{sum{obj, t}}, inner, blocks}
		}
	}
	if _, ok := obj.(objective.OnePass); ok {
		return onePassSum{sum{obj, t}}
	}
	return sum{obj, t}
}

// A sum is an objective plus a term. Its rows' gradients, and so its Spread, leave the term out.
type sum struct {
	objective.Objective
	term *term
}

func (s sum) On(sample objective.Sample) objective.Objective {
	return s.term.addTo(s.Objective.On(sample))
}

func (s sum) Evaluate(ctx context.Context, theta, gradient []float64) (float64, error) {
	value, err := s.Objective.Evaluate(ctx, theta, gradient)
	return value + s.term.evaluate(theta, gradient), err
}

// Traits adds half the diagonal of the term's Hessian to the Curvatures. It takes that from
// a product with random signs, which is exact for a term that couples no entries.
func (s sum) Traits() objective.Traits {
	traits := s.Objective.Traits()
	inner := traits.Curvatures
	if inner == nil {
		return traits
	}
	traits.Curvatures = func(ctx context.Context, theta []float64) ([]float64, error) {
		diagonal, err := inner(ctx, theta)
		signs, product := RandomSigns(len(theta)), make([]float64, len(theta))
		s.term.hessianTimes(theta)(product, signs)
		for k := range diagonal {
			diagonal[k] += max(0, signs[k]*product[k]/2)
		}
		return diagonal, err
	}
	return traits
}

// RandomSigns returns a fixed vector of ±1, along which the curvature of a function is about the sum of its Hessian's diagonal.
func RandomSigns(size int) []float64 {
	random, signs := rand.New(rand.NewPCG(1, 2)), make([]float64, size)
	for k := range signs {
		signs[k] = float64(2*random.IntN(2) - 1)
	}
	return signs
}

func (s sum) Hessian(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	h, err := s.Objective.Hessian(ctx, theta)
	if err != nil {
		return nil, err
	}
	own, err := s.term.hessian(ctx, theta)
	own.AddSym(own, h)
	return own, err
}

// Metric adds half the term's Hessian, or where that is not positive semi-definite, what is positive of its diagonal.
func (s sum) Metric(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	metric, err := s.Objective.Metric(ctx, theta)
	if err != nil {
		return nil, err
	}
	own, err := s.term.hessian(ctx, theta)
	const rounding = 1e-9 // a ridge that lets a semi-definite matrix factorise
	if factor.New(own, rounding) == nil {
		diagonal := mat.NewSymDense(len(theta), nil)
		for k := range theta {
			x := own.At(k, k)
			if x > 0 && float.Finite(x) {
				diagonal.SetSym(k, k, x)
			}
		}
		own = diagonal
	}
	own.ScaleSym(0.5, own)
	own.AddSym(own, metric)
	return own, err
}

type onePassSum struct{ sum }

func (s onePassSum) Direct() objective.Objective {
	if onePass, ok := s.Objective.(objective.OnePass); ok {
		return sum{onePass.Direct(), s.term}
	}
	return s.sum
}

type linearSum struct {
	onePassSum
	inner  objective.Linear
	blocks []objective.Block
}

func (s linearSum) Quadratic(ctx context.Context) (*objective.Quadratic, error) {
	inner, err := s.inner.Quadratic(ctx)
	if err != nil {
		return nil, err
	}
	q := &objective.Quadratic{Blocks: slices.Concat(inner.Blocks, s.blocks), Linear: slices.Clone(inner.Linear)}
	q.Constant = inner.Constant + s.term.evaluate(make([]float64, len(q.Linear)), q.Linear)
	return q, nil
}
