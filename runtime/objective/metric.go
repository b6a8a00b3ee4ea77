package objective

import (
	"context"
	"maps"
	"math"
	"strconv"

	"gonum.org/v1/gonum/mat"

	"msd/symbolic"
)

// compileMetric chooses how to find the mean of JᵀJ, for the Jacobian J of a residual. A metric
// is taken on few rows, so choosing a plan and compiling it can cost more than running a plain one.
func compileMetric(layout *Layout, weight symbolic.Expr, residual []symbolic.Tensor) (matrixMean, error) {
	const (
		cheap   = 2000 // instructions, too few for the sparsity of J to matter
		dearer  = 1.25 // what a plan may cost in each row, relative to another that takes far longer to compile
		perNode = 100  // instructions in each row that take as long as differentiating one node for one block
	)
	dense := byJacobian(layout, weight, residual)
	if dense.cost < cheap {
		return dense.compile()
	}
	if layout.Size() >= leastFactored {
		looped := byEntries(layout, weight, residual)
		if looped.cost < dearer*dense.cost {
			dense = looped
		}
	}
	total := func(e symbolic.Expr) symbolic.Tensor { return symbolic.Scalar(symbolic.Total(symbolic.Mul(weight, e))) }
	g := gaussNewton(layout, residual, total)
	g.count = total(symbolic.Num(1))
	nodes := symbolic.Nodes(func(n *symbolic.Node) bool { return n.Parametric }, dot(residual, residual))
	blocks := triangle(len(layout.Vars))
	if layout.Size() >= leastFactored && dense.cost < float64(perNode*blocks*len(nodes)) {
		return cheapest(dense, g.byColumns())
	}
	return cheapest(dense, g.byColumns(), g.byBlocks(), byFactors(layout, weight, func() bilinear { return gaussNewton(layout, residual, symbolic.Scalar) }))
}

// byEntries is byJacobian with a pass for each row of J. Its one program, the gradient of residual · u, serves for them all.
func byEntries(layout *Layout, weight symbolic.Expr, residual []symbolic.Tensor) plan {
	vars, picks := make([]*symbolic.Var, len(residual)), make([]symbolic.Tensor, len(residual))
	for k, part := range residual {
		vars[k] = &symbolic.Var{Name: "residual entry " + strconv.Itoa(k), Shape: part.Shape()}
		picks[k] = vars[k].Tensor()
	}
	entries, p := NewLayout(vars...), float64(layout.Size())
	gradient := symbolic.Gradient(dot(residual, picks), layout.Vars...)
	cost := float64(entries.Size()) * (rowCost(math.MaxInt, gradient...) + p + p*p/2/productsPerInstruction)
	return plan{cost, func() (matrixMean, error) {
		features, err := compileFeatures(weight, layout.Packed(gradient))
		if err != nil {
			return nil, err
		}
		gram := byGram(features, layout.Size())
		return func(ctx context.Context, values symbolic.Values, sample Sample) (*mat.SymDense, error) {
			sum := mat.NewSymDense(layout.Size(), nil)
			for entry := range entries.Size() {
				at := entries.Unit(entry)
				maps.Copy(at, values)
				term, err := gram(ctx, at, sample)
				if err != nil {
					return nil, err
				}
				sum.AddSym(sum, term)
			}
			return sum, nil
		}, nil
	}}
}
