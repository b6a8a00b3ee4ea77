package tests

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd"
)

// pairLoss returns the mean score matching loss of log p = Σ f(|xᵢ - xⱼ|²) - |x|²/2 over the pairs of points, which have dim coordinates each.
// slopes gives f' and f”.
func pairLoss(rows mat.Matrix, dim int, pairs [][2]int, slopes func(r2 float64) (first, second float64)) (loss float64) {
	n, d := rows.Dims()
	for row := range n {
		x, score, laplacian := mat.Row(nil, row, rows), make([]float64, d), -float64(d)
		for _, pair := range pairs {
			r2, i, j := 0.0, pair[0]*dim, pair[1]*dim
			for c := range dim {
				r2 += (x[i+c] - x[j+c]) * (x[i+c] - x[j+c])
			}
			first, second := slopes(r2)
			for c := range dim {
				score[i+c] += 2 * first * (x[i+c] - x[j+c])
				score[j+c] -= 2 * first * (x[i+c] - x[j+c])
			}
			laplacian += 8*second*r2 + 4*float64(dim)*first
		}
		for k := range score {
			loss += (score[k] - x[k]) * (score[k] - x[k]) / float64(n)
		}
		loss += 2 * laplacian / float64(n)
	}
	return loss
}

func noiseRows(n, columns int) msd.Data {
	return drawRows(5, n, func(r *rand.Rand) []float64 {
		row := make([]float64, columns)
		for k := range row {
			row[k] = r.NormFloat64()
		}
		return row
	})
}

func TestLatticesAndParticlesInEverySpelling(t *testing.T) {
	const side, points = 18, 20
	var periodic, open, all [][2]int
	for site := range side * side {
		i, j := site/side, site%side
		periodic = append(periodic, [2]int{site, (i+1)%side*side + j}, [2]int{site, i*side + (j+1)%side})
		if i > 0 {
			open = append(open, [2]int{site, site - side})
		}
	}
	for i := range points {
		for j := range i {
			all = append(all, [2]int{i, j})
		}
	}
	const head = "const L = 18; const N = 20; param s: positive; fn f(r2) = -log1p(r2 / s); method = sm\n"
	for _, c := range []struct {
		pairs     [][2]int
		dim       int
		spellings []string
	}{
		{periodic, 1, []string{
			"data x: real[L, L]; let e = sum(f((x - roll(x, 1))^2) + f((x - roll(x, -1, axis = 2))^2))",
			"data x: real[L, L]; let e = sum(f((x[i, j] - x[mod(i, L) + 1, j])^2) + f((x[i, j] - x[i, mod(j, L) + 1])^2) for i in 1..L for j in 1..L)",
			"data x: real[L * L]; let y = reshape(x, L, L); let e = sum(f((x - roll(x, L))^2)) + sum(f((y - roll(y, 1, 2))^2))",
			"data x: real[L * L]; fn at(i, j) = x[mod(i, L) * L + mod(j, L) + 1]\n" +
				"let e = sum(f((at(i, j) - at(i + 1, j))^2) + f((at(i, j) - at(i, j + 1))^2) for i in 1..L for j in 1..L)",
			"data x: real[L * L]; const edges = [[k, where(way == 1, mod(k + L - 1, L * L), k - 1 - mod(k - 1, L) + mod(k, L)) + 1] for k in 1..L * L for way in 1..2]\n" +
				"let e = sum(f((x[edge[1]] - x[edge[2]])^2) for edge in edges)",
		}},
		{open, 1, []string{
			"data x: real[L, L]; let e = sum(f((x[2..L] - x[1..L - 1])^2))",
			"data x: real[L, L]; let e = sum(where(i > 1, f((x[i, j] - x[i - 1, j])^2), 0) for i in 1..L for j in 1..L)",
			"data x: real[L * L]; const A = [[i == j + L for j in 1..L * L] for i in 1..L * L]\n" +
				"let e = sum(A[i, j] * f((x[i] - x[j])^2) for i in 1..L * L for j in 1..L * L)",
		}},
		{all, 3, []string{
			"data x: real[N, 3]; let e = sum(f(distances(x)^2))",
			"data x: real[N, 3]; let e = sum(f(sum((x[i] - x[j])^2)) for i in 1..N for j in i + 1..N)",
			"data x: real[N, 3]; let e = sum(sum(f(norm(x[i] - x[j])^2) for j in 1..i - 1) for i in 1..N)",
			"data x: real[N, 3]; let e = sum(where(i < j, f(sum((x[i] - x[j])^2)) + 0 / norm(x[i] - x[j]), 0) for i in 1..N for j in 1..N)",
			"data x: real[3 * N]; let e = sum([f(sum((x[3 * i - c] - x[3 * j - c])^2 for c in 0..2)) for i in 1..N for j in i + 1..N])",
		}},
	} {
		columns := side * side
		if c.dim > 1 {
			columns = points * c.dim
		}
		data := noiseRows(21, columns)
		byHand := func(s float64) float64 {
			return pairLoss(data.Matrix, c.dim, c.pairs, func(r2 float64) (float64, float64) { return -1 / (s + r2), math.Pow(s+r2, -2) })
		}
		for _, spelling := range c.spellings {
			model, err := msd.Compile("model.msd", head+spelling+"\nlogp = e - sum(x^2) / 2")
			require.NoError(t, err, spelling)
			got, err := model.Eval(t.Context(), data, msd.Values{"s": msd.Number(1.5)}, msd.Options{})
			require.NoError(t, err, spelling)
			assert.InEpsilon(t, byHand(1.5), float64(got.Objective), 1e-10, spelling)
			assert.InEpsilon(t, (byHand(1.5+1e-5)-byHand(1.5-1e-5))/2e-5, got.Gradient["s"].Data[0], 1e-6, spelling)
		}
	}
}

