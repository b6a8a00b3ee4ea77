package params

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/lang"
)

// sumTolerance lets proportions that were typed with two decimals count as summing to 1.
const sumTolerance = 0.02

// simplex is the geometry of proportions.
type simplex struct{ Box }

func newSimplex(_ []float64, sizes []int) (lang.Type, []int, error) {
	return lang.Type{Low: 0, High: 1, FirstGuess: 1, Unitless: true, Geometry: simplex{Box{0, 1}}}, sizes, requireSeveral("simplex", sizes)
}

// Fill takes any positive number for equal shares.
func (s simplex) Fill(values []float64, x float64) {
	if x > 0 {
		x = 1 / float64(len(values))
	}
	s.Box.Fill(values, x)
}

func (simplex) Admit(values []float64) error {
	if err := halfLine.Admit(values); err != nil {
		return err
	}
	sum := floats.Sum(values)
	if math.Abs(sum-1) > sumTolerance {
		return fmt.Errorf("must sum to 1, not %v", sum)
	}
	floats.Scale(1/sum, values)
	return nil
}

// Limit is that the smallest share vanishes, whichever coordinate moves.
func (simplex) Limit(theta []float64, _ int, _ bool) lang.Limit {
	return lang.Limit{Entry: floats.MinIdx(theta), Bound: 0}
}

func (simplex) Set(theta []float64, k int, value float64) {
	floats.Scale((1-value)/(1-theta[k]), theta)
	theta[k] = value
}

func (simplex) Patch(theta []float64) lang.Patch { return logRatios{theta, floats.MaxIdx(theta)} }

// logRatios moves the logarithms of the entries' ratios to the centre's largest entry.
type logRatios struct {
	theta []float64 // the centre of a patch, or the point of a tangent
	base  int
}

func (s logRatios) Dim() int        { return len(s.theta) - 1 }
func (s logRatios) Entry(k int) int { return skip(k, s.base) }

func (s logRatios) At(theta, u []float64) lang.Tangent {
	largest := max(0, floats.Max(u))
	theta[s.base] = s.theta[s.base] * math.Exp(-largest)
	for k, x := range u {
		theta[s.Entry(k)] = s.theta[s.Entry(k)] * math.Exp(x-largest)
	}
	floats.Scale(1/floats.Sum(theta), theta)
	return logRatios{slices.Clone(theta), s.base}
}

func (s logRatios) Locate(u, theta []float64) {
	for k := range u {
		u[k] = math.Log(theta[s.Entry(k)] / s.theta[s.Entry(k)] * s.theta[s.base] / theta[s.base])
	}
}

func (s logRatios) Push(out, du []float64) {
	full := slices.Insert(slices.Clone(du), s.base, 0)
	floats.AddConst(-floats.Dot(full, s.theta), full)
	floats.MulTo(out, s.theta, full)
}

func (s logRatios) Pull(out, gradient []float64) {
	mean := floats.Dot(gradient, s.theta)
	for k := range out {
		out[k] = s.theta[s.Entry(k)] * (gradient[s.Entry(k)] - mean)
	}
}

func (s logRatios) Curve(gradient []float64, add func(r, c int, x float64)) {
	pulled := make([]float64, len(gradient)-1)
	s.Pull(pulled, gradient)
	for r := range pulled {
		add(r, r, pulled[r])
		for c := range r + 1 {
			add(r, c, -s.theta[s.Entry(r)]*pulled[c]-s.theta[s.Entry(c)]*pulled[r])
		}
	}
}
