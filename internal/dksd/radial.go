package dksd

import (
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/pairs"
	"msd/runtime/stein"
	"msd/symbolic"
)

// A radial kernel is a function f₀ of (u - v)ᵀC (u - v), as all the built-in ones are. With y = C (x - centre) and w = yᵢ - yⱼ,
//
//	∂K/∂uₗ = f₁ wₗ = -∂K/∂vₗ,    ∂²K/∂uₗ∂vₗ = -f₁ Cₗₗ - f₂ wₗ².
//
// Multiplied out, and with a diagonal m, every sum is then a product of a matrix of f₀, f₁ or f₂
// with columns of the rows. Matrix products run at the processor's peak, which the general loop does not.
type radial struct {
	kernels      *pairs.Form // f₀, f₁ and f₂, each without its coefficient
	coefficients [3]float64
	base         [3]int    // the first of the kernels that each equals
	diagonal     []float64 // of C
	curvature    float64   // |f₂ / f₁| at u = v

	centre *symbolic.Var
	rows   func() (*codegen.Map, error) // y, and the diagonal of m
}

// newRadial returns nil unless K is radial. The similarity multiplies it.
func newRadial(K, similarity symbolic.Expr, point []pairs.Sides, op stein.Operator, ties ties) *radial {
	u, v := point[0].Left, point[0].Right
	if len(u.Shape) == 0 || ties.squares(symbolic.Scalar(K)) != nil {
		return nil
	}
	l := symbolic.NewIndex(u.Size())
	factor := func(f symbolic.Expr) (w, next symbolic.Expr) {
		return symbolic.Partial(u, l)(f).Partition(func(base symbolic.Expr) bool { return base.Has(l) })
	}
	w, f1 := factor(K)
	again, f2 := factor(f1)
	gap := symbolic.Tensor{Axes: []symbolic.Index{l}, Body: w}
	C := symbolic.Jacobian(gap, u)
	if !again.Same(w) || len(C.Body.Vars) > 0 || !ties.vanishes(w) {
		return nil
	}
	origin := make([]float64, u.Size())
	r := &radial{
		diagonal:  symbolic.Evaluate(symbolic.Tensor{Axes: gap.Axes, Body: C.At(l, l)}, nil),
		curvature: math.Abs(symbolic.Evaluate(symbolic.Scalar(symbolic.Div(f2, f1)), symbolic.Values{u.Name: origin, v.Name: origin})[0]),
		centre:    &symbolic.Var{Name: "centre of the rows", Shape: u.Shape},
	}
	kernels := []symbolic.Expr{K, f1, f2}
	for k, f := range kernels {
		coefficient, rest := f.Partition(func(base symbolic.Expr) bool { return len(base.Vars) == 0 })
		r.coefficients[k], kernels[k] = symbolic.Evaluate(symbolic.Scalar(coefficient), nil)[0], symbolic.Mul(similarity, rest)
		r.base[k] = slices.IndexFunc(kernels, kernels[k].Same)
	}
	r.kernels = pairs.NewKernels(point, kernels...)
	r.rows = sync.OnceValues(func() (*codegen.Map, error) {
		y := gap.Map(symbolic.Substitution(map[string]symbolic.Tensor{u.Name: op.X.Tensor(), v.Name: r.centre.Tensor()}))
		return codegen.CompileMap(y, symbolic.Tensor{Axes: gap.Axes, Body: op.Diffusion.At(l)})
	})
	return r
}

// maxCancellation bounds the factor by which multiplying out wₗ² can magnify rounding. It allows rows 100 kernel scales from the centre.
const maxCancellation = 1e4

// centred is a radial kernel on the rows of a pairing.
type centred struct {
	*radial
	pairing *pairing
	y, m    [][]float64
}

// centre returns nil unless the kernel is radial and the rows lie near enough together.
func (p *pairing) centre(ctx context.Context) (*centred, error) {
	r := p.kernel.radial
	if r == nil {
		return nil, nil
	}
	return p.centred.get(nil, func() (*centred, error) {
		var middle []float64
		for _, x := range p.sample.Columns[p.kernel.x.Name] {
			middle = append(middle, floats.Min(x)/2+floats.Max(x)/2)
		}
		block := codegen.NewBlock(2*len(middle), p.sample.N)
		if err := fill(ctx, r.rows, symbolic.Values{r.centre.Name: middle}, p.sample.Rows, block); err != nil {
			return nil, err
		}
		columns := codegen.RowsOf(block)
		c := &centred{r, p, columns[:len(middle)], columns[len(middle):]}
		for l, y := range c.y {
			if reach := floats.Norm(y, math.Inf(1)); !(reach*reach*r.curvature <= maxCancellation*math.Abs(r.diagonal[l])) {
				return nil, nil
			}
		}
		return c, nil
	})
}

