package tests

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd"
)

// windowLoss returns the mean score matching loss of log p = Σ cos(Σₖ f[k] sin x[window[k]]) - |x|²/2 over the windows.
func windowLoss(rows mat.Matrix, windows [][]int, f []float64) (loss float64) {
	n, d := rows.Dims()
	for row := range n {
		x := mat.Row(nil, row, rows)
		score, laplacian := floats.ScaleTo(make([]float64, d), -1, x), -float64(d)
		for _, window := range windows {
			y, slopes := 0.0, map[int]float64{}
			for k, site := range window {
				y += f[k] * math.Sin(x[site])
				slopes[site] += f[k] * math.Cos(x[site])
			}
			for site, slope := range slopes {
				score[site] -= math.Sin(y) * slope
				laplacian -= math.Cos(y) * slope * slope
			}
			laplacian += math.Sin(y) * y
		}
		loss += (floats.Dot(score, score) + 2*laplacian) / float64(n)
	}
	return loss
}

func TestWindowsInEverySpelling(t *testing.T) {
	const side, d, taps = 18, 18 * 18, 16
	for _, c := range []struct {
		count     int
		site      func(window, tap int) int // negative past the end of a shorter window
		spellings []string
	}{
		{d - 15, func(w, k int) int { return w + k }, []string{
			"data x: real[d]; let e = sum(cos(dot(f, sin(x[i..i + 15]))) for i in 1..d - 15)",
			"data x: real[d]; let e = sum(cos(sum(f[k] * sin(x[i + k - 1]) for k in 1..16)) for i in 1..d - 15)",
			"data x: real[d]; let e = sum(cos([sin(x)[i - 15..i] for i in 16..d] @ f))",
			"data x: real[d]; let e = sum(where(i > 15, cos(dot(f, sin(x[i - 15..i]))), 0) for i in 1..d)",
		}},
		{100, func(w, k int) int { return 3*w + k }, []string{
			"data x: real[d]; let e = sum(cos(dot(f, sin(x[3 * i + 1..3 * i + 16]))) for i in 0..99)",
		}},
		{d, func(w, k int) int { return w * k % d }, []string{ // which has some sites twice in a window
			"data x: real[d]; const near = [[mod(i * k, d) + 1 for k in 0..15] for i in 0..d - 1]; let e = sum(cos(dot(f, sin(x[near[i]]))) for i in 1..d)",
		}},
		{15 * 15, func(w, k int) int { return (w/15+k/4)*side + w%15 + k%4 }, []string{
			"data x: real[18, 18]; let e = sum(cos(sum(reshape(f, 4, 4) * sin(x[i..i + 3, j..j + 3]))) for i in 1..15 for j in 1..15)",
			"data x: real[18, 18]; let e = sum(cos(sum(f[4 * a + b + 1] * sin(x[i + a, j + b]) for a in 0..3 for b in 0..3)) for i in 1..15 for j in 1..15)",
			"data x: real[d]; let e = sum(cos(sum(f[4 * a + b + 1] * sin(x[18 * (i + a) + j + b + 1]) for a in 0..3 for b in 0..3)) for i in 0..14 for j in 0..14)",
		}},
		{d, func(w, k int) int { return w - k }, []string{
			"data x: real[d]; let e = sum(cos(sum(f[k + 1] * sin(x[i - k]) for k in 0..min(15, i - 1))) for i in 1..d)",
			"data x: real[d]; let e = sum(cos(sum(f[i - j + 1] * sin(x[j]) for j in max(1, i - 15)..i)) for i in 1..d)",
		}},
		{taps, func(w, k int) int { return w - k }, []string{
			"data x: real[d]; let e = sum(cos(sum(f[j - i + 1] * sin(x[17 - j]) for j in i..16)) for i in 1..16)",
			"data x: real[d]; let e = sum(cos(dot(f[i + 1 - (1..i)], sin(x[1..i]))) for i in 1..16)",
			"data x: real[d]; let e = sum(cos(sum(f[i + 1 - j] * sin(x[j]) for j in 1..i)) for i in 1..16)",
		}},
	} {
		windows := make([][]int, c.count)
		for w := range windows {
			for k := 0; k < taps && c.site(w, k) >= 0; k++ {
				windows[w] = append(windows[w], c.site(w, k))
			}
		}
		data, f := noiseRows(5, d), floats.Span(make([]float64, taps), -0.3, 0.7)
		byHand := func(f []float64) float64 { return windowLoss(data.Matrix, windows, f) }
		gradient := fd.Gradient(nil, byHand, f, &fd.Settings{Formula: fd.Central})
		for _, spelling := range c.spellings {
			model, err := msd.Compile("model.msd", "const d = 324; param f: real[16]; method = sm\n"+spelling+"\nlogp = e - sum(x^2) / 2")
			require.NoError(t, err, spelling)
			got, err := model.Eval(t.Context(), data, msd.Values{"f": msd.Vector(f...)}, msd.Options{})
			require.NoError(t, err, spelling)
			assert.InEpsilon(t, byHand(f), float64(got.Objective), 1e-10, spelling)
			assert.InDeltaSlice(t, gradient, got.Gradient["f"].Data, 1e-5, spelling)
		}
	}
}
