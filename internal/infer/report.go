package infer

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/factor"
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

	Debiased []float64 // the value that the errors are of, if that is another
}

// Reports evaluates the model's reports at theta.
func Reports(p *objective.Problem, theta []float64) []Report {
	var reports []Report
	for _, named := range p.Model.Reports {
		reports = append(reports, Report{Name: named.Name, Shape: named.Value.Shape(), Value: slices.Clone(symbolic.Evaluate(named.Value, p.Layout.Values(theta)))})
	}
	return reports
}

// A summary is what the delta method needs, to give functions of the parameters their errors and tests.
type summary struct {
	problem     *objective.Problem
	theta, bias []float64
	covariance  *mat.SymDense
	level       float64
	jackknife   *jackknife // or nil

	// measure returns the effective size of each row of some quantities. If it is nil, all rest on many rows.
	measure func(ctx context.Context, quantities *mat.Dense) ([]effectiveSize, error)
}

// sizesOf takes the gradients of some quantities, one after another.
func (s *summary) sizesOf(ctx context.Context, gradients []float64) ([]effectiveSize, error) {
	count := len(gradients) / len(s.theta)
	if s.measure == nil || count == 0 {
		return make([]effectiveSize, count), nil
	}
	return s.measure(ctx, mat.NewDense(count, len(s.theta), gradients))
}

// roundingError is the share of a number that lies within its last bit.
const roundingError = 0x1p-52

// reports evaluates the model's, with their errors.
func (s *summary) reports(ctx context.Context) ([]Report, error) {
	var all []float64
	for _, named := range s.problem.Model.Reports {
		for _, gradient := range gradients(s.problem.Layout, named.Value, s.problem.Layout.Values(s.theta)) {
			all = append(all, gradient...)
		}
	}
	sizes, err := s.sizesOf(ctx, all)
	if err != nil {
		return nil, err
	}
	reports, next := Reports(s.problem, s.theta), 0
	for j := range reports {
		r := &reports[j]
		r.Errors = newErrors(len(r.Value))
		for k, value := range r.Value {
			size, gradient := sizes[next], all[next*len(s.theta):][:len(s.theta)]
			next++
			stderr := math.Sqrt(max(0, quadraticForm(s.covariance, gradient)))
			if size.withheld() || !float.Finite(value+stderr) {
				continue
			}
			if stderr < roundingError*math.Abs(value) { // The entry is constant, as on the diagonal of a correlation matrix.
				r.StdErr[k], r.Low[k], r.High[k] = 0, value, value
				continue
			}
			law := size.pivot(stderr, floats.Dot(gradient, s.bias))
			below, above := law.margins(s.level)
			r.StdErr[k], r.Low[k], r.High[k] = stderr, value-below, value+above
			if !s.problem.Model.Reports[j].Value.Body.NonNegative {
				r.PValue[k] = law.pValue(value)
			}
		}
	}
	return reports, nil
}

// sizer returns the measure of a summary. If every parameter rests on many rows, so do their functions.
func (a *Analysis) sizer(spread *mat.SymDense, parameters []effectiveSize) func(context.Context, *mat.Dense) ([]effectiveSize, error) {
	return func(ctx context.Context, quantities *mat.Dense) ([]effectiveSize, error) {
		if slices.ContainsFunc(parameters, func(s effectiveSize) bool { return s.rows > 0 }) {
			return a.effectiveSizes(ctx, spread, quantities)
		}
		sizes := make([]effectiveSize, quantities.RawMatrix().Rows)
		return sizes, a.setFreedoms(ctx, sizes, quantities, factor.Product(quantities, a.bread))
	}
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
