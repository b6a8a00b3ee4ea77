package params

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"msd/lang"
)

// triangle is the geometry of d×d matrices that are free in one triangle alone.
type triangle struct {
	Box
	name  string
	omits func(r, c int) bool
	skew  bool
	d     int
}

var (
	lowerTriangle = triangle{Box: line, name: "lower", omits: func(r, c int) bool { return c > r }}
	upperTriangle = triangle{Box: line, name: "upper", omits: func(r, c int) bool { return c < r }}
	skewTriangle  = triangle{Box: line, name: "skew", omits: func(r, c int) bool { return c >= r }, skew: true}
)

func (t triangle) plugin(doc string) lang.ParamType {
	return lang.ParamType{Name: t.name, Doc: doc, New: t.ofSize}
}

func (t triangle) ofSize(_ []float64, sizes []int) (lang.Type, []int, error) {
	if err := requireOneSize(t.name, sizes); err != nil {
		return lang.Type{}, nil, err
	}
	t.d = sizes[0]
	switch {
	case t.skew && t.d == 1:
		return lang.Type{}, nil, errors.New("skew[1] is always 0, and leaves nothing to estimate: give it a size of at least 2")
	case t.d*t.d > lang.MaxEntries:
		return lang.Type{}, nil, fmt.Errorf("this has %d entries, and the limit is %d: check the size", t.d*t.d, lang.MaxEntries)
	}
	set := line.Type()
	set.Geometry, set.Skew, set.Omitted = t, t.skew, make([]bool, t.d*t.d)
	for entry := range set.Omitted {
		set.Omitted[entry] = t.omits(entry/t.d, entry%t.d)
	}
	if !t.skew {
		set.FirstGuess = 1
	}
	return set, []int{t.d, t.d}, nil
}

// Fill puts x on the diagonal, or in a skew matrix below it.
func (t triangle) Fill(values []float64, x float64) {
	eachLower(t.d, func(_, r, c int) {
		switch {
		case t.skew && r != c:
			values[r*t.d+c], values[c*t.d+r] = x, 0-x
		case !t.skew && r == c:
			values[r*t.d+c] = x
		}
	})
}

func (t triangle) Admit(values []float64) error {
	if err := line.Admit(values); err != nil {
		return err
	}
	for entry, x := range values {
		r, c := entry/t.d, entry%t.d
		mirror := values[c*t.d+r]
		switch {
		case !t.omits(r, c):
		case t.skew && math.Abs(x+mirror) > mirrorTolerance*math.Abs(mirror):
			return fmt.Errorf("must be minus its transpose, but entry [%d, %d] is %v and entry [%[2]d, %[1]d] is %[4]v", r+1, c+1, x, mirror)
		case !t.skew && x != 0:
			return fmt.Errorf("must be %s triangular, but entry [%d, %d] is %v", t.name, r+1, c+1, x)
		}
	}
	return nil
}

// factor is the geometry of Cholesky factors.
type factor struct{ triangle }

func newCholesky(args []float64, sizes []int) (lang.Type, []int, error) {
	if err := requireOneSize("cholesky", sizes); err != nil {
		return lang.Type{}, nil, err
	}
	set, shape, err := lowerTriangle.ofSize(args, sizes)
	if err != nil {
		return set, nil, err
	}
	set.Geometry, set.Entrywise, set.Unitless = factor{set.Geometry.(triangle)}, false, true
	return set, shape, nil
}

func (f factor) Admit(values []float64) error {
	if err := f.triangle.Admit(values); err != nil {
		return err
	}
	for r := range f.d {
		if values[r*(f.d+1)] <= 0 {
			return fmt.Errorf("must have a positive diagonal, but entry [%d, %[1]d] is %v", r+1, values[r*(f.d+1)])
		}
	}
	return nil
}

// A factor has the intervals and limits of a positive definite matrix, which is packed alike.
func (f factor) asSPD() spd { return spd{symmetric{line, f.d}} }

func (f factor) Interval(entry int, value, margin float64) (low, high float64) {
	return f.asSPD().Interval(entry, value, margin)
}

func (f factor) Limit(theta []float64, k int, rising bool) lang.Limit {
	return f.asSPD().Limit(theta, k, rising)
}

func (f factor) Patch(theta []float64) lang.Patch { return factorPatch{cone{f.d, lower(theta, f.d)}} }

// factorPatch is θ = R M, with R and M as in a cone.
type factorPatch struct{ cone }

func (p factorPatch) At(theta, u []float64) lang.Tangent {
	m, slope := p.step(u)
	packLower(theta, product(p.root, m))
	return factorTangent{p.cone, slope}
}

func (p factorPatch) Locate(u, theta []float64) { p.locateFactor(u, lower(theta, p.d)) }

type factorTangent struct {
	cone
	slope []float64 // of each entry of M by its coordinate
}

func (t factorTangent) Push(out, du []float64) {
	dm := mat.NewDense(t.d, t.d, nil)
	eachLower(t.d, func(k, r, c int) { dm.Set(r, c, t.slope[k]*du[k]) })
	packLower(out, product(t.root, dm))
}

func (t factorTangent) Pull(out, gradient []float64) {
	byM := product(t.root.T(), lower(gradient, t.d))
	eachLower(t.d, func(k, r, c int) { out[k] = t.slope[k] * byM.At(r, c) })
}

func (t factorTangent) Curve(gradient []float64, add func(r, c int, x float64)) {
	pulled := make([]float64, len(gradient))
	t.Pull(pulled, gradient)
	eachLower(t.d, func(k, r, c int) {
		if r == c {
			add(k, k, pulled[k]/2)
		}
	})
}
