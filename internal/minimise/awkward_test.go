package minimise_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Each of these needs one of the search's safeguards, on some samples if not on all.
func TestAwkwardModelsFindTheTruth(t *testing.T) {
	const (
		student = "data x: real; param mu: real; param s: positive; logp = -3 * log1p(((x - mu) / s)^2 / 5)"
		linear  = "data x: real; given z: real[2]; param b: real[2]; param s: positive; logp = -3 * log1p(((x - dot(b, z)) / s)^2 / 5)"
	)
	indicator := func(is bool) float64 { return map[bool]float64{true: 1}[is] }
	for _, c := range []struct {
		name, method, model string
		n, width            int
		draw                func(d draws, k int) row
		truth, within       row
	}{
		{
			"a power of an absolute value", "sm",
			"data x: real; param mu: real; param s: positive; param b: positive; logp = -abs((x - mu) / s)^b", 1000, 1,
			func(d draws, _ int) row {
				for {
					x := 4*d.Float64() - 2
					if d.ExpFloat64() > math.Pow(x, 4) {
						return row{10 + 2*x}
					}
				}
			},
			row{10, 2, 4}, row{0.3, 0.3, 1.5},
		},
		{
			"a scale that is an exponential", "ksd",
			"data x: real; given z: real; param a: real; param b: real; param c: real; logp = -3 * log1p(((x - a) / exp(b + c * z))^2 / 5)", 300, 1,
			func(d draws, _ int) row {
				z := d.NormFloat64()
				return row{1e-4 * (4 + d.student(5)*math.Exp(0.4*z)), z}
			},
			row{4e-4, math.Log(1e-4), 0.4}, row{5e-5, 0.4, 0.4},
		},
		{
			"a growth curve in calendar years", "sm",
			"data x: real; given z: real; param a: real; param c: real; param w: positive; param s: positive\n" +
				"logp = -3 * log1p(((x - a / (1 + exp((c - z) / w))) / s)^2 / 5)", 200, 1,
			func(d draws, _ int) row {
				year := 1900 + 100*d.Float64()
				return row{20/(1+math.Exp((1960-year)/8)) + d.student(5), year}
			},
			row{20, 1960, 8, 1}, row{2, 3, 2, 0.4},
		},
		{
			"data that keep three digits of their spread", "sm", student, 200, 1,
			func(d draws, _ int) row { return row{1e13 + d.student(5)} },
			row{1e13, 1}, row{0.4, 0.4},
		},
		{
			"a covariate that a subsample misses", "sm", linear, 20_000, 1,
			func(d draws, k int) row {
				rare := indicator(k%2000 == 7)
				return row{1 + 40*rare + d.student(5), 1, rare}
			},
			row{1, 40, 1}, row{0.1, 3, 0.1},
		},
		{
			"a coefficient that rests on one row", "sm", linear, 200, 1,
			func(d draws, k int) row { return row{1 + 3*indicator(k == 7) + d.student(5), 1, indicator(k == 7)} },
			row{1, 3, 1}, row{0.4, 5, 0.4},
		},
		{
			"an entry that only the penalty holds", "sm", linear + "; penalty = 1e-4 * cosh(b[2] - 3)", 200, 1,
			func(d draws, _ int) row { return row{1 + d.student(5), 1, 0} },
			row{1, 3, 1}, row{0.4, 1e-4, 0.4},
		},
		{
			"a mixture whose weight could vanish", "sm",
			"data x: real[6]; param w: simplex[2]; param mu: real[2]; param s: positive\n" +
				"logp = logsumexp(log(w) - [sum((x - m)^2) for m in mu] / (2 * s^2))", 200, 6,
			func(d draws, k int) (x row) {
				for range 6 {
					x = append(x, 4*indicator(k%10 < 7)+d.NormFloat64())
				}
				return x
			},
			row{0.5, 0.5, 2, 2, 1}, row{0.5, 0.5, 2.3, 2.3, 0.15}, // in either order, and by score matching with any weights
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			for seed := range uint64(3) {
				d, k := seeded(seed), 0
				data := table(c.n, c.width, func() row {
					k++
					return c.draw(d, k)
				})
				for j, got := range newJob(t, c.method, c.model, data).converged(t).Theta {
					assert.InDelta(t, c.truth[j], got, c.within[j], "entry %d with seed %d", j, seed)
				}
			}
		})
	}
}

// The diffusion reaches only the outliers, whose own centre is a true local minimum.
func TestOutliersUnderAFadingDiffusionAreNoEstimate(t *testing.T) {
	data := sample(200, seeded(1).NormFloat64)
	copy(data["x"][0], row{7.5, 8, 8.5})
	j := newJob(t, "dksd", "data x: real; param mu: real = 8.1; logp = -(x - mu)^2 / 2; diffusion = exp(-(x - mu)^2 / 2)", data)
	result := j.run(t)
	if result.Converged() {
		assert.InDelta(t, 0, result.Theta[0], 0.3)
	} else {
		assert.ErrorContains(t, result.Failure, "diffusion shrinks")
	}
}
