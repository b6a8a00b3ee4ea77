package start

import (
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/descend"
	"msd/internal/transform"
	"msd/lang"
)

// Nonsmooth tells a descent how far to move the named parameters, of which the gradient does not tell all.
// It takes that from their units, as a guess does.
func Nonsmooth(ctx context.Context, task descend.Task, names []string, jumps bool) *descend.Nonsmooth {
	entries := Entries(task.Problem, func(p lang.Param) bool { return slices.Contains(names, p.Name) })
	guesser := sync.OnceValues(func() (*guesser, error) { return newGuesser(ctx, task, entries) })
	return &descend.Nonsmooth{
		Entries: entries, Jumps: jumps,
		Metric: func(_ context.Context, theta []float64) (*mat.SymDense, error) {
			g, err := guesser()
			if err != nil {
				return nil, err
			}
			return g.metric(theta)
		},
		Ties: func(theta []float64) [][]float64 {
			g, err := guesser()
			if err != nil { // Metric has reported it.
				return nil
			}
			return g.ties(theta)
		},
	}
}

// metric returns that of the regressions, in their residuals' spreads. A coordinate that moves none is measured by its size.
func (g *guesser) metric(theta []float64) (*mat.SymDense, error) {
	references, err := g.references(&draft{theta: theta})
	if err != nil {
		return nil, err
	}
	chart := transform.New(g.Model.Params, g.Layout, theta)
	metric := mat.NewSymDense(chart.Dim(), nil)
	for _, r := range g.regressions {
		gram, err := r.squares.Metric(g.ctx, theta)
		if err != nil {
			return nil, err
		}
		gram.ScaleSym(math.Exp(-2*floats.Max(references[feature{logged: r.logged}.reference()])), gram)
		metric.AddSym(metric, chart.Centre().PullForm(gram))
	}
	sizes := g.sizes(references)
	for k, unitless := range chart.Unitless() {
		switch {
		case metric.At(k, k) > 0:
		case unitless:
			metric.SetSym(k, k, 1)
		default:
			metric.SetSym(k, k, math.Pow(sizes[chart.Position(k)], -2))
		}
	}
	return metric, nil
}

// ties returns theta with one of the given locations moved onto a value beside it that several rows share.
func (g *guesser) ties(theta []float64) (points [][]float64) {
	for _, f := range g.features {
		values := slices.Sorted(slices.Values(f.values(g.Sample.Columns[g.Model.Data.Name])))
		for _, at := range g.locations[f] {
			above, _ := slices.BinarySearch(values, at.valueAt(theta))
			for _, value := range values[max(above-1, 0):min(above+1, len(values))] {
				tied := g.Sample.Weights() != nil || floats.Count(func(x float64) bool { return x == value }, values) > 1
				if tied && g.given[at.position] && admits(g.param(at.position).Type, at.parameterFor(value)) {
					point := slices.Clone(theta)
					point[at.position] = at.parameterFor(value)
					points = append(points, point)
				}
			}
		}
	}
	return points
}
