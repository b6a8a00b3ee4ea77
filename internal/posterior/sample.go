package posterior

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"msd/diag"
	"msd/internal/factor"
	"msd/internal/float"
	"msd/internal/mcmc"
)

// sample draws by Markov chains. A calibrated loss is first taken to be its quadratic, which needs no pass over the data. With many rows
// the two cannot be told apart. With few the loss itself may level off too soon for a flat prior, and the quadratic then stands for it too.
func (t *target) sample(ctx context.Context, draws int) (*Posterior, error) {
	if t.Calibration == None {
		result, _, err := t.runChains(ctx, t.dataLoss(ctx, t.Beta), draws)
		return result, err
	}
	quadratic, points, err := t.runChains(ctx, normalLoss, draws)
	if err != nil {
		return nil, err
	}
	if t.Calibration == Curvature {
		if same, err := t.isQuadraticAt(ctx, points); same || err != nil {
			return quadratic, err
		}
		result, _, err := t.runChains(ctx, t.dataLoss(ctx, t.Beta), draws)
		if !errors.Is(err, errImproper) || t.isVague() {
			return result, err
		}
		quadratic.Calibration = Normal
		quadratic.Warnings = append(slices.Clip(quadratic.Warnings), diag.Errorf("the loss levels off away from the estimate, "+
			"so its quadratic stands for it: to keep its shape, give the model a prior that falls off"))
	}
	quadratic.Warnings = slices.Concat(quadratic.Warnings, t.checkNear(points))
	return quadratic, nil
}

// isVague reports whether some logarithm is known so roughly that a flat prior would spoil the intervals of a quadratic in it.
func (t *target) isVague() bool {
	const vague = 0.5 // A flat prior moves a logarithm with this standard error by as many of them, and its interval then covers 92%.
	for k, bound := range t.bounds {
		if bound == reach && floats.Norm(t.root.RawRowView(k), 2) > vague {
			return true
		}
	}
	return false
}

// checkNear warns if the draws lie where the quadratic need not resemble the loss.
// Even a flat prior moves them there if an estimate is vague on the scale of its logarithm.
func (t *target) checkNear(points [][]float64) []*diag.Message {
	const near = 2 // standard errors, which is about the fit's own interval
	mean := make([]float64, t.chart.Dim())
	for _, v := range points {
		floats.AddScaled(mean, 1/float64(len(points)), v)
	}
	for k, u := range factor.Times(t.root, mean) {
		distance := math.Abs(u) / floats.Norm(t.root.RawRowView(k), 2)
		if distance > near {
			return []*diag.Message{diag.Errorf("the prior moves %s by %.1f standard errors from its estimate, and the calibrated loss holds only near that: "+
				"check the prior, or give %v", t.Layout.Label(t.chart.Position(k)), distance, betaOption)}
		}
	}
	return nil
}

// isQuadraticAt reports whether the calibrated loss is that of a standard normal, up to a constant, at some of the draws.
func (t *target) isQuadraticAt(ctx context.Context, points [][]float64) (bool, error) {
	const tried, close = 64, 0.05 // The gap bounds the shift of any mean, in standard deviations, and is mostly several times that.
	l, gaps, gradient := t.dataLoss(ctx, t.Beta), make([]float64, tried), make([]float64, t.chart.Dim())
	for k := range gaps {
		v := points[k*len(points)/tried]
		value, err := l(v, gradient)
		if err != nil {
			return false, err
		}
		gaps[k] = value - floats.Dot(v, v)/2
	}
	return stat.StdDev(gaps, nil) < close, nil
}

// runChains draws again, with more sweeps between draws, while the chains are slow to mix. It also returns the draws of v.
func (t *target) runChains(ctx context.Context, l loss, draws int) (*Posterior, [][]float64, error) {
	const (
		growth   = 4
		maxCost  = 128 // evaluations for each draw
		hopeless = 2   // an R-hat that more sweeps would not bring down
	)
	density, dim := t.logDensity(l), t.chart.Dim()
	atCentre, err := density(make([]float64, dim), make([]float64, dim))
	if err != nil {
		return nil, nil, err
	}
	if !float.Finite(atCentre) {
		return nil, nil, errors.New("the prior or the loss is not finite where the chains would begin, at the estimate or else at the start: " +
			"check the prior's formula, and bound a parameter by its type, such as interval(a, b)")
	}
	// Calibration holds near the estimate only, so other modes would mean nothing.
	chains, err := mcmc.Tune(ctx, density, dim, t.Calibration == None, t.Seed)
	if errors.Is(err, mcmc.ErrImproper) {
		err = improper("in some direction it does not fall off")
	}
	if err != nil {
		return nil, nil, err
	}
	for sweeps := 1; ; sweeps *= growth {
		points, err := chains.Draw(ctx, (draws+chains.Count()-1)/chains.Count(), sweeps)
		if err != nil {
			return nil, nil, err
		}
		us, thetas := mat.NewDense(len(points), dim, nil), make([][]float64, len(points))
		for k, v := range points {
			us.SetRow(k, factor.Times(t.root, v))
			thetas[k] = t.chart.At(us.RawRowView(k)).Theta
		}
		warnings, err := t.checkTails(density, us)
		if err != nil {
			return nil, nil, err
		}
		result := t.summarise(thetas, chains.Count())
		result.Warnings = slices.Concat(result.Warnings, warnings)
		worst := result.diagnose()
		if result.Failure == nil || growth*sweeps*chains.Cost() > maxCost || worst > hopeless {
			return result, points, nil
		}
	}
}

