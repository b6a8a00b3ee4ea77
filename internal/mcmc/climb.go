package mcmc

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"msd/lang"
	"msd/symbolic"
)

const (
	// Half of the starts have sizes that suit standardised data, or a chart's coordinates. The others suit any units.
	usualLow, usualHigh = 0.3, 20
	anyLow, anyHigh     = 1e-9, 1e10
	// maxWidthsAway is how far from a known mode others are sought, and maxChartReach the same in coordinates without units.
	maxWidthsAway, maxChartReach = 1000, 10
	// A first step is 1 / firstSteps of a start's size, so that it stays on its own hill.
	firstSteps = 50
)

// modeHints returns the chart coordinates of points that occur in logp as parameters or constants.
// A narrow mode is hard to find by chance, but its place is usually one of them.
func modeHints(model *lang.Model, values symbolic.Values) (found [][]float64) {
	d, chart := model.Data.Size(), model.Data.Space.Coordinates()
	add := func(entries []float64, first, stride int) {
		for _, sign := range []float64{1, -1} {
			x, u := make([]float64, d), make([]float64, d)
			for j := range x {
				x[j] = sign * entries[first+j*stride]
			}
			chart.Free(u, x)
			if floats.Norm(u, 1) < huge {
				found = append(found, u)
			}
		}
	}
	for _, n := range symbolic.Nodes(func(*symbolic.Node) bool { return true }, model.LogP) {
		entries := n.Data
		switch {
		case n.Op == symbolic.OpVar:
			entries = values[n.Var.Name]
		case n.Op == symbolic.OpAdd && n.Offset != 0:
			add([]float64{n.Offset / n.Weights[0]}, 0, 0)
		}
		if len(entries) == 1 {
			add(entries, 0, 0)
		} else if len(entries)%d == 0 {
			for k := range min(len(entries)/d, thorough.starts) { // as a row of a matrix, and as a column
				add(entries, k*d, 1)
				add(entries, k, len(entries)/d)
			}
		}
	}
	slices.SortFunc(found, slices.Compare)
	return slices.CompactFunc(found, slices.Equal)
}

// scatteredStarts returns starts of every magnitude, and a first step for each of their coordinates.
func (p *density) scatteredStarts(n int, random *rand.Rand) (*points, block) {
	at, step := newPoints(p.dim, n), newBlock(p.dim, n)
	for k := range n {
		usual, anySize := p.period, p.period
		if p.period == 0 {
			share := random.Float64()
			usual, anySize = logBetween(share, usualLow, usualHigh), logBetween(share, anyLow, anyHigh)
		}
		for j, row := range at.u.rows {
			scale := anySize
			if p.bounded(j) || k%2 == 0 {
				scale = usual
			}
			row[k], step.rows[j][k] = scale*random.NormFloat64(), scale/firstSteps
		}
	}
	for k, which := range random.Perm(len(p.modeHints))[:min(len(p.modeHints), n/2)] {
		for j, u := range p.modeHints[which] {
			step.rows[j][k] = 1e-12*math.Abs(u) + 1e-15 // just off the point, which may be a pole
			at.u.rows[j][k] = u + step.rows[j][k]*random.NormFloat64()
		}
	}
	return at, step
}

// startsAroundModes returns starts around the known modes, and their first steps.
func (p *density) startsAroundModes(modes []*mode, n int, random *rand.Rand) (*points, block) {
	at, step := newPoints(p.dim, n), newBlock(p.dim, n)
	for k := range n {
		m, scale := modes[k%len(modes)], logUniform(random, 1, maxWidthsAway)
		for j, row := range at.u.rows {
			reach := scale * m.width[j]
			if p.bounded(j) || p.period > 0 {
				reach = min(reach, maxChartReach)
			}
			row[k], step.rows[j][k] = m.at[j]+reach*random.NormFloat64(), reach/firstSteps
		}
	}
	return at, step
}

func logUniform(random *rand.Rand, low, high float64) float64 {
	return logBetween(random.Float64(), low, high)
}

// logBetween returns the number that is a share of the way from low to high, on a logarithmic scale.
func logBetween(share, low, high float64) float64 { return low * math.Exp(share*math.Log(high/low)) }

// climb moves every point uphill by Rprop: a coordinate's step grows while its slope keeps its sign,
// and halves when that turns. Only signs matter, so units, kinks and flat tails do not.
// It reports whether all points have come to rest.
func (p *density) climb(ctx context.Context, at *points, step block) bool {
	const rounds, growth, rest = 300, 1.5, 1e-3 // enough growth to span every magnitude; at rest, a step gains next to nothing
	n := len(at.logDensity)
	next, heading, turned := newPoints(p.dim, n), newBlock(p.dim, n), make([]bool, p.dim*n)
	kept := make([]int, 0, n)
	p.evaluate(at)
	for round := 0; round < rounds && ctx.Err() == nil; round++ {
		moving := false
		for j, slopes := range at.gradient.rows {
			u, to, step, heading, turned := at.u.rows[j], next.u.rows[j], step.rows[j], heading.rows[j], turned[j*n:]
			for k, slope := range slopes {
				to[k] = u[k]
				switch {
				case !(math.Abs(slope) > 0) || math.IsInf(at.logDensity[k], -1):
					continue
				case slope*heading[k] < 0:
					step[k], heading[k], turned[k] = step[k]/2, 0, true
				default:
					if heading[k] != 0 {
						step[k] *= growth
					}
					heading[k] = math.Copysign(1, slope)
					to[k] = u[k] + heading[k]*step[k]
				}
				moving = moving || !turned[k] || math.Abs(slope)*step[k] > rest
			}
		}
		if !moving {
			return true
		}
		p.evaluate(next)
		kept = kept[:0]
		for k, logDensity := range next.logDensity {
			if !math.IsInf(logDensity, -1) {
				kept = append(kept, k)
				continue
			}
			for j := range p.dim {
				step.rows[j][k], heading.rows[j][k], turned[j*n+k] = step.rows[j][k]/2, 0, true
			}
		}
		at.take(next, kept)
	}
	return false
}

// refine moves a mode to the top of a slanting ridge, along which climb is slow, by L-BFGS in units of its widths.
func (p *density) refine(m *mode) {
	at, origin := newPoints(p.dim, 1), slices.Clone(m.at)
	depth := func(v []float64) float64 {
		for j, row := range at.u.rows {
			row[0] = origin[j] + m.width[j]*v[j]
		}
		p.evaluate(at)
		if at.logDensity[0] > m.logDensity {
			m.at, m.logDensity = at.u.column(0), at.logDensity[0]
		}
		return -at.logDensity[0]
	}
	slope := func(gradient, v []float64) {
		depth(v)
		for j, row := range at.gradient.rows {
			gradient[j] = -m.width[j] * row[0]
		}
	}
	// A line search may fail at a kink or in rounding noise; depth has kept the best point.
	_, _ = optimize.Minimize(optimize.Problem{Func: depth, Grad: slope}, make([]float64, p.dim),
		&optimize.Settings{FuncEvaluations: 2000, Converger: &optimize.FunctionConverge{Absolute: 1e-4, Iterations: 10}}, &optimize.LBFGS{})
}
