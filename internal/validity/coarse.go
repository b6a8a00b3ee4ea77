package validity

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/diag"
)

// Whole numbers may be counts, or measurements that were rounded finely enough to pass as continuous.
//
// Rounding a normal to a step h raises its variance by the share h² / 12σ² (Sheppard's correction), and makes two
// draws tie with the chance P = h / (2σ√π). So the bias is πP² / 3. Unlike σ, the chance of a tie also shows data
// that are coarse only in part, such as counts with many zeros and a long tail. A column is refused if
// that bias is both large in itself and a fair part of the variance's standard error, √(2 / n).

const (
	// tolerableBias is that of rounding to half a standard deviation.
	tolerableBias = 1.0 / 48
	// A bias of tolerableErrors standard errors leaves a 95% interval covering 92% of the time.
	tolerableErrors = 0.5
	// In fewer than minCoarseRows, ties say little. More than maxCoarseRows add nothing.
	minCoarseRows, maxCoarseRows = 20, 2000
	// With fewer than rowsPerCovariate rows for each, a regression would find structure that is not there.
	rowsPerCovariate = 10
)

// checkCoarseness refuses whole numbers that are too coarse for a continuous domain.
func (c *Checker) checkCoarseness() error {
	data, n := c.model.Data, c.sample.Total()
	if data.Space.Discrete || data.Space.Chart != nil || n < minCoarseRows {
		return nil
	}
	var whole []int
	for k, column := range c.sample.Columns[data.Name] {
		if !slices.ContainsFunc(column, func(x float64) bool { return x != math.Trunc(x) }) {
			whole = append(whole, k)
		}
	}
	if whole == nil {
		return nil
	}
	rows := c.sample.Observations(maxCoarseRows, 1)
	predictors := c.predictors(rows)
	for _, k := range whole {
		x := rows.Columns[data.Name][k]
		sorted := slices.Sorted(slices.Values(x))
		if sorted[0] == sorted[len(x)-1] {
			continue // that is no matter of rounding
		}
		ties := tieChance(sorted)
		if predictors != nil {
			ties = max(ties, conditionalTieChance(x, predictors, smallestGap(sorted)))
		}
		bias := math.Pi * ties * ties / 3
		if bias > max(tolerableBias, tolerableErrors*math.Sqrt(2/n)) {
			return c.refuseCoarse(k, ties)
		}
	}
	return nil
}

// tieChance returns the share of pairs that are equal.
func tieChance(sorted []float64) float64 {
	pairs, first, n := 0, 0, len(sorted)
	for k, x := range sorted {
		if x != sorted[first] {
			first = k
		}
		pairs += k - first
	}
	return float64(2*pairs) / float64(n*(n-1))
}

func smallestGap(sorted []float64) float64 {
	gap := math.Inf(1)
	for k, x := range sorted[1:] {
		if x > sorted[k] {
			gap = min(gap, x-sorted[k])
		}
	}
	return gap
}

// predictors returns an orthonormal basis of the centred covariates, or nil if there are none or too many.
func (c *Checker) predictors(rows codegen.Rows) *mat.Dense {
	var entries []float64
	for _, z := range c.model.Given {
		for _, column := range rows.Columns[z.Name] {
			centred := slices.Clone(column)
			floats.AddConst(-floats.Sum(column)/float64(rows.N), centred)
			floats.Scale(1/cmp.Or(floats.Norm(centred, 2), 1), centred)
			entries = append(entries, centred...)
		}
	}
	count := len(entries) / rows.N
	var svd mat.SVD
	if count == 0 || count*rowsPerCovariate > rows.N || !svd.Factorize(mat.NewDense(count, rows.N, entries).T(), mat.SVDThinU) {
		return nil
	}
	const collinear = 1e-10
	rank, basis := svd.Rank(collinear), &mat.Dense{}
	if rank == 0 {
		return nil
	}
	svd.UTo(basis)
	return basis.Slice(0, rows.N, 0, rank).(*mat.Dense)
}

// conditionalTieChance estimates the chance of a tie at equal covariates, in two ways that can each only fall short.
// One counts ties between rows that are neighbours by a linear prediction. The other, for predictions
// that lie more than a step apart, takes the residuals to be normal.
func conditionalTieChance(x []float64, predictors *mat.Dense, step float64) float64 {
	n, count := predictors.Dims()
	centred := slices.Clone(x)
	floats.AddConst(-floats.Sum(x)/float64(n), centred)
	var coefficients, prediction mat.VecDense
	coefficients.MulVec(predictors.T(), mat.NewVecDense(n, centred))
	prediction.MulVec(predictors, &coefficients)
	predicted := prediction.RawVector().Data

	order := rand.New(rand.NewPCG(0, 8)).Perm(n) // the file may be sorted by x
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(predicted[a], predicted[b]) })
	ties := 0.0
	for k, row := range order[1:] {
		if x[row] == x[order[k]] {
			ties++
		}
	}
	sd := floats.Distance(centred, predicted, 2) / math.Sqrt(float64(n-count-1))
	return max(ties/float64(n-1), min(step/(2*math.SqrtPi*sd), 1))
}

func (c *Checker) refuseCoarse(k int, ties float64) error {
	data, rows := c.model.Data, "two rows"
	if len(c.model.Given) > 0 {
		rows += " with like covariates"
	}
	size := ""
	if len(data.Shape) > 0 {
		size = fmt.Sprintf("[%d]", data.Size())
	}
	remedy := fmt.Sprintf("declare data %s: count%s, or integer(a, b)%[2]s for a range with other ends", data.Name, size)
	if data.Size() > 1 {
		remedy += ", or if the other columns are continuous, make this one a covariate with given"
	}
	return data.Span.Errorf("%s holds only whole numbers, and %s are equal about %.0f%% of the time, which is too coarse for the continuous domain %s "+
		"and would bias the fit: %s; %v fits them as they are", entryName(data.Var, k), rows, 100*ties, data.Space.Along(k).Name, remedy, diag.Option("no-checks"))
}
