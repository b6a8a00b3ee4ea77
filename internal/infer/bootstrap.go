package infer

import (
	"cmp"
	"context"
	"math"

	"gonum.org/v1/gonum/mat"

	"msd/internal/transform"
	"msd/lang/stats"
	"msd/runtime/objective"
)

// Bootstrap returns the uncertainty of theta, given the estimates from samples that were drawn at it.
// The covariance is their mean square about theta, and so takes in their bias. It is measured
// in the chart, where an estimate is nearer to normal and an angle has no seam.
func Bootstrap(ctx context.Context, p *objective.Problem, theta []float64, estimates [][]float64, level float64) (*Uncertainty, error) {
	chart := transform.New(p.Model.Params, p.Layout, theta)
	errors := mat.NewDense(chart.Dim(), len(estimates), nil)
	for k, estimate := range estimates {
		errors.SetCol(k, chart.Locate(estimate))
	}
	for k := range chart.Dim() {
		clampTails(errors.RawRowView(k))
	}
	var square mat.SymDense
	square.SymOuterK(1/float64(len(estimates)), errors)
	s := &summary{problem: p, theta: theta, bias: make([]float64, len(theta)), covariance: chart.Centre().PushForm(&square), level: cmp.Or(level, DefaultLevel)}
	u, err := s.ofFunctions(ctx, func() *mat.SymDense { return s.covariance })
	if err != nil {
		return nil, err
	}
	s.addParameters(u, make([]effectiveSize, len(theta)))
	return u, nil
}

// clampTails brings in the rare error that would swamp all others, as that of a chain's mean does when its correlation comes out near 1.
func clampTails(errors []float64) {
	const (
		reach       = 3 // standard deviations, of a normal that holds the bulk within the same distance
		bulk, zBulk = 0.8, 1.2816
	)
	sizes := make([]float64, len(errors))
	for k, e := range errors {
		sizes[k] = math.Abs(e)
	}
	limit := reach / zBulk * stats.Quantile(sizes, nil, bulk)
	for k, e := range errors {
		errors[k] = max(-limit, min(e, limit))
	}
}
