package dksd

import (
	"math"
	"slices"

	"msd/internal/pairs"
	"msd/lang"
	"msd/runtime/objective"
	"msd/runtime/stein"
	"msd/symbolic"
)

// Notation writes k⁰.
func Notation(model *lang.Model) objective.Notation {
	n := objective.Notation{
		Text: "Σⱼₗ ($bⱼ($x) + Σᵢ $mᵢⱼ($x) ∂/∂$xᵢ) ($bₗ($y) + Σᵣ $mᵣₗ($y) ∂/∂$yᵣ) $Kⱼₗ",
		LaTeX: `\sum_{j,l} \Bigl($b_j($x) + \sum_i $m_{ij}($x) \frac{\partial}{\partial $x_i}\Bigr)` +
			`\Bigl($b_l($y) + \sum_r $m_{rl}($y) \frac{\partial}{\partial $y_r}\Bigr) $K_{jl}`,
		Remark: "The derivatives act on the kernel alone, which is taken at the points of the two rows.",
	}
	if kernel, err := model.Kernel(); err == nil && kernel.Value.Rank() == 0 {
		n.Text = "($b($x) + $m($x)ᵀ∇$x) · ($b($y) + $m($y)ᵀ∇$y) $K"
		n.LaTeX = `\left($b($x) + $m($x)^{\top} \nabla_$x\right) \cdot \left($b($y) + $m($y)^{\top} \nabla_$y\right) $K`
	}
	if len(model.Given) > 0 {
		n.Remark += " Each pair's term is multiplied by the kernel imq of their standardised covariates."
	}
	return n
}

// PairKernel returns k⁰ as one plain formula, for code that is printed rather than run here.
func PairKernel(p *objective.Problem, op stein.Operator) (objective.PairKernel, error) {
	kernel, err := p.Model.Kernel()
	if err != nil {
		return objective.PairKernel{}, err
	}
	u, jacobian := embedding(p.Model)
	point := objective.Feature{Name: "u", Doc: "the point that the kernel sees", Value: u, Sides: [2]*symbolic.Var{kernel.U, kernel.V}}
	drift := newFeature("b", "mᵀs + ∇·m, for the score s", op.Drift())
	directions := newFeature("m", "the diffusion", op.Diffusion)
	if p.Model.Data.Space.Embed != nil {
		directions = newFeature("m", "the diffusion, times ∂u/∂x", symbolic.MatMul(jacobian, op.Matrix()))
	}
	k0 := objective.PairKernel{Features: []objective.Feature{point, drift}}
	left, right := directions.Value, directions.Value
	if len(directions.Value.Body.Vars) > 0 { // a constant stays in the formula
		k0.Features = append(k0.Features, directions)
		left, right = directions.Sides[0].Tensor(), directions.Sides[1].Tensor()
	}
	noRows := func() [][]float64 { return make([][]float64, kernel.U.Size()) }
	k0.Value = steinFormula(kernel, ties{u: pairs.Sides{Left: kernel.U, Right: kernel.V}, points: noRows},
		side{drift.Sides[0], left.Matrix(op.X.Size())}, side{drift.Sides[1], right.Matrix(op.X.Size())})
	for k, v := range kernel.ScaleVars {
		k0.Scales = append(k0.Scales, objective.Scale{
			Name: v.Name, Doc: "of the kernel: the median distance between its points", Var: v, Values: kernel.Scales[k : k+1],
		})
	}
	return withCovariates(k0, p), nil
}

func newFeature(name, doc string, value symbolic.Tensor) objective.Feature {
	side := func(which string) *symbolic.Var {
		return &symbolic.Var{Name: which + " " + name, Shape: value.Shape(), Role: symbolic.Row}
	}
	return objective.Feature{Name: name, Doc: doc, Value: value, Sides: [2]*symbolic.Var{side("left"), side("right")}}
}

// withCovariates multiplies k⁰ by imq(z, z′).
func withCovariates(k0 objective.PairKernel, p *objective.Problem) objective.PairKernel {
	var measured symbolic.Values
	if p.Sample.N > 0 {
		measured = covariateScales(p)
	}
	scaledGap := func(e ...symbolic.Expr) symbolic.Expr { return symbolic.Div(symbolic.Sub(e[0], e[1]), e[2]) }
	distance := symbolic.Num(1)
	for _, z := range p.Model.Given {
		length := &symbolic.Var{Name: "scale of " + z.Name, Shape: z.Shape}
		f := newFeature("given "+z.Name, "a covariate", z.Tensor())
		gap := symbolic.Zip(scaledGap, f.Sides[0].Tensor(), f.Sides[1].Tensor(), length.Tensor())
		distance = symbolic.Add(distance, symbolic.Dot(gap, gap))
		k0.Features = append(k0.Features, f)
		k0.Scales = append(k0.Scales, objective.Scale{
			Name: z.Name, Doc: "of a covariate: its sd, times the median distance between standardised rows", Var: length, Values: measured[z.Name],
		})
	}
	k0.Value = symbolic.Mul(symbolic.Pow(distance, -0.5), k0.Value)
	return k0
}

// embedding returns the point u that the kernel sees for an observation, and the matrix ∂u/∂x.
func embedding(model *lang.Model) (u, jacobian symbolic.Tensor) {
	u = model.Data.Tensor()
	if embed := model.Data.Space.Embed; embed != nil {
		u = embed(u)
	}
	jacobian = symbolic.Jacobian(u.Vector(), model.Data.Var)
	if jacobian.Rank() == 1 {
		jacobian.Axes = append(jacobian.Axes, symbolic.NewIndex(1))
	}
	return u, jacobian
}

// A side is what the Stein kernel needs of one row, besides the point u that the kernel sees.
type side struct {
	drift      *symbolic.Var   // b, a vector
	directions symbolic.Tensor // (∂u/∂x) m, a matrix
}

// steinFormula applies the Stein operator of each side to the kernel.
func steinFormula(kernel lang.Kernel, ties ties, left, right side) symbolic.Expr {
	d := left.drift.Size()
	return ties.resolve(kernel.Value, func(K symbolic.Tensor) symbolic.Expr {
		return left.apply(kernel.U, symbolic.Build([]int{d}, func(j ...symbolic.Index) symbolic.Expr {
			return right.apply(kernel.V, symbolic.Build([]int{d}, func(l ...symbolic.Index) symbolic.Expr { return K.Matrix(d).At(j[0], l[0]) }))
		}))
	})
}

// apply returns Σₗ bₗ gₗ + Σₐₗ Mₐₗ ∂gₗ/∂uₐ, with M the directions.
func (s side) apply(u *symbolic.Var, g symbolic.Tensor) symbolic.Expr {
	a, l := symbolic.NewIndex(u.Size()), g.Axes[0]
	slope := symbolic.Partial(u, []symbolic.Index{a}[:len(u.Shape)]...)(g.Body)
	return symbolic.Sum(l, symbolic.Add(symbolic.Mul(s.drift.At(l), g.Body), symbolic.Sum(a, symbolic.Mul(s.directions.At(a, l), slope))))
}

// covariateScales returns, for each given variable, the scales at which imq(z, z′) takes its
// columns. That of a column that does not vary is infinite.
func covariateScales(p *objective.Problem) symbolic.Values {
	scales, c := symbolic.Values{}, newCovariates(p)
	for _, z := range p.Model.Given {
		scales[z.Name] = slices.Repeat([]float64{math.Inf(1)}, z.Size())
	}
	for _, column := range c.columns {
		scales[column.name][column.entry] = column.sd * c.scale
	}
	return scales
}
