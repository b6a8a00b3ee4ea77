package dksd

import (
	"math"
	"slices"

	"msd/internal/pairs"
	"msd/symbolic"
)

// ties gives a smooth kernel that is written in |u - v| its true derivatives where u = v.
// There the chain rule passes through a kink that the whole formula does not have.
type ties struct {
	u      pairs.Sides
	points func() [][]float64 // of a few rows; u is their first columns
}

const (
	tieRows  = 32 // enough to measure a typical distance
	maxRoots = 4  // each doubles the formula
	// Within this fraction of a typical distance, rounding costs the written derivatives more than the expansion errs.
	// A square that vanishes only as large terms cancel has coarser rounding.
	tieRadius, coarseTieRadius = 1e-9, 1e-4
)

// resolve returns derive(K), which is linear in K and may take two derivatives of it.
func (t ties) resolve(K symbolic.Tensor, derive func(K symbolic.Tensor) symbolic.Expr) symbolic.Expr {
	squares := t.squares(K)
	if sum := K.Body; len(squares) > 1 && sum.Op == symbolic.OpAdd { // Term by term, the formula does not double.
		terms := []symbolic.Expr{derive(symbolic.Tensor{Axes: K.Axes, Body: symbolic.Num(sum.Offset)})}
		for k, term := range sum.Operands() {
			terms = append(terms, symbolic.Scale(sum.Weights[k], t.resolve(symbolic.Tensor{Axes: K.Axes, Body: term}, derive)))
		}
		return symbolic.Add(terms...)
	}
	return t.expand(K, squares[:min(len(squares), maxRoots)], derive)
}

// expand switches, where q = r² is next to 0, from F(r) to F(0) + F″(0) q / 2. A smooth kernel has no term in r.
func (t ties) expand(K symbolic.Tensor, squares []symbolic.Expr, derive func(symbolic.Tensor) symbolic.Expr) symbolic.Expr {
	if len(squares) == 0 {
		return t.oneSided(derive(K))
	}
	q, r := squares[0], &symbolic.Var{Name: "distance at a tie", Role: symbolic.Row, NonNegative: true}
	F := K.Map(symbolic.NewRewriter(func(rw *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
		if e.Same(q) {
			return symbolic.Pow(r.At(), 2)
		}
		return rw.Descend(e)
	}).Rewrite)
	atZero := symbolic.Substitution(map[string]symbolic.Tensor{r.Name: symbolic.Scalar(symbolic.Num(0))})
	near := F.Map(func(e symbolic.Expr) symbolic.Expr {
		curvature := symbolic.Partial(r)(symbolic.Partial(r)(e))
		return symbolic.Add(atZero(e), symbolic.Scale(0.5, symbolic.Mul(atZero(curvature), q)))
	})
	radius := coarseTieRadius
	if t.vanishes(q) {
		radius = tieRadius
	}
	tied := symbolic.LessEq(q, symbolic.Num(radius*radius*t.typical(q)))
	return symbolic.Where(tied, t.expand(near, squares[1:], derive), t.expand(K, squares[1:], derive))
}

// squares returns the scalars that vanish at a tie and of which K takes a root.
func (t ties) squares(K symbolic.Tensor) (squares []symbolic.Expr) {
	for _, n := range symbolic.Nodes(func(n *symbolic.Node) bool { return n.Varies }, K.Body) {
		for k, arg := range n.Args {
			isRoot := n.Op == symbolic.OpMul && n.Weights[k] != math.Trunc(n.Weights[k])
			if isRoot && len(arg.At) == 0 && !slices.ContainsFunc(squares, arg.Same) && (t.vanishes(arg) || t.vanishesOnRows(arg)) {
				squares = append(squares, arg)
			}
		}
	}
	return squares
}

func (t ties) vanishes(e symbolic.Expr) bool {
	return symbolic.Substitution(map[string]symbolic.Tensor{t.u.Right.Name: t.u.Left.Tensor()})(e).Is(0)
}

// vanishesOnRows finds what the simplifier cannot, such as that 2 - 2 u·u is 0 on a sphere.
func (t ties) vanishesOnRows(q symbolic.Expr) bool {
	const rounding = 1e-10 // of a typical value
	bound := rounding * t.typical(q)
	return bound > 0 && !slices.ContainsFunc(t.values(q, 0), func(own float64) bool { return !(math.Abs(own) <= bound) })
}

// values returns q between each row and the one that is lag rows later.
func (t ties) values(q symbolic.Expr, lag int) (values []float64) {
	columns, evaluator := t.points()[:t.u.Left.Size()], symbolic.NewEvaluator(symbolic.Scalar(q))
	row := func(i int) (u []float64) {
		for _, column := range columns {
			u = append(u, column[i])
		}
		return u
	}
	for i := lag; i < len(columns[0]); i++ {
		values = append(values, evaluator.Run(symbolic.Values{t.u.Left.Name: row(i - lag), t.u.Right.Name: row(i)})[0][0])
	}
	return values
}

// typical returns the median of the positive values of q between neighbouring rows, or 0.
func (t ties) typical(q symbolic.Expr) float64 {
	positive := slices.DeleteFunc(t.values(q, 1), func(value float64) bool { return !(value > 0) })
	slices.Sort(positive)
	if len(positive) == 0 {
		return 0
	}
	return positive[len(positive)/2]
}

// oneSided gives sign(a), where a = 0 at a tie, the value that it takes as u moves off v in one fixed direction.
// The derivatives of a smooth kernel are continuous, so their limits from that side are their values.
func (t ties) oneSided(e symbolic.Expr) symbolic.Expr {
	sign := symbolic.Sign(t.u.Left.Tensor().Body).Primitive
	direction := make([]float64, t.u.Left.Size())
	for k := range direction {
		direction[k] = math.Log(float64(k) + math.Pi)
	}
	slope := symbolic.Tangent(map[string]symbolic.Tensor{t.u.Left.Name: symbolic.Constant(t.u.Left.Shape, direction)})
	return symbolic.NewRewriter(func(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
		if e.Op == symbolic.OpCall && e.Primitive == sign && t.vanishes(e.Args[0]) {
			return symbolic.Where(e.Args[0], e, symbolic.Sign(slope(e.Args[0])))
		}
		return r.Descend(e)
	}).Rewrite(e)
}
