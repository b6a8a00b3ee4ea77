package tests

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"msd"
)

// The likelihood has no maximum if z parts the outcomes, or if one group has no failures.
func TestSeparationIsARunaway(t *testing.T) {
	one := map[bool]float64{true: 1}
	for _, draw := range []func(r *rand.Rand) []float64{
		func(r *rand.Rand) []float64 {
			z := r.NormFloat64()
			return []float64{one[z > 0.3], z}
		},
		func(r *rand.Rand) []float64 {
			z := float64(r.IntN(2))
			return []float64{max(z, float64(r.IntN(2))), z}
		},
	} {
		err := failure(t, "data x: binary; given z: real; param a: real; param b: real; logp = x * (a + b * z)", msd.FromMatrix(drawnRows(100, draw), "x", "z"), "")
		assert.Regexp(t, "ran away: .* b grows", err)
	}
}

// The search runs in a centred intercept, which goes the other way.
func TestRunawayIsNamedAsDeclared(t *testing.T) {
	rows := drawnRows(100, func(r *rand.Rand) []float64 {
		year := 2000 + 10*r.NormFloat64()
		return []float64{map[bool]float64{true: 1}[year < 1997], year}
	})
	err := failure(t, "data x: binary; given z: real; param a: real; param b: real; logp = x * (a + b * z)", msd.FromMatrix(rows, "x", "z"), "")
	assert.ErrorContains(t, err, "a grows and b decreases")
}

func TestLikelihoodThatCollapsesIsNoEstimate(t *testing.T) {
	const mixture = "data x: real; param m: real[2]; param s: positive[2]; param w: simplex[2]; logp = logsumexp(log(w) - log(s) - ((x - m) / s)^2 / 2)"
	normal := drawn(1, 100, (*rand.Rand).NormFloat64)
	err := failure(t, "data x: real; param m: real; param s: positive; logp = -log1p(((x - m) / s)^2)", column(append(slices.Repeat([]float64{0.5}, 150), normal...)), "")
	assert.ErrorContains(t, err, "collapses onto a few rows or onto ties as s tends to 0")

	fit := fitText(t, mixture, column(slices.Concat(normal, drawn(2, 25, func(r *rand.Rand) float64 { return 3 + 0.003*r.NormFloat64() }))), msd.Options{})
	assert.InEpsilon(t, 0.003, slices.Min(fit.Estimate["s"].Data), 0.4, "a narrow component on many rows is no collapse")
}
