package dksd

import (
	"math"
	"slices"

	"msd/internal/pairs"
	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A Side is what the Stein kernel needs of one row, besides the point u that the kernel sees.
type Side struct {
	Drift      *symbolic.Var   // b, a vector
	Directions symbolic.Tensor // (∂u/∂x) m, a matrix
}

// Formula returns k⁰ without the covariates' factor, for code that is printed rather than run here.
func Formula(kernel lang.Kernel, left, right Side) symbolic.Expr {
	noRows := func() [][]float64 { return make([][]float64, kernel.U.Size()) }
	return steinFormula(kernel, ties{u: pairs.Sides{Left: kernel.U, Right: kernel.V}, points: noRows}, left, right)
}

// steinFormula applies the Stein operator of each side to the kernel.
func steinFormula(kernel lang.Kernel, ties ties, left, right Side) symbolic.Expr {
	d := left.Drift.Size()
	return ties.resolve(kernel.Value, func(K symbolic.Tensor) symbolic.Expr {
		return left.apply(kernel.U, symbolic.Build([]int{d}, func(j ...symbolic.Index) symbolic.Expr {
			return right.apply(kernel.V, symbolic.Build([]int{d}, func(l ...symbolic.Index) symbolic.Expr { return K.Matrix(d).At(j[0], l[0]) }))
		}))
	})
}

// apply returns Σₗ bₗ gₗ + Σₐₗ Mₐₗ ∂gₗ/∂uₐ, with M the Directions.
func (s Side) apply(u *symbolic.Var, g symbolic.Tensor) symbolic.Expr {
	a, l := symbolic.NewIndex(u.Size()), g.Axes[0]
	slope := symbolic.Partial(u, []symbolic.Index{a}[:len(u.Shape)]...)(g.Body)
	return symbolic.Sum(l, symbolic.Add(symbolic.Mul(s.Drift.At(l), g.Body), symbolic.Sum(a, symbolic.Mul(s.Directions.At(a, l), slope))))
}

// CovariateScales returns, for each given variable, the scales at which imq(z, z′) takes its
// columns. That of a column that does not vary is infinite.
func CovariateScales(p *objective.Problem) symbolic.Values {
	scales, c := symbolic.Values{}, newCovariates(p)
	for _, z := range p.Model.Given {
		scales[z.Name] = slices.Repeat([]float64{math.Inf(1)}, z.Size())
	}
	for _, column := range c.columns {
		scales[column.name][column.entry] = column.sd * c.scale
	}
	return scales
}
