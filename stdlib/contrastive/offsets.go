package contrastive

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/mathext"

	"msd/lang/stats"
	"msd/runtime/objective"
	"msd/symbolic"
)

// offsets returns the steps from a row to its neighbours. They do not depend on
// its values, so the objective is a plain mean over rows and its sandwich standard errors hold.
func offsets(p *objective.Problem, reach float64) (steps []symbolic.Tensor, err error) {
	if p.Sample.N == 0 {
		return nil, errors.New("cd and mpf scale their neighbours to the data: give a data file")
	}
	shape, pilot := p.Model.Data.Shape, p.Sample.Pilot()
	if !crossFits(p) {
		for _, step := range gaussianSteps(p, pilot, reach) {
			steps = append(steps, symbolic.Constant(shape, step))
		}
		return steps, nil
	}
	ofEven, ofOdd := gaussianSteps(p, everyOther(pilot, 1), reach), gaussianSteps(p, everyOther(pilot, 0), reach)
	for k := range ofEven {
		steps = append(steps, symbolic.Zip(func(e ...symbolic.Expr) symbolic.Expr {
			return symbolic.Where(parity.At(), e[1], e[0])
		}, symbolic.Constant(shape, ofEven[k]), symbolic.Constant(shape, ofOdd[k])))
	}
	return steps, nil
}

// gaussianSteps returns steps that are scaled to some rows, each with its opposite.
func gaussianSteps(p *objective.Problem, rows objective.Sample, reach float64) (steps [][]float64) {
	random := rand.New(rand.NewPCG(p.Seed, 1))
	x := rows.Observations(2000, p.Seed).Columns[p.Model.Data.Name]
	root, d := spread(x, random), len(x)

	// Given its covariates, x may vary far less than it does in all. Steps that are too long or too
	// short for that add almost nothing to the gradient, so a ladder of lengths serves any model.
	rungs, count := 1, max(d, 4)
	if len(p.Model.Given) > 0 {
		rungs, count = 5, max(d, 2)
	}
	for rung := range rungs {
		for _, z := range stratifiedNormals(d, count, random) {
			var step mat.VecDense
			step.MulVec(root, z)
			step.ScaleVec(reach/math.Sqrt(float64(d))/math.Pow(4, float64(rung)), &step)
			forth := step.RawVector().Data
			steps = append(steps, forth, floats.ScaleTo(make([]float64, d), -1, forth))
		}
	}
	return steps
}

// stratifiedNormals returns standard normal vectors that cover their distribution evenly:
// the directions come from random orthonormal bases, and the lengths are quantiles.
func stratifiedNormals(d, count int, random *rand.Rand) (normals []*mat.VecDense) {
	var basis mat.Dense
	for k := range count {
		if k%d == 0 {
			a := mat.NewDense(d, d, nil)
			a.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, a)
			var qr mat.QR
			qr.Factorize(a)
			qr.QTo(&basis)
		}
		z := &mat.VecDense{}
		z.ScaleVec(math.Sqrt(2*mathext.GammaIncRegInv(float64(d)/2, (float64(k)+0.5)/float64(count))), basis.ColView(k%d))
		normals = append(normals, z)
	}
	return normals
}

// spread returns R such that R Rᵀ is about the covariance of the columns, if they are normal.
// It looks at pairs of rows that lie close together, so neither outliers nor separate clusters inflate it.
func spread(x [][]float64, random *rand.Rand) mat.Matrix {
	const fewRows = 10 // too few to give each column a scale, so that the many columns of a field share one
	d, n := len(x), len(x[0])
	if n < fewRows && d >= fewRows {
		return mat.NewDiagDense(d, slices.Repeat([]float64{spread([][]float64{slices.Concat(x...)}, random).At(0, 0)}, d))
	}
	gaps, scales := mat.NewDense(d, max(4000, 10*d), nil), make([]float64, d)
	_, pairs := gaps.Dims()
	for pair := range pairs {
		a, b := random.IntN(n), random.IntN(n)
		for j, column := range x {
			gaps.Set(j, pair, column[a]-column[b])
		}
	}
	squares := make([]float64, pairs)
	for j, column := range x {
		scales[j] = closeScale(column, gaps.RawRowView(j))
		for pair, gap := range gaps.RawRowView(j) {
			squares[pair] += gap * gap / (scales[j] * scales[j])
		}
	}
	gaps.Apply(func(j, pair int, gap float64) float64 { return gap / scales[j] / (4 + squares[pair]/float64(d)) }, gaps)

	// Few rows show correlations that are not there, so those shrink.
	var scatter mat.SymDense
	scatter.SymOuterK(1, gaps)
	shrinkage := math.Pow(float64(d)/float64(d+n), 4) + 1e-10
	for j := range d {
		scatter.SetSym(j, j, scatter.At(j, j)*(1+shrinkage)+1e-100)
	}
	var cholesky mat.Cholesky
	if !cholesky.Factorize(&scatter) {
		return mat.NewDiagDense(d, scales)
	}
	var lower mat.TriDense
	cholesky.LTo(&lower)
	root := &mat.Dense{}
	root.Apply(func(j, _ int, v float64) float64 { return v * scales[j] / math.Sqrt(scatter.At(j, j)) }, &lower)
	return root
}

// closeScale returns the standard deviation of a normal whose closest tenth of pairs are as close as these.
func closeScale(column, gaps []float64) float64 {
	const normalDecile = 0.1777 // of the distance between two standard normal draws
	var distances []float64
	for _, gap := range gaps {
		if gap != 0 {
			distances = append(distances, math.Abs(gap))
		}
	}
	if distances == nil {
		return 1
	}
	// Rounded data have no close pairs.
	return min(stats.Quantile(distances, nil, 0.1)/normalDecile, stats.SD(column, nil))
}
