package sparse

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"msd/internal/search"
	"msd/runtime/objective"
)

// A hessian is half that of any objective, known by its products: the change in the gradient over a short step.
type hessian struct {
	*matrix
	err error // the first that a product met
}

// newHessian takes the diagonal of the metric and the size of a row's term, which say what step is short.
func newHessian(ctx context.Context, obj objective.Objective, theta, diagonal []float64, scale float64) *hessian {
	const short = 1e-12 // vᵀDv, as a share of a row's term, at which a product has about six digits
	h := &hessian{matrix: &matrix{diagonal: diagonal, unit: positive(diagonal)}}
	here, moved := make([]float64, len(theta)), make([]float64, len(theta))
	_, h.err = obj.Evaluate(ctx, theta, here)
	h.product = func(out, v []float64) {
		length := math.Sqrt(short * cmp.Or(scale, 1) / cmp.Or(h.size(v), 1))
		_, err := obj.Evaluate(ctx, floats.AddScaledTo(moved, theta, length, v), out)
		h.err = cmp.Or(h.err, err)
		floats.Sub(out, here)
		floats.Scale(1/(2*length), out)
	}
	return h
}

// flatDirection looks for one among the free positions, by taking from a random vector all that the products can see of it.
func (h *hessian) flatDirection(ctx context.Context, free []bool) []float64 {
	const (
		tolerance, maxSteps = 1e-5, 60
		faint               = 1e-8 // a curvature, as a share of the diagonal's, that the products cannot tell from none
	)
	random, v, image := rand.New(rand.NewPCG(1, 2)), make([]float64, len(free)), make([]float64, len(free))
	for k := range free {
		if free[k] {
			v[k] = random.NormFloat64() / math.Sqrt(h.unit[k])
		}
	}
	h.mul(image, v)
	seen, _ := system{matrix: h.matrix, free: free}.conjugateGradients(ctx, image, tolerance, maxSteps)
	rest := floats.SubTo(seen, v, seen)
	h.mul(image, rest)
	if math.Abs(floats.Dot(rest, image)) < faint*h.size(rest) {
		return rest
	}
	return nil
}

// redundancy looks for a flat direction among the positions that no kink holds. What is
// flat on all rows is so on a few, so those are tried first.
func (n *newton) redundancy(ctx context.Context, theta []float64) (defect search.Defect, err error) {
	free := make([]bool, len(theta))
	for k := range free {
		free[k] = !n.Holds(k)
	}
	scale, err := n.few.Scale(ctx, theta)
	if err != nil {
		return defect, err
	}
	for _, obj := range []objective.Objective{n.few, n.smooth} {
		h := newHessian(ctx, obj, theta, n.secants.diagonal, scale)
		direction := h.flatDirection(ctx, free)
		if direction == nil || h.err != nil {
			return search.Defect{}, h.err
		}
		defect = h.defect(breakdown{search.Flat, direction})
	}
	return defect, nil
}
