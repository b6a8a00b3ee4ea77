package noisy

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"msd/diag"
	"msd/internal/float"
	"msd/lang"
	"msd/lang/stats"
	"msd/runtime/objective"
	"msd/runtime/stein"
	"msd/symbolic"
)

const (
	// levelConst names the const by which a model sets the standard deviation of the noise.
	levelConst = "denoising_sd"
	// defaultShare of a column's spread adds a hundredth to its variance.
	defaultShare = 0.1
)

// denoising is denoising score matching (Vincent, 2011). With y = x + σε for standard normal ε, the mean of
// ‖s(y)‖² + 2 s(y)·ε/σ is the objective of score matching on y. So it fits the density of y, and not that of x.
// Each row is taken with both ε and -ε, without which the variance would grow as 1/σ².
var denoising = objective.Estimator{
	Name: "denoising", Stein: true, Objective: buildDenoising,
	Doc: "Denoising score matching, which fits the data blurred by normal noise, and needs no second derivative. " +
		"The noise is a tenth of each column's spread, or the const " + levelConst + ".",
	Formulas: objective.Formulas{Notation: func(*lang.Model) objective.Notation {
		return objective.Notation{
			Text:   "‖$s(y)‖² + 2 $s(y)·ε/σ",
			LaTeX:  `\lVert $s(y) \rVert^{2} + 2\,$s(y) \cdot \varepsilon / \sigma`,
			Remark: "Here y is the row plus σε, for a standard normal ε. The term is averaged over ε and -ε.",
		}
	}},
}

func buildDenoising(_ context.Context, p *objective.Problem) (objective.Objective, error) {
	if err := admitNoise(p.Model); err != nil {
		return nil, err
	}
	levels, err := noiseLevels(p)
	if err != nil {
		return nil, err
	}
	x, normal := p.Model.Data, newNoise(p, (*rand.Rand).NormFloat64)
	score, sigma := stein.NewOperator(p.Model, false).Score, symbolic.Constant(x.Shape, levels)
	side := func(sign float64) (loss symbolic.Expr, blurredScore symbolic.Tensor) {
		epsilon := normal.Tensor().Map(func(e symbolic.Expr) symbolic.Expr { return symbolic.Scale(sign, e) })
		y := symbolic.Zip(symbolic.Add, x.Tensor(), symbolic.Zip(symbolic.Mul, sigma, epsilon))
		s := score.Map(symbolic.Substitution(map[string]symbolic.Tensor{x.Name: y}))
		pull := symbolic.Zip(func(e ...symbolic.Expr) symbolic.Expr { return symbolic.Div(e[0], e[1]) }, epsilon, sigma)
		return symbolic.Add(symbolic.Scale(0.5, symbolic.Dot(s, s)), symbolic.Dot(s, pull.Vector())), s
	}
	plus, residual := side(1)
	minus, _ := side(-1)
	return newMean(p, normal, symbolic.Add(plus, minus), residual, describeBlur(levels))
}

// admitNoise refuses a model whose observations the noise could carry out of their set.
func admitNoise(model *lang.Model) error {
	x, remedy := model.Data, diag.Set("method", sliced.Name)
	switch {
	case x.Space.Discrete:
		return x.Span.Errorf("denoising adds normal noise to %s, which %s data cannot take: leave out the method", x.Name, x.Space.Name)
	case x.Space.HasFaces() || x.Space.Chart != nil || x.Space.Diffusion != nil:
		return x.Span.Errorf("denoising adds normal noise to %s, which would leave the domain %s: use %v", x.Name, x.Space.Name, remedy)
	case model.Support != nil:
		return model.Spans["support"].Errorf("denoising adds normal noise to %s, which would leave the support: use %v", x.Name, remedy)
	}
	return nil
}

// noiseLevels returns the standard deviation of the noise in each column.
func noiseLevels(p *objective.Problem) ([]float64, error) {
	x := p.Model.Data
	given := slices.IndexFunc(p.Model.Consts, func(c lang.Named) bool { return c.Name == levelConst })
	if given < 0 {
		return defaultLevels(p)
	}
	c := p.Model.Consts[given]
	levels := symbolic.Evaluate(c.Value, nil)
	if len(levels) == 1 {
		levels = slices.Repeat(levels, x.Size())
	}
	if len(levels) != x.Size() || slices.ContainsFunc(levels, func(level float64) bool { return !(level > 0) || !float.Finite(level) }) {
		return nil, c.Span.Errorf("%s must be a positive number, or one for each of the %d columns of %s", levelConst, x.Size(), x.Name)
	}
	return levels, nil
}

func defaultLevels(p *objective.Problem) ([]float64, error) {
	const rows = 10_000 // which give a spread within a hundredth
	x := p.Model.Data
	levels := slices.Repeat([]float64{defaultShare}, x.Size())
	if p.Sample.N == 0 {
		return levels, nil
	}
	few := p.Sample.Pilot().Subsample(rows, 0)
	for k, column := range few.Columns[x.Name] {
		if slices.Min(column) == slices.Max(column) {
			return nil, x.Span.Errorf("column %d of %s hardly varies, so it suggests no level of noise: give one, as in `const %s = 0.1`", k+1, x.Name, levelConst)
		}
		if x.Space.Period > 0 {
			column = unwrapped(column, x.Space.Period)
		}
		levels[k] *= stats.TypicalSize(column, few.Weights(), stats.Median(column, few.Weights()))
	}
	return levels, nil
}

// unwrapped returns periodic values as offsets from their mean direction.
func unwrapped(column []float64, period float64) []float64 {
	angles := floats.ScaleTo(make([]float64, len(column)), 2*math.Pi/period, column)
	centre := stat.CircularMean(angles, nil) * period / (2 * math.Pi)
	offsets := make([]float64, len(column))
	for k, x := range column {
		offsets[k] = math.Remainder(x-centre, period)
	}
	return offsets
}

func describeBlur(levels []float64) string {
	size, largest := fmt.Sprintf("%.3g", slices.Min(levels)), fmt.Sprintf("%.3g", slices.Max(levels))
	if largest != size {
		size += " to " + largest
	}
	return "this is a fit to the data blurred by normal noise of sd " + size + ", and no estimate of the data's own density, which is narrower"
}
