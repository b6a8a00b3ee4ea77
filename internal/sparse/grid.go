package sparse

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"msd/internal/float"
)

// grid returns values in equal ratios, down from the strongest that is of any interest.
func (w *walk) grid(ctx context.Context) ([]float64, error) {
	top, span := 1.0, 1e-3
	if float64(w.Layout.Size()) > w.count() {
		span = 1e-2
	}
	// The fit from which the top is found depends on the smooth part of the penalty, so it is made again if that moves.
	for range 20 {
		one, errOne := w.penaltyAt(top)
		two, errTwo := w.penaltyAt(2 * top)
		if err := cmp.Or(errOne, errTwo); err != nil {
			return nil, err
		}
		strength := w.threshold
		if one.empty() {
			strength, span = w.stiffness, 1e-6
		}
		excess, err := strength(ctx, one, two)
		if err != nil {
			return nil, err
		}
		before := top
		if top, err = w.balance(excess); err != nil {
			return nil, err
		}
		if one.empty() || one.smooth.Same(two.smooth) {
			break
		}
		if top <= before && top > 0.9*before {
			top = before // known to be strong enough
			break
		}
		top = 1.02 * math.Sqrt(top*before) // a stronger ridge weakens the pull, so the whole step could overshoot
	}
	return floats.LogSpan(make([]float64, w.path.Steps), top, top*span), nil
}

// balance returns the value at which the excess is 1, by secants on logarithmic scales.
func (w *walk) balance(excess func(penalty) float64) (float64, error) {
	var x, y [2]float64
	x[1] = math.Ln2
	for step := range 30 {
		if step > 1 {
			slope := (y[1] - y[0]) / (x[1] - x[0])
			if !(slope < 0 && float.Finite(slope)) {
				break
			}
			x[0], y[0], x[1] = x[1], y[1], x[1]-y[1]/slope
		}
		latest := min(step, 1)
		pen, err := w.penaltyAt(math.Exp(x[latest]))
		if err != nil {
			return 0, err
		}
		if y[latest] = math.Log(excess(pen)); math.Abs(y[latest]) < 1e-9 {
			return math.Exp(x[latest] + 1e-5), nil
		}
	}
	return 0, fmt.Errorf("no automatic grid was found for %[1]s, which needs a penalty that grows with it and a model that has a slope "+
		"where the penalised entries are 0: give the values, as in --path '%[1]s=[1, 0.1, 0.01]'", w.path.Const)
}

// threshold fits the model with the kinks that grow made too strong to leave. It returns the function
// that tells by what factor the objective's pull there exceeds what a penalty can hold.
func (w *walk) threshold(ctx context.Context, one, two penalty) (func(penalty) float64, error) {
	const rigid = 1e30
	var grown, grownGroups []int
	for k, at := range one.at {
		if totalWeight(two.at[k]) > totalWeight(at) {
			grown = append(grown, k)
			for j := range at {
				at[j].weight *= rigid
			}
		}
	}
	for n, g := range one.groups {
		if n < len(two.groups) && two.groups[n].weights[0] > g.weights[0] {
			grownGroups = append(grownGroups, n)
			floats.Scale(rigid*rigid, g.weights)
		}
	}
	null, err := w.fit(ctx, one, nil, exactly)
	if err != nil {
		return nil, err
	}
	slope := make([]float64, len(null.Theta))
	_, err = w.smooth.Evaluate(ctx, null.Theta, slope)
	return func(pen penalty) (excess float64) {
		for _, k := range grown {
			if !pen.within[k] || len(grownGroups) == 0 {
				excess = max(excess, math.Abs(slope[k])/totalWeight(pen.at[k]))
			}
		}
		for _, n := range grownGroups {
			if n < len(pen.groups) {
				excess = max(excess, pen.groups[n].excess(slope, pen.at))
			}
		}
		return excess
	}, err
}

// stiffness is threshold for a smooth penalty, which never gives zeros: its excess is 1
// where it curves a hundred times as much as the objective does in the same entries.
func (w *walk) stiffness(ctx context.Context, one, _ penalty) (func(penalty) float64, error) {
	pilot, err := w.fit(ctx, one, nil, closely)
	if err != nil {
		return nil, err
	}
	theta := pilot.Theta
	own, err := curvatures(ctx, w.plain, theta)
	return func(pen penalty) float64 {
		// Along a vector of random signs, the curvature of a penalty is about the sum of its diagonal.
		random, direction, slope := rand.New(rand.NewPCG(1, 2)), make([]float64, len(theta)), make([]float64, len(theta))
		for k := range direction {
			direction[k] = float64(2*random.IntN(2) - 1)
		}
		newTerm(w.Layout, pen.smooth).bender(theta)(slope, direction)
		data := 0.0
		for k, s := range slope {
			if s != 0 {
				data += own[k]
			}
		}
		return 200 * data / floats.Dot(slope, direction)
	}, err
}
