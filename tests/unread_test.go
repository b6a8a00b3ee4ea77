package tests

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"msd"
	"msd/internal/modeltest"
)

// A matrix without its diagonal, beside a vector for that diagonal, is the same model as one whole matrix.
func TestMatrixReadThroughOffdiag(t *testing.T) {
	const head, d = "data x: real[d]\nparam K: symmetric[d]\n", 4
	for _, method := range []string{"sm", "ksd", "cd"} {
		data, options := msd.Files("../examples/graphical.csv"), msd.Options{Method: method}
		whole := fitText(t, head+"logp = -dot(x, K @ x) / 2", data, options)
		split := fitText(t, head+"param b: real[d] = 1\nlogp = -dot(x, offdiag(K) @ x) / 2 - dot(b, x^2) / 2", data, options)
		assert.Equal(t, []string{"K[2, 1]", "K[3, 1]", "K[3, 2]", "K[4, 1]", "K[4, 2]", "K[4, 3]", "b[1]"}, split.Labels[:7])
		for _, values := range [][2]msd.Values{{whole.Estimate, split.Estimate}, {whole.StdErr, split.StdErr}} {
			joined := values[1]["K"].Dense()
			for k := range d {
				assert.Zero(t, joined.At(k, k))
				joined.Set(k, k, values[1]["b"].Data[k])
			}
			assert.InDeltaSlice(t, values[0]["K"].Data, joined.RawMatrix().Data, 1e-5, method)
		}
	}
}

// However the three couplings are picked out of a larger parameter, the fit is that of the three alone.
func TestUnreadEntriesAreLeftOut(t *testing.T) {
	const head = "data x: real[3]\nparam s: positive\n"
	data := drawRows(8, 150, func(r *rand.Rand) []float64 {
		common := r.NormFloat64()
		return []float64{common + r.NormFloat64(), common + r.NormFloat64(), common + r.NormFloat64()}
	})
	for _, method := range []string{"sm", "ksd", ""} {
		fit := func(declaration, couplings string) *msd.Fit {
			return fitText(t, head+"param C: "+declaration+"\nlogp = -dot(x, x) / s + "+couplings, data, msd.Options{Method: method})
		}
		// The type shapes the search that places a chain, so each is compared with its own.
		const three = "C[1] * x[1] * x[2] + C[2] * x[1] * x[3] + C[3] * x[2] * x[3]"
		free, positive := fit("real[3]", three), fit("positive[3]", three)
		for _, c := range []struct {
			declaration, couplings string
			entries                []int
			fixed                  float64
			want                   *msd.Fit
		}{
			{"real[3, 3]", "sum(C[j, k] * x[j] * x[k] for j in 1..3 for k in j + 1..3)", []int{1, 2, 5}, 0, free},
			{"positive[3, 3]", "sum(where(k < j, C[j, k], 0) * x[j] * x[k] for j in 1..3 for k in 1..3)", []int{3, 6, 7}, 1, positive},
			{"real[3, 3]", "dot(x, (C * [[0, 1, 1], [0, 0, 1], [0, 0, 0]]) @ x)", []int{1, 2, 5}, 0, free},
			{"symmetric[3]", "dot(x, (C - diag(diag(C))) @ x) / 2", []int{1, 2, 5}, 0, free},
			{"real[6]", "C[2] * x[1] * x[2] + dot(C[4..5], x[1..2]) * x[3]", []int{1, 3, 4}, 0, free},
		} {
			got := fit(c.declaration, c.couplings)
			assert.Len(t, got.Labels, 4, c.couplings)
			assert.Equal(t, []float64{c.fixed, 0}, []float64{got.Estimate["C"].Data[0], got.StdErr["C"].Data[0]}, c.couplings)
			for k, entry := range c.entries {
				assert.InDelta(t, c.want.Estimate["C"].Data[k], got.Estimate["C"].Data[entry], 1e-5, "%s by %s", c.couplings, method)
				assert.InDelta(t, c.want.StdErr["C"].Data[k], got.StdErr["C"].Data[entry], 1e-5, "%s by %s", c.couplings, method)
			}
		}
	}
}

// An entry that is read only in some rows, or far from where anything happens, is still a parameter.
func TestRarelyReadEntriesStay(t *testing.T) {
	for _, logp := range []string{
		"where(x > 1e6, b[1], b[2]) * x", "b[1] * exp(-(x - 1e4)^2) + b[2] * x", "b[1] * max(x - 50, 0)^3 + b[2] * x", "(x > b[1]) * b[2]",
	} {
		assert.Equal(t, 2, modeltest.Problem(t, "data x: real\nparam b: real[3]\nlogp = "+logp, nil).Layout.Size(), logp)
	}
}

// The diagonal's terms cancel only up to rounding. Terms that are merely small do not count as cancelled.
func TestCancelledEntriesAreUnread(t *testing.T) {
	const d = 30
	for logp, want := range map[string]int{
		"dot(sqrt(x), offdiag(B) @ sqrt(x))":                                 d * (d - 1) / 2,
		"dot(log(x), B @ log(x)) - dot(diag(B), log(x)^2)":                   d * (d - 1) / 2,
		"dot(sqrt(x), offdiag(B) @ sqrt(x)) + 1e-11 * dot(diag(B), sqrt(x))": d * (d + 1) / 2,
	} {
		assert.Equal(t, want, modeltest.Problem(t, "data x: positive[30]\nparam B: symmetric[30]\nlogp = "+logp, nil).Layout.Size(), logp)
	}
}
