package infer

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/float"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A Report is the value of one of a model's `report` statements, entry by entry and row by row.
// Errors are nil without a covariance, and NaN where the formula has no value or no derivative, or rests on too few rows.
type Report struct {
	Name  string
	Shape []int
	Value []float64
	Errors
}

// Reports evaluates the model's reports at theta.
func Reports(p *objective.Problem, theta []float64) []Report {
	return reportsWith(p, theta, nil, nil, nil)
}

// reportsWith adds delta-method errors, unless covariance is nil. Sizes has one for each entry of each report in turn, or is nil.
func reportsWith(p *objective.Problem, theta []float64, covariance *mat.SymDense, bias []float64, sizes []effectiveSize) []Report {
	values := p.Layout.Values(theta)
	var reports []Report
	for _, named := range p.Model.Reports {
		r := Report{Name: named.Name, Shape: named.Value.Shape(), Value: slices.Clone(symbolic.Evaluate(named.Value, values))}
		if covariance != nil {
			for k, gradient := range gradients(p.Layout, named.Value, values) {
				stderr := math.Sqrt(max(0, quadraticForm(covariance, gradient)))
				var size effectiveSize
				if sizes != nil {
					size, sizes = sizes[0], sizes[1:]
				}
				if size.withheld() || !float.Finite(r.Value[k]+stderr) {
					stderr = math.NaN()
				}
				r.StdErr = append(r.StdErr, stderr)
				below, above := margins(stderr*size.widening(), floats.Dot(gradient, bias))
				r.Low, r.High = append(r.Low, r.Value[k]-below), append(r.High, r.Value[k]+above)
			}
		}
		reports = append(reports, r)
	}
	return reports
}

// reportSizes returns the effective size of each entry of each report. If every parameter rests on many rows, so do they.
func (a *Analysis) reportSizes(ctx context.Context, spread *mat.SymDense, parameters []effectiveSize) ([]effectiveSize, error) {
	var all []float64
	for _, named := range a.problem.Model.Reports {
		for _, gradient := range gradients(a.problem.Layout, named.Value, a.problem.Layout.Values(a.Theta)) {
			all = append(all, gradient...)
		}
	}
	if all == nil {
		return nil, nil
	}
	quantities := mat.NewDense(len(all)/len(a.Theta), len(a.Theta), all)
	if slices.ContainsFunc(parameters, func(s effectiveSize) bool { return s.rows > 0 }) {
		return a.effectiveSizes(ctx, spread, quantities)
	}
	sizes := make([]effectiveSize, len(all)/len(a.Theta))
	return sizes, a.setFreedoms(ctx, sizes, product(quantities, a.bread))
}

// gradients yields the gradient by θ of each entry of t, in one reused slice.
func gradients(layout *objective.Layout, t symbolic.Tensor, values symbolic.Values) func(func(int, []float64) bool) {
	pick := &symbolic.Var{Name: "report entry", Shape: t.Shape()}
	derivatives := symbolic.NewEvaluator(symbolic.Gradient(symbolic.Dot(pick.Tensor(), t), layout.Vars...)...)
	return func(yield func(int, []float64) bool) {
		gradient := make([]float64, layout.Size())
		for k := range t.Size() {
			values[pick.Name] = make([]float64, t.Size())
			values[pick.Name][k] = 1
			layout.Fold(gradient, derivatives.Run(values))
			if !yield(k, gradient) {
				return
			}
		}
	}
}

// quadraticForm returns vᵀAv, and skips the entries of v that are 0.
func quadraticForm(a *mat.SymDense, v []float64) (sum float64) {
	upper := a.RawSymmetric()
	for r, x := range v {
		if x != 0 {
			row := upper.Data[r*upper.Stride:][r:len(v)]
			sum += x * (x*row[0] + 2*floats.Dot(row[1:], v[r+1:]))
		}
	}
	return sum
}
