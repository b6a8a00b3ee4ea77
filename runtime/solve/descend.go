package solve

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/runtime/internal/factor"
	"msd/runtime/transform"
)

const (
	maxRounds = 80
	// A column in wide units may still be settling when the value no longer changes, but not for longer than this.
	maxLevelRounds = 16
	// A round ends this far from its centre, in scaled or in unitless coordinates.
	radius = 2.5
	// With a standard error this large in its logarithm, a parameter has reached its limit.
	limitless = 1e4
	// Values are good to about this share of a row's term.
	valueNoise = 1e-10
)

// descend goes downhill from theta until it is within tolerance standard errors
// of a minimum. It returns nil if the objective does not exist at theta.
func (f *surface) descend(theta []float64, tolerance float64) *outcome {
	f.caution = 3
	at := f.survey(theta)
	if at == nil {
		return nil
	}
	f.record(theta, at.value)
	if f.Optimizer.Minimise == nil {
		return f.accept(at)
	}
	trail, closest, idle := []mark{at.mark()}, math.Inf(1), 0
	for range f.rounds {
		if idle++; at.distance < closest/2 {
			closest, idle = at.distance, 0
		}
		theta = at.theta
		settled := at.distance <= tolerance || at.atRest() || at.distance <= nearly && idle >= 3
		if !settled {
			theta = f.round(at, tolerance)
		}
		if slices.Equal(theta, at.theta) {
			if !settled && at.distance > nearly {
				break
			}
			// Far out on a flat tail, rounding can pass for the last digits of a minimum.
			if at.distance > tolerance && at.level(trail, len(trail)/2) && f.drift(at, trail).cause != "" {
				break
			}
			var end verdict
			if theta, end = f.examine(at, trail); theta == nil {
				return at.outcome(end)
			}
			closest = math.Inf(1)
		}
		f.caution *= 0.4
		next := f.survey(theta)
		if next == nil {
			break
		}
		fading := next.vagueness > limitless && next.vagueness > at.vagueness && at.vagueness > 0
		if at, trail = next, append(trail, next.mark()); fading || at.distance > 1 && at.level(trail, maxLevelRounds) {
			break
		}
	}
	return at.outcome(f.diagnose(at, trail))
}

func (at *site) outcome(v verdict) *outcome { return &outcome{at.theta, at.value, at.declared, at, v} }

// A round is one call of the Optimizer, on f(x) = (objective - its value at the site) / unit.
type round struct {
	*surface
	site          *site
	latest, taken probe // the last point evaluated, and the last one stepped to
}

// A probe is the round's function at x.
type probe struct {
	evaluation
	x, slope []float64
	height   float64
}

// round lets the Optimizer work from a site, and returns the point that it reached.
func (f *surface) round(at *site, tolerance float64) []float64 {
	r := &round{surface: f, site: at}
	r.taken = probe{at.evaluation, make([]float64, len(at.slope)), r.whiten(at.slope), 0}
	r.latest = r.taken
	shrink, steps := tolerance/at.distance/3, 0
	if len(at.theta) <= hessianLimit && !at.convex {
		shrink = max(shrink, 0.01) // by when the Hessian will be a better guide
	}
	most := 30 // steps, after which a fresh metric is worth more than the method's memory
	if at.metric == nil {
		most = 300
	}
	enough := min(shrink, 0.3) * floats.Norm(r.taken.slope, 2)
	x, err := f.Optimizer.Minimise(f.ctx, &Function{
		Dim: len(at.slope), Evaluate: r.evaluateAt, Hessian: r.hessianAt,
		Reach: func(direction []float64) float64 { return 1 / r.length(direction) },
		Step: func(x []float64) bool {
			steps++
			r.taken = r.probe(x)
			f.record(r.taken.theta, r.taken.value)
			return f.err == nil && steps < most &&
				floats.Norm(r.taken.slope, 2) > enough && r.length(x) < radius
		},
	})
	if err == nil && len(x) != len(at.slope) {
		err = fmt.Errorf("the optimiser %s returned %d coordinates, not %d", f.Optimizer.Name, len(x), len(at.slope))
	}
	if !f.ok(err) {
		return at.theta
	}
	end := r.probe(x)
	if !(end.height < 0) {
		return at.theta
	}
	if !slices.Equal(x, r.taken.x) {
		f.record(end.theta, end.value)
	}
	f.last = end.evaluation
	return end.theta
}

func (r *round) colour(x []float64) []float64 {
	u := r.site.root.Colour(x)
	floats.Scale(math.Sqrt(r.site.unit), u)
	return u
}