// multiply returns the sums over other rows of fₖ, without its coefficient, times each of the weighted columns[k].
// A column is multiplied only once by kernels that differ by a factor, as those of a Gaussian do. If skew is set, f₀ is skewed.
func (c *centred) multiply(ctx context.Context, columns [3][][]float64, skew bool) (sums [3][][]float64, err error) {
	plan, err := c.pairing.getPlan(ctx)
	if err != nil {
		return sums, err
	}
	var distinct [3][][]float64
	var places [3][]int
	var skewed int
	seen := [3]map[[2]float64]int{{}, {}, {}} // by the first and last entries
	for k, list := range columns {
		base := c.base[k]
		for _, column := range list {
			key := [2]float64{column[0], column[len(column)-1]}
			at, ok := seen[base][key]
			if !ok || !slices.Equal(distinct[base][at], column) {
				at = len(distinct[base])
				seen[base][key], distinct[base] = at, append(distinct[base], column)
			}
			places[k] = append(places[k], at)
		}
		if k == 0 && skew {
			skewed = len(distinct[0])
			clear(seen[0])
		}
	}
	n := c.pairing.sample.N
	products, err := plan.Multiply(ctx, c.kernels, []vector.Matrix{stack(distinct[0], n), stack(distinct[1], n), stack(distinct[2], n)}, skewed)
	for k := range sums {
		product := codegen.RowsOf(products[c.base[k]])
		for _, at := range places[k] {
			sums[k] = append(sums[k], product[at])
		}
	}
	return sums, err
}

// withMoments returns the columns, and then each times the y of its entry.
func (c *centred) withMoments(columns [][]float64, entry func(k int) int) [][]float64 {
	all := slices.Clone(columns)
	for k, column := range columns {
		all = append(all, floats.MulTo(make([]float64, len(column)), column, c.y[entry(k)]))
	}
	return all
}

// sumWithFixed returns the sums of K times the columns, and the fixed sums, from one pass.
func (c *centred) sumWithFixed(ctx context.Context, columns vector.Matrix, skew bool) (images vector.Matrix, fixed fixedSums, err error) {
	p, d := c.pairing, len(c.y)
	moments := c.withMoments(codegen.RowsOf(p.weighted(stack(c.m, columns.Cols))), func(l int) int { return l })
	sums, err := c.multiply(ctx, [3][][]float64{codegen.RowsOf(p.weighted(columns)), moments, moments}, skew)
	if err != nil {
		return images, fixed, err
	}
	f1, f2, a := sums[1], sums[2], c.coefficients
	phi, psi := p.carrierOnly(), codegen.NewBlock(d+1, columns.Cols)
	out := codegen.RowsOf(psi)
	for l, y := range c.y {
		for i, m := range c.m[l] {
			out[l][i] = a[1] * (f1[d+l][i] - y[i]*f1[l][i])
			// Only the total over i is wanted, so by symmetry wₗ² counts as 2 yᵢₗ wₗ.
			out[d][i] -= m * (a[1]*c.diagonal[l]*f1[l][i] + 2*a[2]*y[i]*(y[i]*f2[l][i]-f2[d+l][i]))
		}
	}
	images = stack(sums[0], columns.Cols)
	floats.Scale(a[0], images.Data)
	if err := p.addOwn(ctx, p.kernel.plain, columns, images, 1); err != nil {
		return images, fixed, err
	}
	err = p.addOwn(ctx, p.kernel.fixed, phi, psi, 1)
	return images, p.asFixed(phi, psi), err
}

// contract does what a pairing's does.
func (c *centred) contract(ctx context.Context, phi vector.Matrix, slopes []slope, gradients [][]float64) (psi vector.Matrix, err error) {
	p, d, count := c.pairing, len(c.y), len(slopes)
	b, J := part(phi, 0, d), codegen.RowsOf(p.tests(slopes))
	fixed, err := p.fixed.get(nil, func() (fixed fixedSums, err error) {
		_, fixed, err = c.sumWithFixed(ctx, part(b, 0, 0), false)
		return fixed, err
	})
	if err != nil {
		return psi, err
	}
	asked := [3][][]float64{slices.Concat(codegen.RowsOf(p.weighted(b)), J), c.withMoments(J, func(k int) int { return slopes[k].entry })}
	sums, err := c.multiply(ctx, asked, false)
	if err != nil {
		return psi, err
	}
	drift, a := codegen.RowsOf(b), c.coefficients
	for k, s := range slopes {
		y, m := c.y[s.entry], c.m[s.entry]
		for i, b := range drift[s.entry] {
			gradients[s.parameter][i] += a[0]*b*sums[0][d+k][i] + a[1]*m[i]*(y[i]*sums[1][k][i]-sums[1][count+k][i])
		}
	}
	psi = stack(sums[0][:d], b.Cols)
	floats.Scale(a[0], psi.Data)
	addScaled(psi, 1, fixed.linear)
	return psi, p.addOwn(ctx, p.kernel.fixed, p.carrierOnly(), psi, -1) // which the fixed sums had taken in
}
