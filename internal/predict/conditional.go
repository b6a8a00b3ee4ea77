package predict

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"msd/internal/mcmc"
	"msd/internal/quadrature"
	"msd/lang"
	"msd/lang/stats"
)

// A summary holds the columns of the conditional density, for each coordinate.
type summary struct{ mean, lower, upper [][]float64 }

func (p *predictor) addSummary() summary {
	shape := p.model.Data.Shape
	return summary{p.add("mean", shape), p.add("lower", shape), p.add("upper", shape)}
}

// integrate serves one coordinate. It also normalises logp.
func (p *predictor) integrate(ctx context.Context) error {
	var s summary
	var normalised []float64
	if p.logp != nil {
		normalised = p.add("log_density", nil)[0]
	}
	conditional, faults := len(p.model.Given) > 0, make([]error, p.rows.N)
	if conditional {
		s = p.addSummary()
	}
	err := quadrature.Each(ctx, p.model, p.values, p.rows, nil, func(rows []int, d *quadrature.Density) {
		var lower, upper float64
		if conditional && d.Err == nil {
			lower, upper = d.Quantile((1-p.Table.Level)/2), d.Quantile((1+p.Table.Level)/2)
		}
		for _, row := range rows {
			faults[row] = d.Err
			if d.Err == nil && normalised != nil {
				normalised[row] = p.logp[row] - d.LogIntegral
			}
			if d.Err == nil && conditional {
				s.mean[0][row], s.lower[0][row], s.upper[0][row] = d.Mean, lower, upper
			}
		}
	})
	if err != nil {
		return err
	}
	first, where := p.rowsWhere(func(row int) bool { return faults[row] != nil })
	switch {
	case first >= 0 && !conditional:
		p.warn("there is no log_density: %w", faults[first])
	case first >= 0 && p.logp == nil && !slices.Contains(faults, nil):
		return fmt.Errorf("for the covariates of every row, %w: check the signs in logp and the parameters' values", faults[first])
	case first >= 0:
		p.warn("there is no mean or interval for %s: %w", where, faults[first])
	}
	if conditional {
		p.warnOfMeans(func(row int) bool { return faults[row] == nil && math.IsNaN(s.mean[0][row]) }, "its tails are too heavy to have one")
	}
	return nil
}

// rowsWhere returns the first row that passes a test, or -1, and words for all that do.
func (p *predictor) rowsWhere(test func(row int) bool) (first int, words string) {
	first, count := -1, 0
	for row := p.rows.N - 1; row >= 0; row-- {
		if test(row) {
			first, count = row, count+1
		}
	}
	switch count {
	case 0:
		return -1, ""
	case 1:
		return first, p.place(first)
	}
	return first, fmt.Sprintf("%d rows, of which the first is %s", count, p.place(first))
}

func (p *predictor) warnOfMeans(lacks func(row int) bool, reason string) {
	if space := p.model.Data.Space; space.Period > 0 || isSphere(space) {
		reason = "it favours no one direction"
	}
	first, where := p.rowsWhere(lacks)
	if first >= 0 {
		p.warn("%s has no mean for %s: %s", p.model.Data.Name, where, reason)
	}
}

// isSphere reports whether the space is curved and has no faces, so that a mean lies off it.
func isSphere(space lang.Space) bool { return space.Chart != nil && !space.HasFaces() }

const (
	// drawsEach give a mean to within 2% of a standard deviation, and the end of a 95% interval to within 6%.
	drawsEach = 2048
	// blockNumbers bounds the draws in memory, with their covariates, to 64 MB.
	blockNumbers = 1 << 23
	// noDirection is the length of a mean of unit vectors that chance alone passes once in a thousand times.
	noDirection = 0.06
)

// simulate serves several coordinates.
func (p *predictor) simulate(ctx context.Context) error {
	s, groups, width := p.addSummary(), mcmc.GroupRows(p.model, p.rows), p.model.Data.Size()
	for _, z := range p.model.Given {
		width += z.Size()
	}
	done := 0
	for block := range slices.Chunk(groups, max(1, blockNumbers/drawsEach/width)) {
		p.Stagef("sampling for row %d of %d distinct ones", done+1, len(groups))
		firsts := make([]int, len(block))
		for g, group := range block {
			firsts[g] = group[0]
		}
		draws, err := mcmc.Replicate(ctx, p.model, mcmc.Request{Values: p.values, Seed: p.Seed + uint64(done)}, p.rows.Pick(firsts), drawsEach)
		if fault, ok := errors.AsType[mcmc.RowError](err); ok {
			return fmt.Errorf("%s: %w", p.place(firsts[fault.Row/drawsEach]), fault.Err)
		}
		if err != nil {
			return err
		}
		for _, warning := range draws.Warnings(len(block) * drawsEach) {
			p.warn("%s", warning)
		}
		p.Mixed, done = p.Mixed && draws.Mixed, done+len(block)
		for g, group := range block {
			columns := make([][]float64, len(draws.Columns))
			for j, column := range draws.Columns {
				columns[j] = column[g*drawsEach:][:drawsEach]
			}
			p.summarise(s, group, columns)
		}
	}
	p.warnOfMeans(func(row int) bool {
		return slices.ContainsFunc(s.mean, func(column []float64) bool { return math.IsNaN(column[row]) })
	}, "the tails of its draws are too heavy to give one")
	return nil
}

// summarise fills in some rows from the draws for their covariates, which it reorders.
func (p *predictor) summarise(s summary, rows []int, draws [][]float64) {
	space, means := p.model.Data.Space, make([]float64, len(draws))
	for j, x := range draws {
		means[j] = stat.Mean(x, nil)
		if space.Period > 0 {
			means[j] = centreAngles(x, space.Period)
		}
		slices.Sort(x)
		low, high := space.Bounds(j)
		if space.Period == 0 && space.Chart == nil && math.IsInf(high-low, 1) && tooHeavy(x, space.Discrete) {
			means[j] = math.NaN()
		}
	}
	if isSphere(space) {
		length := floats.Norm(means, 2)
		if length < noDirection {
			length = math.NaN()
		}
		floats.Scale(1/length, means)
	}
	for j, x := range draws {
		lower, upper := stat.Quantile((1-p.Table.Level)/2, stat.Empirical, x, nil), stat.Quantile((1+p.Table.Level)/2, stat.Empirical, x, nil)
		for _, row := range rows {
			s.mean[j][row], s.lower[j][row], s.upper[j][row] = means[j], lower, upper
		}
	}
}

// centreAngles returns the circular mean, and moves the angles to within half a turn of it. It returns NaN if they have none.
func centreAngles(angles []float64, period float64) float64 {
	mean, length := stats.CircularMean(angles, period)
	if length < noDirection {
		return math.NaN()
	}
	stats.Unwrap(angles, mean, period)
	return mean
}

// tooHeavy reports whether Hill's estimate of the tail index of sorted draws is too near 1, at or below which there is no mean.
func tooHeavy(sorted []float64, discrete bool) bool {
	const tail, leastIndex = 64, 1.45 // The estimate from so many has an error of an eighth.
	median, distances := sorted[len(sorted)/2], make([]float64, len(sorted))
	for k, x := range sorted {
		distances[k] = math.Abs(x - median)
		if discrete {
			distances[k]++ // so that a rare 1 among zeros is no tail
		}
	}
	slices.Sort(distances)
	logs, threshold := 0.0, distances[len(distances)-tail-1]
	for _, distance := range distances[len(distances)-tail:] {
		logs += math.Log(distance / threshold)
	}
	return tail/logs < leastIndex
}
