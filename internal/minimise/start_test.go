package minimise_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type row = []float64

// Without starts, a search must do as well as one that starts at the truth, whatever the origin o and the unit s.
func TestOwnStarts(t *testing.T) {
	for name, c := range map[string]struct {
		model string
		width int
		draw  func(d draws, o, s float64) row
		truth func(o, s float64) row
	}{
		"Cauchy": {
			"data x: real\nparam mu: real\nparam s: positive\nlogp = -log1p(((x - mu) / s)^2)", 1,
			func(d draws, o, s float64) row { return row{o + s*d.student(1)} },
			func(o, s float64) row { return row{o, s} },
		},
		"logarithm of a scale": {
			"data x: real\nparam mu: real\nparam l: real\nlogp = -2 * log1p(((x - mu) / exp(l))^2 / 3)", 1,
			func(d draws, o, s float64) row { return row{o + s*d.student(3)} },
			func(o, s float64) row { return row{o, math.Log(s)} },
		},
		"Weibull": {
			"data x: positive\nparam k: positive\nparam l: positive\nlogp = (k - 1) * log(x) - (x / l)^k", 1,
			func(d draws, _, s float64) row { return row{s * math.Cbrt(d.ExpFloat64())} },
			func(_, s float64) row { return row{3, s} },
		},
		"mixture": {
			"data x: real\nparam mu: real[3]\nparam s: positive\nparam w: simplex[3]\nlogp = log(sum(w * exp(-((x - mu) / s)^2 / 2)))", 1,
			func(d draws, o, s float64) row { return row{o + s*(row{-4, 0, 0, 4}[d.IntN(4)]+d.NormFloat64())} },
			func(o, s float64) row { return row{o - 4*s, o, o + 4*s, s, 0.25, 0.5, 0.25} },
		},
		"mixture in the plane": {
			"data x: real[2]\nparam mu: real[2, 2]\nparam s: positive\nlogp = logsumexp([-sum((x - mu[k])^2) / s^2 / 2 for k in 1..2])", 2,
			func(d draws, o, s float64) row {
				k := float64(d.IntN(2))
				return row{o + s*(2*k+d.NormFloat64()), s * (3*k + d.NormFloat64())}
			},
			func(o, s float64) row { return row{o, 0, o + 2*s, 3 * s, s} },
		},
		"regression on years": {
			"data x: real\ngiven z: real[2]\nparam b: real[2]\nparam s: positive\nlogp = -2 * log1p(((x - dot(b, z)) / s)^2 / 3)", 1,
			func(d draws, o, s float64) row {
				year := 2000 + 5*d.Float64()
				return row{o + s*(0.2*year+d.student(3)), 1, year}
			},
			func(o, s float64) row { return row{o, 0.2 * s, s} },
		},
		"decay": {
			"data x: real\ngiven z: real\nparam a: real\nparam b: real\nparam s: positive\nlogp = -3 * log1p(((x - a * exp(-b * z)) / s)^2 / 5)", 1,
			func(d draws, _, s float64) row {
				time := 500 * d.Float64()
				return row{s * (5*math.Exp(-time/100) + d.student(5)), time}
			},
			func(_, s float64) row { return row{5 * s, 0.01, s} },
		},
		"unmixing": {
			"data x: real[2]\nparam W: real[2, 2]\nlogp = -3 * sum(log1p((W @ x)^2 / 5))", 2,
			func(d draws, _, s float64) row {
				a := d.student(5)
				return row{s * a, s * (a + d.student(5))}
			},
			func(_, s float64) row { return row{1 / s, 0, -1 / s, 1 / s} },
		},
		"direction": {
			"data x: angle\nparam m: angle\nparam k: positive\nlogp = k * cos(x - m)", 1,
			func(d draws, _, _ float64) row { return row{math.Remainder(3+0.5*d.NormFloat64(), 2*math.Pi)} },
			func(_, _ float64) row { return row{3, 4} },
		},
	} {
		t.Run(name, func(t *testing.T) {
			for k, units := range [][2]float64{{1e7, 3}, {5e-6, 1e-7}, {-3e7, 1e6}} {
				const n = 1000
				d, method := seeded(uint64(k)), []string{"sm", "sm", "ksd"}[k]
				j := newJob(t, method, c.model, table(n, c.width, func() row { return c.draw(d, units[0], units[1]) }))
				own, best := j.converged(t), j.startAt(c.truth(units[0], units[1])).converged(t)
				scale, err := j.Objective.Scale(t.Context(), best.Theta)
				require.NoError(t, err)
				assert.Less(t, own.Objective, best.Objective+0.01*scale/n, "%s in units %v", method, units)
			}
		})
	}
}

func TestGivenStartsAreKept(t *testing.T) {
	j := newJob(t, "sm", "data x: real\nparam mu: real = 21\nparam s: positive\nlogp = -3 * log1p(((x - mu) / s)^2 / 5)", studentRows(1, 300))
	start := j.converged(t).Path[0].Theta
	assert.Equal(t, 21.0, start[0])
	assert.InDelta(t, 15, start[1], 10)
}

func TestAStartThatLeadsNowhereGivesWay(t *testing.T) {
	d := seeded(1)
	far := sample(300, func() float64 { return 1000 + d.student(3) })
	j := newJob(t, "sm", "data x: real\nparam mu: real = 0\nlogp = -2 * log1p((x - mu)^2 / 3)", far)
	assert.InDelta(t, 1000, j.converged(t).Theta[0], 0.3)
}

func TestNoStartUnderADiffusionThatCanVanish(t *testing.T) {
	const source = `data x: real
param sigma: positive
let z = (x - 25) / sigma
logp = -3 * log(1 + z^2 / 5)
diffusion = z * (1 + z^2 / 5)
kernel(u, v) = imq(u, v, scale = 10)`
	random := seeded(1)
	result := newJob(t, "dksd", source, sample(300, func() float64 { return 25 + 10*random.student(5) })).run(t)
	require.True(t, result.Converged(), result.Failure)
	assert.InDelta(t, 10, result.Theta[0], 1.5)
}
