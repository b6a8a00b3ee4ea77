package dksd

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/pairs"
	"msd/runtime/objective"
	"msd/runtime/stein"
)

// A Gram is the matrix of k⁰(xᵢ, xⱼ) at one θ, which is never formed whole. It ignores
// frequency weights and the problem's Statistic. It is safe for concurrent use.
type Gram struct {
	d     *discrepancy
	theta []float64
	phi   vector.Matrix
	plan  *pairs.Plan
	form  *pairs.Form // k⁰ as a scalar kernel whose points take in φ; nil if the plan interpolates
}

// NewGram returns the matrix for the problem's rows.
func NewGram(ctx context.Context, p *objective.Problem, op stein.Operator, theta []float64) (*Gram, error) {
	complete := *p
	complete.Statistic = objective.U
	d, err := newDirect(&complete, op)
	if err != nil {
		return nil, err
	}
	g, k := &Gram{d: d, theta: slices.Clone(theta)}, d.kernel
	if g.phi, err = d.featuresAt(ctx, theta); err != nil {
		return nil, err
	}
	if g.plan, err = d.pairing.getPlan(ctx); err != nil {
		return nil, err
	}
	if !g.plan.Interpolates() {
		g.plan = pairs.Complete(append(k.place(d.rows()), codegen.RowsOf(g.phi)...))
		g.form = pairs.NewKernels(slices.Concat(k.point, k.features), k.value)
	}
	return g, nil
}

// Apply returns Σⱼ k⁰(xᵢ, xⱼ) wⱼ, over j ≠ i, for each row w of the matrix.
func (g *Gram) Apply(ctx context.Context, w vector.Matrix) (vector.Matrix, error) {
	if g.form != nil {
		return g.plan.Apply(ctx, g.form, w)
	}
	sums, scaled := codegen.NewBlock(w.Rows, w.Cols), codegen.NewBlock(g.phi.Rows, w.Cols)
	phi, out := codegen.RowsOf(g.phi), codegen.RowsOf(sums)
	for r, weights := range codegen.RowsOf(w) {
		for k, column := range codegen.RowsOf(scaled) {
			floats.MulTo(column, phi[k], weights)
		}
		psi, err := g.plan.Apply(ctx, g.d.kernel.full, scaled)
		if err != nil {
			return sums, err
		}
		addProducts(out[r], g.phi, psi)
	}
	return sums, nil
}

// Diagonal returns k⁰(xᵢ, xᵢ) for each row.
func (g *Gram) Diagonal(ctx context.Context) ([]float64, error) {
	return g.d.ownTerms(ctx, g.theta, g.d.rows())
}

// ownTerms returns k⁰(x, x) for each of the rows.
func (m *model) ownTerms(ctx context.Context, theta []float64, rows codegen.Rows) ([]float64, error) {
	phi := codegen.NewBlock(m.phi.width, rows.N)
	if err := fill(ctx, m.phi.value, m.layout.Values(theta), rows, phi); err != nil {
		return nil, err
	}
	psi, err := pairs.Complete(m.kernel.place(rows)).Diagonal(ctx, m.kernel.full, phi)
	terms := make([]float64, rows.N)
	addProducts(terms, phi, psi)
	return terms, err
}
