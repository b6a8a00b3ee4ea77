package infer

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"msd/lang"
)

// DefaultLevel is that of an interval unless another is asked for.
const DefaultLevel = 0.95

// A pivot is the law from which an estimate gets both its interval and its p-value, so that the two agree. The truth is the
// estimate, plus the correction, plus anything between 0 and the bound, plus the scale times Student's t.
type pivot struct {
	scale, freedom    float64 // 0 degrees of freedom stand for infinitely many
	correction, bound float64
	skewness          float64 // of the estimate, which only skewed reads
}

// A standard is Student's distribution or the normal.
type standard interface {
	Quantile(p float64) float64
	CDF(x float64) float64
}

func (p pivot) standard() standard {
	if p.freedom == 0 {
		return distuv.UnitNormal
	}
	return distuv.StudentsT{Sigma: 1, Nu: p.freedom}
}

// halfWidth is that of the usual interval, by which two pivots are compared.
func (p pivot) halfWidth() float64 { return p.scale * p.standard().Quantile((1+DefaultLevel)/2) }

// margins returns how far an interval extends below and above the estimate. With a bound it is Imbens and Manski's, the shortest
// that covers at both ends of that range: it reaches c scales beyond each, where F(c + |bound| / scale) - F(-c) is the level.
func (p pivot) margins(level float64) (below, above float64) {
	const iterations, precision = 40, 1e-9 // Each at least halves the error, since it is averaged with the last.
	law, width := p.standard(), math.Abs(p.bound)/p.scale
	c, last := law.Quantile((1+level)/2), 0.0
	for k := 0; k < iterations && width > 0 && math.Abs(c-last) > precision; k++ {
		c, last = (c-law.Quantile(law.CDF(c+width)-level))/2, c
	}
	return c*p.scale + max(0, -p.bound) - p.correction, c*p.scale + max(0, p.bound) + p.correction
}

// skewed returns the margins with the one on the long side made longer. An estimate that is skewed upwards has a small standard
// error just when it is too low, which moves the quantile c of their ratio by skewness · (2c² + 1) / 6 (Hall 1992). The other margin stays, since the skewness is noisy.
func (p pivot) skewed(level float64) (below, above float64) {
	c := p.standard().Quantile((1 + level) / 2)
	shift := p.scale * p.skewness * (2*c*c + 1) / 6
	below, above = p.margins(level)
	return below + max(0, -shift), above + max(0, shift)
}

// pValue returns 1 less the level at which the interval about an estimate just reaches 0.
func (p pivot) pValue(estimate float64) float64 {
	if !(p.scale > 0) || math.IsNaN(estimate) {
		return math.NaN()
	}
	centre := estimate + p.correction
	c := max(centre+min(0, p.bound), -centre-max(0, p.bound)) / p.scale
	return min(1, p.standard().CDF(-c)+p.standard().CDF(-c-math.Abs(p.bound)/p.scale))
}

// fromZero returns an entry's signed distance from 0, on the scale on which its type builds intervals.
// It is NaN if no interval of the type can cross 0, as for a positive scale, so that there is nothing to test.
func fromZero(t lang.Type, entry int, value float64) float64 {
	const vast, halvings = 1e300, 50
	low, high := t.Interval(entry, value, vast)
	if !(low < 0 && 0 < high) {
		return math.NaN()
	}
	reaches := func(margin float64) bool {
		low, high := t.Interval(entry, value, margin)
		return low <= 0 && 0 <= high
	}
	short, long := 0.0, math.Abs(value)
	for !reaches(long) && long < vast {
		long = max(2*long, math.SmallestNonzeroFloat64)
	}
	for range halvings {
		middle := (short + long) / 2
		if reaches(middle) {
			long = middle
		} else {
			short = middle
		}
	}
	return math.Copysign(long, value)
}