// Named as a diagonal, a diffusion takes the Laplacian node by node. As a matrix, it takes the divergence of the flux.
func TestALargeModelsDiffusionInBothForms(t *testing.T) {
	const head = "data x: real[240]; param a: positive; method = dsm; let y = reshape(x, 20, 12)\n" +
		"logp = -a * sum(log1p(distances(y)^2)) - log1p(sum((y - roll(y, 1))^4)) - sum(x * roll(x, 5))\n"
	var objectives []float64
	for _, diffusion := range []string{"diffusion = 2 + tanh(x)", "diffusion = diag(2 + tanh(x))"} {
		model, err := msd.Compile("model.msd", head+diffusion)
		require.NoError(t, err)
		got, err := model.Eval(t.Context(), noiseRows(9, 240), msd.Values{"a": msd.Number(0.5)}, msd.Options{})
		require.NoError(t, err)
		objectives = append(objectives, float64(got.Objective))
	}
	assert.InEpsilon(t, objectives[1], objectives[0], 1e-10)
}

// The repulsion has no value at a particle itself, which the constant test leaves out.
func TestConstantTestKeepsAPoleFromTheDerivatives(t *testing.T) {
	const head = "data x: real[20]; param a: positive; method = sm\n"
	var objectives []float64
	for _, pairs := range []string{
		"sum(where(i == j, 0, 1 / (x[i] - x[j])^2) for i in 1..20 for j in 1..20) / 2",
		"sum(1 / distances(x)^2)",
	} {
		model, err := msd.Compile("model.msd", head+"logp = -a * "+pairs+" - dot(x, x)")
		require.NoError(t, err)
		got, err := model.Eval(t.Context(), noiseRows(9, 20), msd.Values{"a": msd.Number(0.5)}, msd.Options{})
		require.NoError(t, err)
		objectives = append(objectives, float64(got.Objective))
	}
	assert.InEpsilon(t, objectives[1], objectives[0], 1e-9)
}

