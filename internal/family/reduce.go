package family

import (
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A Pass sums a sample into the coefficients of an objective.
type Pass func(ctx context.Context, sample objective.Sample) (*objective.Quadratic, error)

// A QuadraticFunc prepares the Pass for a score that is linear in the layout's
// variables. It returns nil if that would cost too much.
type QuadraticFunc func(score symbolic.Tensor, layout *objective.Layout) (Pass, error)

// maxCentred is the most parameters for which a linear family is centred, which makes its quadratic dense.
const maxCentred = 500

// scaleRows are enough to measure the size of a row's term.
const scaleRows = 1000

// Reduce returns an objective that equals direct, but needs one pass over the data for
// all its values and curvatures. It is an objective.Linear if the score is linear in
// the parameters. If the model is no exponential family, Reduce returns direct.
func Reduce(_ context.Context, p *objective.Problem, score symbolic.Tensor, direct objective.Objective, quadratic QuadraticFunc) (objective.Objective, error) {
	r := reduced{layout: p.Layout, naturals: p.Layout, summed: &summed{}}
	terms, isLinear := symbolic.SeparateLinear(score.Body)
	if !isLinear || p.Layout.Size() <= maxCentred {
		centring := newCentring(p)
		features := score
		if isLinear { // Only whole features need centring, and not the terms that cancel in them.
			features.Body = sum(terms)
		}
		f, ok := Split(features, centring.centre)
		switch {
		case ok && len(f.Vars) > 0 && compact(f, p.Layout) && (isLinear && centring.used || !isLinear && repays(f, p, score, direct)):
			r.naturals, score = objective.NewLayout(f.Vars...), f.Score
			r.link = newLink(p.Layout, r.naturals, f.Natural)
		case !isLinear:
			return direct, nil
		}
	}
	pass, err := quadratic(score, r.naturals)
	if pass == nil || err != nil {
		return direct, err
	}
	r.pass, r.linear = pass, isLinear
	return r.with(direct, p.Sample), nil
}

func sum(terms []symbolic.Term) symbolic.Expr {
	parts := make([]symbolic.Expr, len(terms))
	for k, t := range terms {
		parts[k] = symbolic.SumOver(t.Over, symbolic.Mul(t.Natural, t.Statistic))
	}
	return symbolic.Add(parts...)
}

// compact reports whether the natural parameters are not many more than the declared
// ones. Those of dot(w, x)^4 are, and a pass in them costs more than a whole search in w.
func compact(f Family, declared *objective.Layout) bool {
	const perDeclared, perCoordinate = 4, 32 // besides a matrix, as a Gaussian has
	d := f.Score.Size()
	return objective.NewLayout(f.Vars...).Size() <= perDeclared*declared.Size()+perCoordinate*d+d*d
}

// repays reports whether a search in the natural parameters costs less than one over the rows. A curvature takes a product
// with their quadratic for each declared parameter, which is dear if a Kronecker product or a low rank makes many of few.
func repays(f Family, p *objective.Problem, score symbolic.Tensor, direct objective.Objective) bool {
	const (
		curvatures, scores = 20, 100 // in a usual search; scores for each row
		negligible         = 1e10    // multiply-adds
	)
	naturals := float64(objective.NewLayout(f.Vars...).Size())
	inNaturals := curvatures * float64(p.Layout.Size()) * naturals * naturals / float64(score.Size())
	instructions, products := codegen.Cost(score)
	overRows := scores * float64(p.Sample.N) * float64(instructions+products)
	return inNaturals < max(overRows, negligible) || direct.Traits().Pairs || p.Sample.Stream != nil
}

// reduced is Q(η(θ)). Whatever needs single rows goes to the embedded direct objective.
type reduced struct {
	objective.Objective
	layout, naturals *objective.Layout
	link             *link // nil if η is θ
	linear           bool
	pass             Pass

	sample objective.Sample
	summed *summed
	few    func() objective.Objective // the direct objective on a few rows
}

type summed struct {
	sync.Mutex
	quadratic *objective.Quadratic
}

func (r reduced) with(direct objective.Objective, sample objective.Sample) objective.Objective {
	r.Objective, r.sample = direct, sample
	r.few = sync.OnceValue(func() objective.Objective { return direct.On(sample.Subsample(scaleRows, 0)) })
	if r.linear {
		return linear{r}
	}
	return r
}

func (r reduced) On(sample objective.Sample) objective.Objective {
	if !sample.SameStream(r.sample) {
		r.summed = &summed{}
	}
	return r.with(r.Objective.On(sample), sample)
}

// Direct implements objective.OnePass.
func (r reduced) Direct() objective.Objective { return r.Objective }

// inNaturals makes the pass over the data, the first time that it is called.
func (r reduced) inNaturals(ctx context.Context) (q *objective.Quadratic, err error) {
	r.summed.Lock()
	defer r.summed.Unlock()
	if r.summed.quadratic == nil {
		if q, err = r.pass(ctx, r.sample); err != nil {
			return nil, err
		}
		r.summed.quadratic = q
	}
	return r.summed.quadratic, nil
}

func (r reduced) Evaluate(ctx context.Context, theta, gradient []float64) (float64, error) {
	q, err := r.inNaturals(ctx)
	if err != nil {
		return math.NaN(), err
	}
	slope := make([]float64, r.naturals.Size())
	if r.link == nil {
		value := q.Evaluate(theta, slope)
		copy(gradient, slope)
		return value, nil
	}
	value := q.Evaluate(r.link.at(theta), slope)
	if gradient != nil {
		r.link.pullBack(gradient, theta, slope)
	}
	return value, nil
}

func (r reduced) Hessian(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	return r.curvature(ctx, theta, true)
}

func (r reduced) Metric(ctx context.Context, theta []float64) (*mat.SymDense, error) {
	return r.curvature(ctx, theta, false)
}

// curvature returns the metric BᵀA B, with B = ∂η/∂θ, or else the Hessian, which is twice that plus Σ ∂Q/∂η ∇²η.
func (r reduced) curvature(ctx context.Context, theta []float64, hessian bool) (*mat.SymDense, error) {
	q, err := r.inNaturals(ctx)
	if err != nil {
		return nil, err
	}
	factor, bend := 1.0, []float64(nil)
	if hessian {
		factor, bend = 2, make([]float64, len(theta))
	}
	if r.link == nil {
		a := q.Dense()
		a.ScaleSym(factor, a)
		return a, nil
	}
	slope, image := make([]float64, r.naturals.Size()), make([]float64, r.naturals.Size())
	q.Evaluate(r.link.at(theta), slope)
	columns := mat.NewDense(len(theta), len(theta), nil)
	for k := range theta {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		column := columns.RawRowView(k)
		q.MulVec(image, r.link.along(k, theta, slope, bend))
		r.link.pullBack(column, theta, image)
		if hessian {
			floats.AddScaledTo(column, bend, factor, column)
		}
	}
	return objective.Symmetrise(columns), nil
}

func (r reduced) Scale(ctx context.Context, theta []float64) (float64, error) {
	return r.few().Scale(ctx, theta)
}

// linear is a reduced objective whose η is affine in θ.
type linear struct{ reduced }

func (l linear) Quadratic(ctx context.Context) (*objective.Quadratic, error) {
	if l.link == nil {
		return l.inNaturals(ctx)
	}
	origin := make([]float64, l.layout.Size())
	a, err := l.Metric(ctx, origin)
	if err != nil {
		return nil, err
	}
	index := make([]int, len(origin))
	for k := range index {
		index[k] = k
	}
	q := &objective.Quadratic{Blocks: []objective.Block{{Index: index, A: mat.DenseCopyOf(a)}}, Linear: slices.Clone(origin)}
	q.Constant, err = l.Evaluate(ctx, origin, q.Linear)
	return q, err
}