// checkTails looks far out along each axis of the chart, from the middle of the draws. A Stein loss levels off as the density flattens,
// so without a prior that falls the posterior is often improper. That is fatal unless the level lies too low for any draw to reach.
func (t *target) checkTails(density mcmc.Function, us *mat.Dense) (warnings []*diag.Message, err error) {
	const (
		nearWidths, farWidths = 1e6, 1e8 // of a coordinate that has no bound
		nearBound, farBound   = 0.85, 0.99
		level                 = 0.01 // a fall that is as good as none
		negligible            = 7    // the logarithm of a thousandth of the mass
	)
	dim := t.chart.Dim()
	middle, spreads, root := make([]float64, dim), make([]float64, dim), mat.NewTriDense(dim, mat.Lower, t.root.RawMatrix().Data)
	for k := range middle {
		middle[k], spreads[k] = stat.MeanStdDev(mat.Col(nil, k, us), nil)
	}
	at := func(k int, coordinate float64) float64 {
		u, v := slices.Clone(middle), &mat.VecDense{}
		u[k] = coordinate
		_ = v.SolveVec(root, mat.NewVecDense(dim, u)) // Its only complaint is of the condition number, which units decide.
		value, failure := density(v.RawVector().Data, make([]float64, dim))
		err = errors.Join(err, failure)
		return value
	}
	peak := at(0, middle[0])
	for k, bound := range t.bounds {
		if t.typeOf(k).Compact || t.typeOf(k).Period > 0 {
			continue
		}
		for _, sign := range []float64{1, -1} {
			near, far := at(k, sign*nearBound*bound), at(k, sign*farBound*bound)
			if math.IsInf(bound, 1) { // The mass at a distance is the density times that distance.
				near, far = at(k, middle[k]+sign*nearWidths*spreads[k])+math.Log(nearWidths), at(k, middle[k]+sign*farWidths*spreads[k])+math.Log(farWidths)
			}
			if !(far > near-level) || !float.Finite(far) {
				continue
			}
			limit, _ := t.chart.Limit(k, sign > 0, t.chart.Centre().Theta)
			if !(far < peak-negligible) {
				return nil, improper("it does not fall off as " + limit)
			}
			if warnings == nil && t.Calibration == None { // A calibrated loss is meant only near the estimate.
				warnings = append(warnings, diag.Errorf("the loss levels off as %s, far below the peak that the draws describe: "+
					"strictly, the posterior is proper only with a prior that falls off there", limit))
			}
		}
	}
	return warnings, err
}

// diagnose sets the R-hats and the effective sizes, and the Failure if any is bad. It returns the largest R-hat.
func (p *Posterior) diagnose() (worst float64) {
	const (
		maxRHat, leastSize = 1.01, 400 // as Vehtari and others advise
		noise              = 40        // over the number of draws: what chance may add to the R-hat of short chains
	)
	least, worstName, leastName := math.Inf(1), "", ""
	for k := range p.Quantities {
		q := &p.Quantities[k]
		for entry, draws := range q.Draws {
			rHat, bulk, tail := Diagnose(draws, p.Chains)
			q.RHat[entry], q.Bulk[entry], q.Tail[entry] = rHat, bulk, tail
			if rHat > worst {
				worst, worstName = rHat, q.Label(entry)
			}
			for _, size := range []float64{bulk, tail} {
				if size < least {
					least, leastName = size, q.Label(entry)
				}
			}
		}
	}
	if worst == 0 || worst > max(maxRHat, 1+noise/float64(p.Draws())) || least < leastSize {
		p.Failure = fmt.Errorf("the chains have not mixed: R-hat is %.3f for %s, and the effective size %.0f for %s. Parameters that the data cannot "+
			"tell apart, or separate modes, can cause this: a tighter prior may help", worst, worstName, least, leastName)
	}
	return worst
}
