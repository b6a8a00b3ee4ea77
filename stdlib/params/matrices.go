package params

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"msd/lang"
)

// mirrorTolerance is the relative difference between mirrored entries that is put down to rounding.
const mirrorTolerance = 1e-8

// symmetric is the geometry of symmetric d×d matrices.
type symmetric struct {
	Box
	d int
}

func newSymmetric(_ []float64, sizes []int) (lang.Type, []int, error) {
	if err := requireOneSize("symmetric", sizes); err != nil {
		return lang.Type{}, nil, err
	}
	d, t := sizes[0], line.Type()
	t.Geometry, t.Symmetric, t.FirstGuess = symmetric{line, d}, true, 1
	return t, []int{d, d}, nil
}

// Fill puts x on the diagonal.
func (s symmetric) Fill(values []float64, x float64) {
	for i := range s.d {
		values[i*s.d+i] = x
	}
}

func (s symmetric) Admit(values []float64) error {
	if err := line.Admit(values); err != nil {
		return err
	}
	d := s.d
	for i := range d {
		for j := range i {
			a, b := values[i*d+j], values[j*d+i]
			if math.Abs(a-b) > mirrorTolerance*(math.Abs(a)+math.Sqrt(math.Abs(values[i*d+i]*values[j*d+j]))) {
				return fmt.Errorf("must be symmetric, but entry [%d, %d] is %v and entry [%[2]d, %[1]d] is %[4]v", i+1, j+1, a, b)
			}
			values[i*d+j] = b
		}
	}
	return nil
}

// spd is the geometry of positive definite matrices.
type spd struct{ symmetric }

func newSPD(_ []float64, sizes []int) (lang.Type, []int, error) {
	if err := requireOneSize("spd", sizes); err != nil {
		return lang.Type{}, nil, err
	}
	d := sizes[0]
	return lang.Type{
		Low: line.Low, High: line.High, FirstGuess: 1, Symmetric: true, Unitless: true, Convex: true, Geometry: spd{symmetric{line, d}},
	}, []int{d, d}, nil
}

func (s spd) Admit(values []float64) error {
	if err := s.symmetric.Admit(values); err != nil {
		return err
	}
	if !new(mat.Cholesky).Factorize(mat.NewSymDense(s.d, values)) {
		return errors.New("must be positive definite: try a larger diagonal")
	}
	return nil
}

// Interval keeps the diagonal positive.
func (s spd) Interval(entry int, value, margin float64) (low, high float64) {
	if entry%(s.d+1) == 0 {
		return halfLine.Interval(entry, value, margin)
	}
	return line.Interval(entry, value, margin)
}

func (s spd) Limit(theta []float64, k int, rising bool) lang.Limit {
	// The packed diagonal is at k = r (r + 3) / 2, where 8k + 9 is the square of 2r + 3.
	root := math.Sqrt(float64(8*k + 9))
	if rising && root == math.Floor(root) {
		return line.Limit(theta, k, rising)
	}
	return lang.Limit{Words: "becomes singular"}
}

func (s spd) Patch(theta []float64) lang.Patch { return cone{s.d, cholesky(unpack(theta, s.d, 1))} }
