package dksd

import (
	"context"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/pairs"
	"msd/runtime/objective"
)

// pairing is a sample with the pairs that a statistic averages over. It keeps what is free of θ.
type pairing struct {
	kernel *steinKernel
	sample objective.Sample

	weights []float64 // nil if each row counts once
	sampled bool      // whether a row is one observation whatever its weight
	withOwn bool      // whether an observation pairs with itself
	count   float64   // of observations
	ordered float64   // the number of ordered pairs of different observations

	newPlan func(ctx context.Context) (*pairs.Plan, error)
	plan    memo[*pairs.Plan]
	fixed   memo[fixedSums]
	centred memo[*centred]
}

// allPairs pairs every observation with every other.
func allPairs(kernel *steinKernel, sample objective.Sample, withOwn bool) *pairing {
	n := sample.Count()
	p := &pairing{kernel: kernel, sample: sample, weights: sample.Weights(), withOwn: withOwn, count: n, ordered: n * (n - 1)}
	if weights := sample.SamplingWeights(); weights != nil {
		p.sampled, p.ordered = true, n*n-floats.Dot(weights, weights)
	}
	p.newPlan = func(ctx context.Context) (*pairs.Plan, error) {
		if kernel.space != nil {
			return kernel.space.Plan(ctx, kernel.full, kernel.coordinates(sample.Rows))
		}
		return pairs.Complete(kernel.place(sample.Rows)), nil
	}
	return p
}

func (p *pairing) getPlan(ctx context.Context) (*pairs.Plan, error) {
	return p.plan.get(nil, func() (*pairs.Plan, error) { return p.newPlan(ctx) })
}

// divisor returns the number of terms in a sum over pairs.
func (p *pairing) divisor(withOwn bool) float64 {
	switch {
	case withOwn && p.sampled:
		return p.ordered + floats.Dot(p.weights, p.weights)
	case withOwn:
		return p.ordered + p.count
	}
	return p.ordered
}

// own returns the weight of one observation of a row.
func (p *pairing) own(row int) float64 {
	if p.sampled {
		return p.weights[row]
	}
	return 1
}

// sum returns ψ = Σ G φ over the partners of one observation of each row: other rows, and its own row's other copies.
func (p *pairing) sum(ctx context.Context, f *pairs.Form, phi vector.Matrix) (vector.Matrix, error) {
	return p.sumBy(ctx, (*pairs.Plan).Apply, f, phi)
}

// An application is a method by which a plan applies a form.
type application func(*pairs.Plan, context.Context, *pairs.Form, vector.Matrix) (vector.Matrix, error)

func (p *pairing) sumBy(ctx context.Context, apply application, f *pairs.Form, phi vector.Matrix) (psi vector.Matrix, err error) {
	plan, err := p.getPlan(ctx)
	if err != nil || phi.Rows == 0 {
		return psi, err
	}
	if psi, err = apply(plan, ctx, f, p.weighted(phi)); err != nil {
		return psi, err
	}
	return psi, p.addOwn(ctx, f, phi, psi, 1)
}

// addOwn adds factor · Gᵢᵢ φᵢ to psi for each partner that an observation has in its own row.
// It adds only as many features as psi has.
func (p *pairing) addOwn(ctx context.Context, f *pairs.Form, phi, psi vector.Matrix, factor float64) error {
	if (p.weights == nil || p.sampled) && !p.withOwn {
		return nil
	}
	own, err := p.diagonal(ctx, f, phi)
	if err != nil {
		return err
	}
	terms := codegen.RowsOf(own)
	for k, sums := range codegen.RowsOf(psi) {
		for i, term := range terms[k] {
			partners := 0.0
			if p.weights != nil {
				partners = p.weights[i] - p.own(i)
			}
			if p.withOwn {
				partners += p.own(i)
			}
			if partners > 0 {
				sums[i] += factor * partners * term
			}
		}
	}
	return nil
}

func (p *pairing) diagonal(ctx context.Context, f *pairs.Form, phi vector.Matrix) (vector.Matrix, error) {
	plan, err := p.getPlan(ctx)
	if err != nil {
		return phi, err
	}
	return plan.Diagonal(ctx, f, phi)
}

// weighted returns m with each row of data times its weight. A weight of 0 hides even a NaN.
func (p *pairing) weighted(m vector.Matrix) vector.Matrix {
	if p.weights == nil {
		return m
	}
	product := codegen.NewBlock(m.Rows, m.Cols)
	out := codegen.RowsOf(product)
	for k, column := range codegen.RowsOf(m) {
		for i, w := range p.weights {
			if w != 0 {
				out[k][i] = w * column[i]
			}
		}
	}
	return product
}

// dot returns Σᵢ wᵢ aᵢ·bᵢ.
func (p *pairing) dot(a, b vector.Matrix) (sum float64) {
	right := codegen.RowsOf(b)
	for k, left := range codegen.RowsOf(p.weighted(a)) {
		sum += floats.Dot(left, right[k])
	}
	return sum
}

// part returns count features of m, from the first on. They share its storage.
func part(m vector.Matrix, first, count int) vector.Matrix {
	m.Data, m.Rows = m.Data[first*m.Stride:], count
	return m
}

// stack copies columns of n rows into one matrix.
func stack(columns [][]float64, n int) vector.Matrix {
	m := codegen.NewBlock(len(columns), n)
	for k, row := range codegen.RowsOf(m) {
		copy(row, columns[k])
	}
	return m
}

// addScaled adds factor · terms to the first features of sums.
func addScaled(sums vector.Matrix, factor float64, terms vector.Matrix) {
	rows := codegen.RowsOf(sums)
	for k, row := range codegen.RowsOf(terms) {
		floats.AddScaled(rows[k], factor, row)
	}
}

// A memo keeps the last result of a computation that can fail or be cancelled, with the θ that it was for.
type memo[T any] struct {
	mutex sync.Mutex
	known bool
	theta []float64
	value T
}

func (m *memo[T]) get(theta []float64, compute func() (T, error)) (T, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !m.known || !slices.Equal(m.theta, theta) {
		var err error
		m.value = *new(T) // frees its memory
		m.value, err = compute()
		m.known, m.theta = err == nil, slices.Clone(theta)
		return m.value, err
	}
	return m.value, nil
}