func (r *round) whiten(slope []float64) []float64 {
	g := r.site.root.Whiten(slope)
	floats.Scale(1/math.Sqrt(r.site.unit), g)
	return g
}

// length measures a step, such that 1 changes the score by about its own size or a constrained parameter twofold.
func (r *round) length(x []float64) float64 {
	return max(floats.Norm(x, 2), stride(r.colour(x), r.site.unitless))
}

// stride returns the largest change in a unitless coordinate, in doublings.
func stride(u []float64, unitless []bool) float64 {
	largest := 0.0
	for k, x := range u {
		if unitless[k] {
			largest = max(largest, math.Abs(x))
		}
	}
	return largest / math.Ln2
}

func (r *round) probe(x []float64) probe {
	if slices.Equal(x, r.taken.x) {
		return r.taken
	}
	if slices.Equal(x, r.latest.x) {
		return r.latest
	}
	point := r.site.chart.At(r.colour(x))
	p := probe{evaluation: r.evaluate(point.Theta), x: slices.Clone(x)}
	p.slope = r.whiten(point.Pull(p.gradient))
	// A change that rounding would hide in the values still shows in the slopes, by the trapezoid rule.
	rise, byTrapezoid := (p.value-r.taken.value)/r.site.unit, 0.0
	for k := range x {
		byTrapezoid += (x[k] - r.taken.x[k]) * (p.slope[k] + r.taken.slope[k]) / 2
	}
	if math.Abs(rise-byTrapezoid)*r.site.unit <= valueNoise*(r.site.size+math.Abs(r.site.value)) {
		rise = byTrapezoid
	}
	p.height = r.taken.height + rise
	r.latest = p
	return p
}

func (r *round) evaluateAt(x, gradient []float64) float64 {
	p := r.probe(x)
	copy(gradient, p.slope)
	return p.height
}

func (r *round) hessianAt(x []float64) *mat.SymDense {
	point := r.site.chart.At(r.colour(x))
	hessian := r.matrix(r.obj.Hessian, point.Theta)
	if hessian == nil {
		return nil
	}
	return transform.Congruent(point.Hessian(hessian, r.probe(x).gradient), r.site.root.Whiten)
}

// examine judges a stationary point. From a saddle it returns a lower point to go on from.
func (f *surface) examine(at *site, trail []mark) (lower []float64, end verdict) {
	if end = f.collapse(at, trail); end.cause != "" && !(f.Estimator.UsesKernel && at.identified) {
		return nil, end
	}
	// Descent stops at a saddle only by symmetry, which makes the metric singular or the start stationary.
	// A large model is therefore spared its Hessian unless one of those is so.
	if at.metric == nil || len(at.moving) == 0 || at.identified && len(at.theta) > hessianLimit && len(trail) > 1 {
		return nil, verdict{}
	}
	if at.hessian == nil {
		f.curve(at)
	}
	for !at.convex && f.widen() {
		f.curve(at)
	}
	if at.convex && at.identified || at.hessian == nil {
		return nil, verdict{}
	}
	directions := factor.Directions(at.among(at.hessian))
	if len(directions) > 0 && directions[0].Value < -1e-4 {
		if lower = f.escape(at, directions[0]); lower != nil {
			return lower, verdict{}
		}
	}
	if end = f.drift(at, trail); end.cause != "" && at.saturated(trail) {
		return nil, end
	}
	if !at.identified {
		directions = factor.Directions(at.among(at.metric))
	} else if len(directions) > 0 && !directions[0].Flat() {
		return nil, f.saddle(f.involved(directions[:1], at.position))
	}
	return nil, f.unidentified(directions, at.position)
}

// position returns the entry of θ that the k-th moving coordinate stands for.
func (at *site) position(k int) int { return at.chart.Position(at.moving[k]) }

// escape returns a lower point along a direction of negative curvature, or nil.
func (f *surface) escape(at *site, down factor.Direction) []float64 {
	u := make([]float64, len(at.slope))
	for j, k := range at.moving {
		u[k] = down.Step[j] * math.Sqrt(0.1*at.size/-down.Value)
	}
	floats.Scale(math.Copysign(1/max(1, stride(u, at.unitless)), -floats.Dot(u, at.slope)), u)
	for range 20 {
		if e := f.evaluate(at.chart.At(u).Theta); e.value < at.value-valueNoise*at.size {
			f.record(e.theta, e.value)
			return e.theta
		}
		floats.Scale(0.5, u)
	}
	return nil
}
