package transform

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"msd/lang"
)

// LogVolume returns log √det(JᵀJ), which turns a log-density of θ into one of u, and its gradient by u.
// On a sphere or a simplex the density of θ is by area. The value is NaN where J is singular.
func (p *Point) LogVolume() (value float64, gradient []float64) {
	gradient = make([]float64, p.chart.Dim())
	for k, t := range p.tangents {
		theta, slope := p.chart.parts(k, p.Theta, gradient)
		own, known := t.(lang.Volume)
		switch {
		case known:
			value += own.LogVolume(slope)
		case p.chart.params[k].Type.Entrywise && len(theta) == len(slope):
			value += diagonalVolume(t, slope)
		default:
			value += volume(t, len(theta), slope)
		}
	}
	return value, gradient
}

func diagonalVolume(t lang.Tangent, gradient []float64) (value float64) {
	inverse := make([]float64, len(gradient))
	t.Push(inverse, slices.Repeat([]float64{1}, len(gradient)))
	for k, slope := range inverse {
		value += math.Log(math.Abs(slope))
		inverse[k] = 1 / slope
	}
	t.Curve(inverse, func(r, _ int, x float64) { gradient[r] += x })
	return value
}

// volume uses ∂ₖ log √det(JᵀJ) = Σᵣ J⁺ᵣ · ∂ᵣ∂ₖθ, where J⁺ᵣ is a row of the pseudo-inverse.
func volume(t lang.Tangent, size int, gradient []float64) float64 {
	inverse, logVolume := pseudoInverse(t, size, len(gradient))
	for row := range gradient {
		t.Curve(inverse.RawRowView(row), func(r, c int, x float64) {
			if r == row {
				gradient[c] += x
			} else if c == row {
				gradient[r] += x
			}
		})
	}
	return logVolume
}

// pseudoInverse returns (JᵀJ)⁻¹Jᵀ and log √det(JᵀJ), or zeros and NaN if J is singular.
func pseudoInverse(t lang.Tangent, size, dim int) (*mat.Dense, float64) {
	transposed, unit := mat.NewDense(dim, size, nil), make([]float64, dim)
	for k := range unit {
		unit[k] = 1
		t.Push(transposed.RawRowView(k), unit)
		unit[k] = 0
	}
	var qr mat.QR
	qr.Factorize(transposed.T())
	var r mat.Dense
	qr.RTo(&r)
	logVolume := 0.0
	for k := range dim {
		logVolume += math.Log(math.Abs(r.At(k, k)))
	}
	inverse := mat.NewDense(dim, size, nil)
	if !(math.Abs(logVolume) < math.Inf(1)) {
		return inverse, math.NaN()
	}
	identity := mat.NewDiagDense(size, slices.Repeat([]float64{1}, size))
	_ = qr.SolveTo(inverse, false, identity) // Its only complaint is of the condition number, which the units of θ decide.
	return inverse, logVolume
}

// PullCovariance is the inverse of PushForm: it returns J⁺ A J⁺ᵀ.
func (p *Point) PullCovariance(a *mat.SymDense) *mat.SymDense {
	inverses := make([]*mat.Dense, len(p.tangents))
	for k, t := range p.tangents {
		theta, u := p.chart.parts(k, p.Theta, make([]float64, p.chart.Dim()))
		inverses[k], _ = pseudoInverse(t, len(theta), len(u))
	}
	return Congruent(a, func(step []float64) []float64 {
		out := make([]float64, p.chart.Dim())
		for k, inverse := range inverses {
			theta, u := p.chart.parts(k, step, out)
			mat.NewVecDense(len(u), u).MulVec(inverse, mat.NewVecDense(len(theta), theta))
		}
		return out
	})
}