// Each coupling has no value on the diagonal, which is all that a Laplacian reads of it.
func TestCouplingsThatDecayWithDistance(t *testing.T) {
	const d, a = 20, 0.3
	data, coupling := noiseRows(9, d), mat.NewDense(d, d, nil)
	coupling.Apply(func(i, j int, _ float64) float64 { return 1 / math.Abs(float64(i-j)) }, coupling)
	for i := range d {
		coupling.Set(i, i, 0)
	}
	var field, score mat.Dense // The score is a · field - x.
	field.Mul(data.Matrix, coupling)
	score.Scale(a, &field)
	score.Sub(&score, data.Matrix)
	slope := 2 * floats.Dot(score.RawMatrix().Data, field.RawMatrix().Data) / 9
	for _, pairs := range []string{
		"sum(a / (j - i) * x[i] * x[j] for i in 1..d for j in i + 1..d)",
		"sum(where(i < j, a / (j - i) * x[i] * x[j], 0) for i in 1..d for j in 1..d)",
		"sum(where(i == j, 0, a / abs(j - i) * x[i] * x[j]) for i in 1..d for j in 1..d) / 2",
	} {
		model, err := msd.Compile("model.msd", "data x: real[d]; param a: real; method = sm; logp = -dot(x, x) / 2 + "+pairs)
		require.NoError(t, err)
		got, err := model.Eval(t.Context(), data, msd.Values{"a": msd.Number(a)}, msd.Options{})
		require.NoError(t, err)
		assert.InEpsilon(t, math.Pow(mat.Norm(&score, 2), 2)/9-2*d, float64(got.Objective), 1e-10, pairs)
		assert.InEpsilon(t, slope, got.Gradient["a"].Data[0], 1e-10, pairs)
	}
}

// With a held at 0, score matching gives b = 1 / (2 mean x²).
func TestMinimumOnAnEdgeIsAnEstimateWithoutErrors(t *testing.T) {
	data := drawRows(1, 400, func(r *rand.Rand) []float64 { return []float64{2 + r.NormFloat64()} })
	model, err := msd.Compile("model.msd", "data x: real; param a: positive; param b: positive; logp = -a * x - b * x^2; method = sm")
	require.NoError(t, err)
	_, err = model.Fit(t.Context(), data, msd.Options{})
	require.ErrorContains(t, err, "stopped at a constraint: a tends to 0")

	fit, err := model.Fit(t.Context(), data, msd.Options{StdErr: msd.No})
	require.NoError(t, err)
	assert.InDelta(t, 0, fit.Estimate["a"].Data[0], 1e-5)
	assert.InEpsilon(t, 400/(2*math.Pow(mat.Norm(data.Matrix, 2), 2)), fit.Estimate["b"].Data[0], 1e-4)
	assert.Contains(t, fit.Warnings[len(fit.Warnings)-1], "a tends to 0")
}

// The direction of x has a pole at 0. It is von Mises-Fisher with concentration 1, and the length is independent of it.
func TestPoleOfAnAngleIsAcceptedIfTheRowsKeepAway(t *testing.T) {
	const source = "data x: real[3]; param a: real; param b: real; param c: positive; logp = a * x[1] / norm(x) + b * norm(x) - c * dot(x, x); method = sm"
	withLength := func(length func(r *rand.Rand) float64) msd.Data {
		return drawRows(3, 4000, func(r *rand.Rand) []float64 {
			cosine := math.Log(math.Exp(-1) + 2*math.Sinh(1)*r.Float64())
			sine, turn, size := math.Sqrt(1-cosine*cosine), 2*math.Pi*r.Float64(), length(r)
			return []float64{size * cosine, size * sine * math.Cos(turn), size * sine * math.Sin(turn)}
		})
	}
	bonds := fitText(t, source, withLength(func(r *rand.Rand) float64 { return 1 + r.NormFloat64()/10 }), msd.Options{})
	assert.InDelta(t, 1, bonds.Estimate["a"].Data[0], 0.1)

	model, err := msd.Compile("model.msd", source)
	require.NoError(t, err)
	_, err = model.Fit(t.Context(), withLength(func(r *rand.Rand) float64 {
		return floats.Norm([]float64{r.NormFloat64(), r.NormFloat64(), r.NormFloat64()}, 2)
	}), msd.Options{})
	assert.ErrorContains(t, err, "as close to the pole as these")
}

// Each factor is about 100, so the product itself is far past the largest number.
func TestLogarithmOfALongProductIsASum(t *testing.T) {
	var objectives []float64
	for _, logp := range []string{"-log(prod(100 + a * x^2))", "-sum(log(100 + a * x^2))"} {
		model, err := msd.Compile("model.msd", "data x: real[1000]; param a: positive; method = sm; logp = "+logp)
		require.NoError(t, err)
		got, err := model.Eval(t.Context(), noiseRows(9, 1000), msd.Values{"a": msd.Number(0.5)}, msd.Options{})
		require.NoError(t, err)
		objectives = append(objectives, float64(got.Objective))
	}
	assert.InEpsilon(t, objectives[1], objectives[0], 1e-12)
}
