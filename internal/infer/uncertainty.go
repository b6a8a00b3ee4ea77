package infer

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"msd/internal/transform"
)

// Errors holds, for each entry of a value, a standard error, an interval, and the p-value of the test that the entry is 0.
// Each is NaN where there is none. There is no test of an entry that cannot be negative.
type Errors struct {
	StdErr, Low, High, PValue []float64
}

func newErrors(size int) Errors {
	none := func() []float64 { return slices.Repeat([]float64{math.NaN()}, size) }
	return Errors{none(), none(), none(), none()}
}

// An Uncertainty is that of the declared parameters, packed as θ is.
type Uncertainty struct {
	Errors
	Centre     []float64 // the values that the errors are of
	Covariance *mat.SymDense
	Reports    []Report
	Hypotheses []Hypothesis
	Level      float64   // of the intervals
	Widening   []float64 // of each entry's interval beyond a normal's, for the noise in its standard error
	Lags       int       // that the covariance allows for

	// These entries have NaN for their errors. The objective cannot see those in Blind, only a row or two bear on those in Lone,
	// and those in Confounded cannot be debiased apart from others.
	Blind, Lone, Confounded []int

	biased []string // the parameters whose bias may exceed their standard error
}

// ofFunctions returns an uncertainty that has only its reports and hypotheses. See linearise for the form.
func (s *summary) ofFunctions(ctx context.Context, form func() *mat.SymDense) (u *Uncertainty, err error) {
	u = &Uncertainty{Level: s.level}
	if u.Reports, err = s.reports(ctx); err != nil {
		return nil, err
	}
	u.Hypotheses, err = s.hypotheses(ctx, form)
	return u, err
}

// addParameters builds their intervals, and strikes from the covariance each entry that has no valid error.
func (s *summary) addParameters(u *Uncertainty, sizes []effectiveSize) {
	u.Errors, u.Centre, u.Covariance = newErrors(len(s.theta)), s.theta, s.covariance
	u.Widening = make([]float64, len(s.theta))
	for j, param := range s.problem.Model.Params {
		for entry, k := range s.problem.Layout.Entries(j) {
			if sizes[k].withheld() || math.IsNaN(s.theta[k]) || !math.IsNaN(u.StdErr[k]) { // It may be the mirror of an earlier entry.
				continue
			}
			u.StdErr[k] = math.Sqrt(max(0, s.covariance.At(k, k)))
			law := sizes[k].pivot(u.StdErr[k], s.bias[k])
			if u.StdErr[k] > 0 {
				u.Widening[k] = law.halfWidth() / pivot{scale: u.StdErr[k]}.halfWidth()
			}
			below, above := law.margins(s.level)
			distance := fromZero(param.Type, entry, s.theta[k])
			if math.IsNaN(distance) { // A scale rests on squares, which are skewed. In a coefficient, any skewness is mostly noise.
				below, above = law.skewed(s.level)
			}
			u.Low[k], _ = transform.Interval(param, entry, s.theta[k], below)
			_, u.High[k] = transform.Interval(param, entry, s.theta[k], above)
			u.PValue[k] = law.pValue(distance)
			if math.Abs(s.bias[k]) > u.StdErr[k] && !slices.Contains(u.biased, param.Name) {
				u.biased = append(u.biased, param.Name)
			}
		}
	}
	for k, size := range sizes {
		switch {
		case math.IsNaN(s.theta[k]):
			u.Confounded = append(u.Confounded, k)
		case size.blind:
			u.Blind = append(u.Blind, k)
		case size.withheld():
			u.Lone = append(u.Lone, k)
		default:
			continue
		}
		for other := range sizes {
			u.Covariance.SetSym(k, other, math.NaN())
		}
	}
}
