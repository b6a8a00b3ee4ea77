// Package quadrature normalises a model of one coordinate, for each row of its covariates.
//
// It works in the coordinate u of the space's chart, or for a discrete space in the number of steps from its lowest value.
//
//  1. What logp needs of the covariates is computed once for each row, as are the roots of its terms that are
//     linear in x. Those are where peaks, kinks and the ends of a support usually lie (programs.go).
//  2. From each root a search climbs to a peak. It looks along distances that grow geometrically, so that it also
//     meets other peaks, and sees how fast the tails fall (peaks.go).
//  3. Those distances cut the line into panels. Each is halved until a polynomial fits the density on it,
//     or is summed if it holds few values. The polynomials also give the quantiles (panels.go).
package quadrature

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"msd/codegen"
	"msd/internal/mcmc"
	"msd/internal/parallel"
	"msd/lang"
	"msd/symbolic"
)

// ErrRough reports a density that no panels fit.
var ErrRough = errors.New("the density is too rough to integrate")

var (
	errImproper = fmt.Errorf("%w, since it does not fall off fast enough", mcmc.ErrImproper)
	errNowhere  = fmt.Errorf("%w, since logp exists at no point that was tried", mcmc.ErrImproper)
)

// A Density is the model for one row of covariates.
type Density struct {
	// Err says why it could not be normalised, in which case the rest means nothing.
	Err error
	// LogIntegral is the logarithm of the integral, or the sum, of exp(logp).
	LogIntegral float64
	// Mean is NaN if a tail is too heavy for one. That of an angle is the direction of the mean of (cos x, sin x), and NaN if that is 0.
	Mean float64
	// Expected holds the mean of each entry of the statistics.
	Expected []float64

	*workspace
	peaks  []peak
	knots  []float64
	panels []panel
	values []float64 // of the density, at the panels' nodes
	sums   []float64 // of the density, then of its products with the moments and the statistics
	start  seed      // the peak of the row before

	top          float64    // the log-density that is scaled to 1
	sizes        [2]float64 // rough values of the first two sums, without their signs
	massBelow    float64    // that lies before the first panel
	meanDiverges bool

	// A density that is only moved from row to row keeps its quantiles, by their shares.
	location  float64
	quantiles map[float64]float64
}

// Each calls visit with every distinct row of covariates: with the numbers of the rows that have it, and with its density,
// which is valid only during the call. Calls may be concurrent. The statistics are formulas in x, the covariates and the parameters.
func Each(ctx context.Context, model *lang.Model, values symbolic.Values, rows codegen.Rows, statistics []symbolic.Tensor, visit func(rows []int, d *Density)) error {
	const chunk = 512 // densities, which take some milliseconds
	residual, location := centred(model)
	if residual != nil && len(statistics) == 0 {
		return eachMoved(ctx, residual, location, values, rows, visit)
	}
	code, err := compile(model, values, statistics)
	if err != nil {
		return err
	}
	chunks := slices.Collect(slices.Chunk(mcmc.GroupRows(model, rows), chunk))
	return parallel.For(ctx, len(chunks), func(k int) error {
		firsts := make([]int, len(chunks[k]))
		for g, group := range chunks[k] {
			firsts[g] = group[0]
		}
		d := &Density{workspace: code.newWorkspace(rows.Pick(firsts)), start: seed{0, 1}, sums: make([]float64, code.integrand.Width)}
		for g, group := range chunks[k] {
			d.moveTo(g)
			d.Err = d.normalise()
			visit(group, d)
		}
		return nil
	})
}

func (d *Density) normalise() error {
	d.findPeaks()
	if len(d.peaks) == 0 {
		return errNowhere
	}
	highest := slices.MaxFunc(d.peaks, byHeight)
	d.top = highest.height
	if d.space.Period > 0 {
		return d.normaliseAngle(highest.at)
	}
	d.placeKnots()
	if err := d.addTails(highest); err != nil {
		return err
	}
	if err := d.integrate(); err != nil {
		return err
	}
	d.start = highest.seed
	d.conclude()
	d.Mean = d.sums[1] / d.sums[0]
	if d.meanDiverges {
		d.Mean = math.NaN()
	}
	return nil
}

// normaliseAngle leaves the panels on the turn that is centred on the mean, or on the peak if there is none.
func (d *Density) normaliseAngle(peak float64) error {
	const noDirection = 1e-6 // a length of the mean that the error of the integrals may explain
	if err := d.integrateTurn(peak); err != nil {
		return err
	}
	d.conclude()
	d.Mean = math.NaN()
	if math.Hypot(d.sums[1], d.sums[2]) < noDirection*d.sums[0] {
		return nil
	}
	d.Mean = math.Atan2(d.sums[2], d.sums[1]) * d.space.Period / (2 * math.Pi)
	return d.integrateTurn(d.Mean)
}

func (d *Density) integrateTurn(centre float64) error {
	d.placeKnots()
	for k, knot := range d.knots {
		d.knots[k] = centre + math.Remainder(knot-centre, d.space.Period)
	}
	d.knots = append(d.knots, centre-d.space.Period/2, centre+d.space.Period/2)
	return d.integrate()
}

func (d *Density) conclude() {
	d.LogIntegral, d.Expected = d.top+math.Log(d.sums[0]), d.Expected[:0]
	for _, sum := range d.sums[1+d.moments:] {
		d.Expected = append(d.Expected, sum/d.sums[0])
	}
}
