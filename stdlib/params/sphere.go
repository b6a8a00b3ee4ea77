package params

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/lang"
)

// sphere is the geometry of unit vectors.
type sphere struct{ Box }

func newSphere(_ []float64, sizes []int) (lang.Type, []int, error) {
	if err := requireSeveral("sphere", sizes); err != nil {
		return lang.Type{}, nil, err
	}
	return lang.Type{
		Low: line.Low, High: line.High, // An entry can reach ±1, so those are not open bounds.
		FirstGuess: 1 / math.Sqrt(float64(sizes[0])), Unitless: true, Compact: true, Geometry: sphere{Box{-1, 1}},
	}, sizes, nil
}

func (sphere) Admit(values []float64) error {
	if err := line.Admit(values); err != nil {
		return err
	}
	length := floats.Norm(values, 2)
	if length == 0 {
		return errors.New("must be a direction, not all zeros")
	}
	floats.Scale(1/length, values)
	return nil
}

func (sphere) Set(theta []float64, k int, value float64) {
	floats.Scale(math.Sqrt((1-value*value)/(1-theta[k]*theta[k])), theta)
	theta[k] = value
}

// stereographic is the patch in which u is sent to (u, 1 - |u|²/4) / (1 + |u|²/4), with the
// last entry put at the pole, and a reflection then takes the pole to the centre.
type stereographic struct {
	pole   int       // the centre's largest entry
	sign   float64   // the reflection takes sign · e[pole] to the centre
	mirror []float64 // the reflection's unit normal
}

func (sphere) Patch(centre []float64) lang.Patch {
	s := stereographic{mirror: centre}
	for k, x := range centre {
		if math.Abs(x) > math.Abs(centre[s.pole]) {
			s.pole = k
		}
	}
	floats.Scale(1/floats.Norm(centre, 2), s.mirror)
	s.sign = -math.Copysign(1, centre[s.pole])
	s.mirror[s.pole] -= s.sign
	floats.Scale(1/floats.Norm(s.mirror, 2), s.mirror)
	return s
}

func (s stereographic) Dim() int        { return len(s.mirror) - 1 }
func (s stereographic) Entry(k int) int { return skip(k, s.pole) }

// skip returns the k-th whole number other than gap.
func skip(k, gap int) int {
	if k >= gap {
		return k + 1
	}
	return k
}

// join sets out to the vector with the given parts across the centre and along it.
func (s stereographic) join(out, across []float64, along float64) {
	copy(out, slices.Insert(slices.Clone(across), s.pole, s.sign*along))
	floats.AddScaled(out, -2*floats.Dot(out, s.mirror), s.mirror)
}

// split is the inverse of join.
func (s stereographic) split(v []float64) (across []float64, along float64) {
	v = floats.AddScaledTo(make([]float64, len(v)), v, -2*floats.Dot(v, s.mirror), s.mirror)
	along = s.sign * v[s.pole]
	return slices.Delete(v, s.pole, s.pole+1), along
}

func (s stereographic) At(theta, u []float64) lang.Tangent {
	w := 1 / (1 + floats.Dot(u, u)/4)
	s.join(theta, floats.ScaleTo(make([]float64, len(u)), w, u), 2*w-1)
	return sphereTangent{s, slices.Clone(u), w}
}

func (s stereographic) Locate(u, theta []float64) {
	across, along := s.split(theta)
	floats.ScaleTo(u, 2/(1+along), across)
}

// sphereTangent is at u, where w = 1 / (1 + |u|²/4) has gradient -w² u / 2.
type sphereTangent struct {
	stereographic
	u []float64
	w float64
}

func (t sphereTangent) Push(out, du []float64) {
	dw := -t.w * t.w * floats.Dot(t.u, du) / 2
	across := floats.ScaleTo(make([]float64, len(du)), t.w, du)
	floats.AddScaled(across, dw, t.u)
	t.join(out, across, 2*dw)
}

func (t sphereTangent) Pull(out, gradient []float64) {
	across, along := t.split(gradient)
	floats.ScaleTo(out, t.w, across)
	floats.AddScaled(out, -t.w*t.w*(2*along+floats.Dot(across, t.u))/2, t.u)
}

func (t sphereTangent) Curve(gradient []float64, add func(r, c int, x float64)) {
	across, along := t.split(gradient)
	height, half := 2*along+floats.Dot(across, t.u), t.w*t.w/2
	for r := range t.u {
		add(r, r, -half*height)
		for c := range r + 1 {
			add(r, c, half*(height*t.w*t.u[r]*t.u[c]-across[r]*t.u[c]-across[c]*t.u[r]))
		}
	}
}
