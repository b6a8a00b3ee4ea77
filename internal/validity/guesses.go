package validity

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"msd/internal/float"
	"msd/lang"
	"msd/runtime/objective"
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

// A guessSize says where a guess lies: beside the start for a size of 0,
// and otherwise at about that size, with its sign or with mixed signs.
type guessSize struct {
	size  float64
	mixed bool
}

// The moderate guesses come first, and keep every part of a formula in sight of the others.
// The rest only look for parameters at which the model exists or a boundary term vanishes.
var guessSizes = [...]guessSize{
	{0, true}, {8, false}, {0.4, false}, {-8, false}, {3, true}, {-0.4, false},
	{3, true}, {1e3, false}, {-1e3, false}, {1e-6, false},
}

const (
	moderate = 6
	// jitter is the relative distance of the first guess from the start.
	jitter = 0.01
)

// guesses returns parameters in general position: unlike a start such as 0, they make nothing cancel.
func guesses(params []lang.Param) []*guess {
	all := make([]*guess, len(guessSizes))
	for k, size := range guessSizes {
		all[k] = &guess{symbolic.Values{}, func(name string) []float64 {
			at := slices.IndexFunc(params, func(p lang.Param) bool { return p.Name == name })
			return size.draw(params[at], rand.New(rand.NewPCG(uint64(k), uint64(at))))
		}}
	}
	return all
}

func (g guessSize) draw(p lang.Param, random *rand.Rand) []float64 {
	layout := objective.NewLayout(p.Var)
	theta := layout.Pack(symbolic.Values{p.Name: p.Start})
	if p.Type.Entrywise {
		for k, start := range theta {
			theta[k] = g.entry(start, p.Type.Low, p.Type.High, random)
		}
		return layout.Values(theta)[p.Name]
	}
	// The coordinates of any other type are like logarithms.
	patch, distance := p.Type.Patch(slices.Clone(theta)), jitter
	if g.size != 0 {
		distance = math.Log(math.Abs(g.size))
	}
	u := make([]float64, patch.Dim())
	for k := range u {
		u[k] = distance * signed(random) / math.Sqrt(float64(len(u)))
	}
	patch.At(theta, u)
	return layout.Values(theta)[p.Name]
}

// entry draws a number between two bounds.
func (g guessSize) entry(start, low, high float64, random *rand.Rand) float64 {
	r := signed(random)
	if g.size == 0 {
		return start + jitter*r*min(cmp.Or(math.Abs(start), 1), start-low, high-start)
	}
	if !g.mixed {
		r = math.Abs(r)
	}
	x := g.size * r
	switch {
	case float.Finite(low) && float.Finite(high):
		return low + (high-low)*(1+x/(1+math.Abs(x)))/2
	case float.Finite(low):
		return low + math.Abs(x)
	case float.Finite(high):
		return high - math.Abs(x)
	}
	return x
}

// signed draws a number between 1/2 and 1 in size, of either sign.
func signed(random *rand.Rand) float64 {
	r := random.Float64() - 0.5
	return r + math.Copysign(0.5, r)
}
