package validity

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/lang"
	"msd/symbolic"
)

// A guess is a value for each parameter. Each is drawn on first use, since most checks need none.
type guess struct {
	values symbolic.Values
	draw   func(name string) []float64
}

func known(values symbolic.Values) *guess { return &guess{values: values} }

func (g *guess) value(name string) []float64 {
	if g.values[name] == nil && g.draw != nil {
		g.values[name] = g.draw(name)
	}
	return g.values[name]
}

// with returns g with another value for one parameter.
func (g *guess) with(name string, value []float64) *guess {
	return &guess{symbolic.Values{name: value}, g.value}
}

// A spreadOut says how far from the start a guess lies: not at all for a size of 0,
// and otherwise at about that size, with its sign or with mixed signs.
type spreadOut struct {
	size  float64
	mixed bool
}

// The first moderate guesses keep every part of a formula in sight of the others.
// The rest only look for parameters at which a hole closes or a boundary term vanishes.
var spreadOuts = [...]spreadOut{{0, true}, {8, false}, {0.4, false}, {-8, false}, {3, true}, {-0.4, false}, {3, true}, {1e3, false}, {-1e3, false}, {1e-6, false}}

const moderate = 6

// guesses returns parameters in general position: unlike a start such as 0, they make nothing cancel.
func guesses(params []lang.Param) []*guess {
	all := make([]*guess, len(spreadOuts))
	for k, out := range spreadOuts {
		all[k] = &guess{symbolic.Values{}, func(name string) []float64 {
			at := slices.IndexFunc(params, func(p lang.Param) bool { return p.Name == name })
			return out.draw(params[at], rand.New(rand.NewPCG(uint64(k), uint64(at))))
		}}
	}
	return all
}

func (out spreadOut) draw(p lang.Param, random *rand.Rand) []float64 {
	value := slices.Clone(p.Start)
	if p.Type.Kind == lang.SPD { // D S D stays positive definite, and so does its sum with c 11ᵀ
		d := p.Shape[0]
		scale := make([]float64, d)
		for k := range scale {
			scale[k] = math.Sqrt(math.Abs(out.entry(1, random)) * p.Start[k*d+k])
		}
		for k := range value {
			r, c := k/d, k%d
			value[k] = scale[r] * scale[c] * (value[k]/math.Sqrt(p.Start[r*d+r]*p.Start[c*d+c]) + 0.1/float64(d))
		}
		return value
	}
	for k, start := range value {
		switch x := out.entry(start, random); {
		case p.Type.Kind == lang.Positive || p.Type.Kind == lang.Simplex:
			value[k] = math.Abs(x)
		case p.Type.Kind != lang.Interval:
			value[k] = x
		case out.size == 0:
			value[k] += 0.01 * signed(random) * min(start-p.Type.Low, p.Type.High-start)
		default:
			value[k] = p.Type.Low + (p.Type.High-p.Type.Low)*(1+x/(1+math.Abs(x)))/2
		}
	}
	switch {
	case p.Type.Kind == lang.Sphere:
		floats.Scale(1/floats.Norm(value, 2), value)
	case p.Type.Kind == lang.Simplex:
		floats.Scale(1/floats.Sum(value), value)
	case p.Symmetric:
		for r := range p.Shape[0] {
			for c := range r {
				value[c*p.Shape[0]+r] = value[r*p.Shape[0]+c]
			}
		}
	}
	return value
}

func (out spreadOut) entry(start float64, random *rand.Rand) float64 {
	r := signed(random)
	switch {
	case out.size == 0 && start == 0:
		return 0.01 * r
	case out.size == 0:
		return start * (1 + 0.01*r)
	case out.mixed:
		return out.size * r
	}
	return out.size * math.Abs(r)
}

// signed draws a number between 1/2 and 1 in size, of either sign.
func signed(random *rand.Rand) float64 {
	r := random.Float64() - 0.5
	return r + math.Copysign(0.5, r)
}
