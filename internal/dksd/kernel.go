package dksd

import (
	"maps"
	"slices"
	"strconv"
	"sync"

	"msd/codegen"
	"msd/internal/pairs"
	"msd/lang"
	"msd/runtime/objective"
	"msd/runtime/stein"
	"msd/symbolic"
)

// A steinKernel is k⁰ as a bilinear form in the features (b, m) of two rows. It is free of logp.
//
// If m is free of parameters and there are too many dimensions to interpolate, the kernel is split:
// m joins the point, and the features are (b, 1). Then all but bᵀK b is the same for every θ.
type steinKernel struct {
	x          *symbolic.Var
	covariates covariates
	split      bool
	scalar     bool            // whether K is a number times I
	carrier    symbolic.Tensor // the features after b: m, or 1 if the kernel is split

	point    []pairs.Sides
	features []pairs.Sides
	value    symbolic.Expr
	points   *codegen.Map
	space    *pairs.Space // nil in more than two dimensions
	radial   *radial      // nil unless the kernel is split and has that shortcut

	full  *pairs.Form // G
	fixed *pairs.Form // G, for b = 0
	plain *pairs.Form // K, for features that are b alone
}

func newSteinKernel(p *objective.Problem, kernel lang.Kernel, op stein.Operator) (k *steinKernel, err error) {
	k = &steinKernel{x: op.X, covariates: newCovariates(p), scalar: kernel.Value.Rank() == 0, carrier: op.Diffusion}
	d := op.X.Size()
	embedded, jacobian := embedding(p.Model)
	u := pairs.Sides{Left: kernel.U, Right: kernel.V}
	point := &point{sides: []pairs.Sides{u}, values: []symbolic.Tensor{embedded}}
	similarity := k.covariates.similarity(point)
	seen := len(point.sides)

	// The form differentiates along the columns of M = (∂u/∂x) m.
	axes := d + k.covariates.axes
	k.split = axes > pairs.MaxAxes && !op.Diffusion.Body.Parametric
	if k.split {
		k.carrier = symbolic.Scalar(symbolic.Num(1))
	}
	b, carrier := pairs.NewSides("drift", []int{d}), pairs.NewSides("diffusion", k.carrier.Shape())
	left, right := point.carry(jacobian)
	if k.split {
		left, right = point.carry(symbolic.MatMul(jacobian, op.Matrix()))
	}

	k.point, k.features = point.sides, []pairs.Sides{b, carrier}
	if k.points, err = codegen.CompileMap(point.values...); err != nil {
		return nil, err
	}
	ties := ties{u: u, points: sync.OnceValue(func() [][]float64 { return k.place(p.Sample.Subsample(tieRows, 0).Rows) })}
	k.value = symbolic.Mul(similarity, steinFormula(kernel, ties,
		side{b.Left, symbolic.MatMul(left, carrier.Left.Tensor().Matrix(d))},
		side{b.Right, symbolic.MatMul(right, carrier.Right.Tensor().Matrix(d))}))
	k.full = pairs.NewForm(k.value, k.point, k.features)
	k.fixed = k.full.Without(d)
	k.plain = plainForm(kernel, ties, similarity, k.point[:seen], b)
	if k.split && k.scalar && op.Diffusion.Rank() < 2 && p.Model.Data.Space.Embed == nil {
		k.radial = newRadial(kernel.Value.Body, similarity, k.point[:seen], op, ties)
	}
	if axes <= pairs.MaxAxes {
		k.space = pairs.NewSpace(axes, k.placeCoordinates)
	}
	return k, nil
}

// plainForm returns the form bᵀK b. That of a scalar kernel takes the entries of b one at a time.
func plainForm(kernel lang.Kernel, ties ties, similarity symbolic.Expr, point []pairs.Sides, b pairs.Sides) *pairs.Form {
	if kernel.Value.Rank() == 0 {
		value := ties.resolve(kernel.Value, func(K symbolic.Tensor) symbolic.Expr { return K.Body })
		return pairs.NewKernels(point, symbolic.Mul(similarity, value))
	}
	value := ties.resolve(kernel.Value, func(K symbolic.Tensor) symbolic.Expr {
		return symbolic.Dot(b.Left.Tensor(), symbolic.MatMul(K, b.Right.Tensor()))
	})
	return pairs.NewForm(symbolic.Mul(similarity, value), point, []pairs.Sides{b})
}

// A point lists what the pair loop reads of a row besides its features.
type point struct {
	sides  []pairs.Sides
	values []symbolic.Tensor
}

// add returns the variables that hold t.
func (p *point) add(t symbolic.Tensor) pairs.Sides {
	k := slices.IndexFunc(p.values, func(known symbolic.Tensor) bool {
		return slices.Equal(known.Shape(), t.Shape()) && known.Entry().Same(t.Entry())
	})
	if k < 0 {
		k = len(p.sides)
		p.sides, p.values = append(p.sides, pairs.NewSides(strconv.Itoa(k), t.Shape())), append(p.values, t)
	}
	return p.sides[k]
}

// carry returns a matrix of the row as each side sees it. Its sums, products and lists of
// vectors stay in the formula, so a diagonal plus an outer product costs O(d) a pair.
func (p *point) carry(matrix symbolic.Tensor) (left, right symbolic.Tensor) {
	side := func(pick func(pairs.Sides) *symbolic.Var) symbolic.Tensor {
		return matrix.Map(symbolic.NewRewriter(func(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
			switch {
			case !e.Varies:
				return e
			case slices.Contains([]symbolic.Op{symbolic.OpAdd, symbolic.OpMul, symbolic.OpStack}, e.Op) && (len(e.Shape) > 1 || e.Sparse()):
				return r.Descend(e)
			}
			return pick(p.add(symbolic.Tensor{Axes: e.At, Body: e})).At(e.At...)
		}).Rewrite)
	}
	return side(func(s pairs.Sides) *symbolic.Var { return s.Left }), side(func(s pairs.Sides) *symbolic.Var { return s.Right })
}

// place returns the points of the rows, by column.
func (k *steinKernel) place(rows codegen.Rows) [][]float64 {
	rows.Columns = maps.Clone(rows.Columns)
	rows.Columns[covariatesName] = k.covariates.standardise(rows)
	return k.runPoints(rows)
}

// coordinates returns the columns of which the points are smooth functions, unless the kernel is split.
func (k *steinKernel) coordinates(rows codegen.Rows) [][]float64 {
	return slices.Concat(rows.Columns[k.x.Name], k.covariates.standardise(rows))
}

func (k *steinKernel) placeCoordinates(columns [][]float64) [][]float64 {
	d := k.x.Size()
	return k.runPoints(codegen.Rows{N: len(columns[0]), Columns: map[string][][]float64{k.x.Name: columns[:d], covariatesName: columns[d:]}})
}

func (k *steinKernel) runPoints(rows codegen.Rows) [][]float64 {
	points := codegen.NewColumns(k.points.Width, rows.N)
	k.points.Bind(nil).RunRange(rows, 0, rows.N, points)
	return points
}
