package descend

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/search"
	"msd/internal/transform"
	"msd/runtime/solve"
)

// radius is how far from its survey a round may go, in scaled or in unitless coordinates.
const radius = 2.5

// roundSteps returns the number of steps after which a fresh survey is worth more than the Optimizer's memory.
func (at *survey) roundSteps() int {
	const withMetric, withDiagonal = 30, 200
	if at.metric == nil {
		return withDiagonal
	}
	return withMetric
}

// A scaled is the function that the Optimizer sees in one round: (objective - its value at the survey) / unit.
type scaled struct {
	*descent
	origin        *survey
	latest, taken probe // the last point evaluated, and the last one stepped to
}

// A probe is the scaled function at x.
type probe struct {
	evaluation
	x, slope []float64
	height   float64
}

// round lets the Optimizer work from a survey. It returns the lower point that it reached, or nil.
func (d *descent) round(at *survey, tolerance float64) []float64 {
	f := &scaled{descent: d, origin: at}
	f.taken = probe{at.evaluation, make([]float64, len(at.slope)), f.whiten(at.slope), 0}
	f.latest = f.taken
	enough := at.reduction(tolerance) * floats.Norm(f.taken.slope, 2)
	lastStep := d.steps + at.roundSteps()
	x, err := d.Optimizer.Minimise(d.ctx, &solve.Function{
		Dim: len(at.slope), Evaluate: f.evaluateAt, Hessian: f.hessianAt,
		Reach: func(direction []float64) float64 { return 1 / f.length(direction) },
		Step: func(x []float64) bool {
			d.steps++
			f.taken = f.probe(x)
			d.record(f.taken.evaluation)
			return d.err == nil && !d.watch.Collapsed() && d.steps < lastStep && floats.Norm(f.taken.slope, 2) > enough && f.length(x) < radius
		},
	})
	if !d.ok(err) || !d.fits(x, len(at.slope)) {
		return nil
	}
	end := f.probe(x)
	if !(end.height < 0) || slices.Equal(end.theta, at.theta) {
		return nil
	}
	if !slices.Equal(x, f.taken.x) {
		d.record(end.evaluation)
	}
	d.last = end.evaluation
	return end.theta
}

// reduction returns the factor by which a round should shrink the gradient.
func (at *survey) reduction(tolerance float64) float64 {
	const (
		margin     = 3    // so that one round is likely to be enough
		worthwhile = 0.3  // less would not repay the survey
		byMetric   = 0.01 // by when the Hessian will be a better guide
	)
	reduction := tolerance / at.distance / margin
	if len(at.theta) <= HessianLimit && !at.convex {
		reduction = max(reduction, byMetric)
	}
	return min(reduction, worthwhile)
}

// fits reports whether the Optimizer returned a point of the right size, and ends the run if not.
func (d *descent) fits(x []float64, size int) bool {
	return len(x) == size || d.ok(fmt.Errorf("the optimiser %s returned %d coordinates, not %d", d.Optimizer.Name, len(x), size))
}

// colour returns the chart's coordinates for scaled ones.
func (f *scaled) colour(x []float64) []float64 {
	u := f.origin.root.Colour(x)
	floats.Scale(math.Sqrt(f.origin.unit), u)
	return u
}

// whiten returns the scaled function's gradient for one by the chart's coordinates.
func (f *scaled) whiten(slope []float64) []float64 {
	g := f.origin.root.Whiten(slope)
	floats.Scale(1/math.Sqrt(f.origin.unit), g)
	return g
}

// length measures a step, such that 1 changes the score by about its own size or a constrained parameter twofold.
func (f *scaled) length(x []float64) float64 {
	return max(floats.Norm(x, 2), doublings(f.colour(x), f.origin.unitless))
}

// doublings returns the largest change in a unitless coordinate, in multiples of log 2.
func doublings(u []float64, unitless []bool) float64 {
	largest := 0.0
	for k, x := range u {
		if unitless[k] {
			largest = max(largest, math.Abs(x))
		}
	}
	return largest / math.Ln2
}

func (f *scaled) probe(x []float64) probe {
	if slices.Equal(x, f.taken.x) {
		return f.taken
	}
	if slices.Equal(x, f.latest.x) {
		return f.latest
	}
	point := f.origin.chart.At(f.colour(x))
	p := probe{evaluation: f.evaluate(point.Theta), x: slices.Clone(x)}
	p.slope = f.whiten(point.Pull(p.gradient))
	// A change that rounding would hide in the values still shows in the slopes, by the trapezoid rule.
	rise, byTrapezoid := (p.value-f.taken.value)/f.origin.unit, 0.0
	for k := range x {
		byTrapezoid += (x[k] - f.taken.x[k]) * (p.slope[k] + f.taken.slope[k]) / 2
	}
	if math.Abs(rise-byTrapezoid)*f.origin.unit <= search.ValueNoise*(f.origin.scale+math.Abs(f.origin.value)) {
		rise = byTrapezoid
	}
	p.height = f.taken.height + rise
	f.latest = p
	return p
}

func (f *scaled) evaluateAt(x, gradient []float64) float64 {
	p := f.probe(x)
	copy(gradient, p.slope)
	return p.height
}

func (f *scaled) hessianAt(x []float64) *mat.SymDense {
	point := f.origin.chart.At(f.colour(x))
	hessian := f.matrix(f.Objective.Hessian, point.Theta)
	if hessian == nil {
		return nil
	}
	return transform.Congruent(point.Hessian(hessian, f.probe(x).gradient), f.origin.root.Whiten)
}
