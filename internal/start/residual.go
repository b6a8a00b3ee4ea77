package start

import (
	"math"
	"slices"

	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A residual is a part of logp such as x - mu or log(x) - dot(beta, z): the
// data, less a centre that depends on parameters and covariates alone.
type residual struct {
	*symbolic.Node
	logged bool            // whether the data enter by their logarithm
	data   symbolic.Expr   // the term that holds them
	weight float64         // its coefficient
	centre []symbolic.Expr // the terms that hold parameters
}

// inertLog stands for a logarithm that the simplifier must leave alone. It is never evaluated.
var inertLog = &symbolic.Primitive{Name: "log", Arity: 1, Eval: symbolic.Unary(math.Log)}

// asWritten returns logp without the shifts that keep its exponentials from overflowing, which hide its form.
func asWritten(model *lang.Model) symbolic.Expr {
	return symbolic.NewRewriter(func(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
		switch {
		case !e.Parametric:
			return e
		case e.IsShift():
			return symbolic.Num(0)
		case e.Calls("log") && e.Uses(model.Data.Var):
			return inertLog.Of(r.Rewrite(e.Args[0]))
		}
		return r.Descend(e)
	}).Rewrite(model.LogP)
}

// residuals finds those of the data x in logp.
func residuals(logp symbolic.Expr, x *symbolic.Var) (found []residual) {
	for _, n := range symbolic.Nodes(func(n *symbolic.Node) bool { return n.Parametric && n.Uses(x) }, logp) {
		if n.Op != symbolic.OpAdd || n.NonNegative || n == logp.Node {
			continue
		}
		r, uses := residual{Node: n}, 0
		for k, term := range n.Args {
			switch {
			case term.Uses(x):
				r.data, r.weight, r.logged = term, n.Weights[k], term.Calls("log")
				uses++
			case term.Parametric:
				r.centre = append(r.centre, term)
			}
		}
		if uses == 1 && (r.data.Op == symbolic.OpVar || r.logged && r.data.Args[0].Op == symbolic.OpVar) {
			found = append(found, r)
		}
	}
	return found
}

// variableAt follows an operand, at its parent's positions, down to an entry of a
// variable. It looks through lists and through calls of log, if told to. It returns nil for any other formula.
func variableAt(e symbolic.Expr, positions []int, throughLog bool) (v *symbolic.Var, entry int) {
	own := make([]int, len(e.At))
	for axis, index := range e.At {
		own[axis] = index.Value(positions)
		entry = entry*e.Shape[axis] + own[axis]
	}
	switch {
	case e.Op == symbolic.OpVar:
		return e.Var, entry
	case e.Op == symbolic.OpStack:
		return variableAt(e.Args[own[0]], own, throughLog)
	case throughLog && e.Calls("log"):
		return variableAt(e.Args[0], own, false)
	}
	return nil, 0
}

// A feature is a column of the data, or its logarithm.
type feature struct {
	logged bool
	column int
}

// reference numbers the reference of the units that measures the feature's residuals.
func (f feature) reference() int {
	if f.logged {
		return 1
	}
	return 0
}

// featureAt returns the feature in one entry of r.
func (r residual) featureAt(positions []int) feature {
	_, column := variableAt(r.data, positions, true)
	return feature{r.logged, column}
}

// A location is an entry of θ that is by itself the centre of a residual: slope · θ + offset is in the feature's units.
type location struct {
	position      int
	slope, offset float64
}

// valueAt returns where the location lies among the values of its feature.
func (l location) valueAt(theta []float64) float64 { return l.offset + l.slope*theta[l.position] }

// parameterFor is the inverse of valueAt.
func (l location) parameterFor(value float64) float64 { return (value - l.offset) / l.slope }

// locations returns those of each feature, in the order of θ, and the residuals whose centres are not so plain.
func locations(layout *objective.Layout, all []residual) (plain map[feature][]location, others []residual) {
	plain = map[feature][]location{}
	for _, r := range all {
		isPlain := len(r.Args) == 2
		for positions := range symbolic.Positions(r.Shape) {
			v, entry := variableAt(r.centre[0], positions, false)
			isPlain = isPlain && v != nil && v.Role == symbolic.Parameter
			if !isPlain {
				break
			}
			k := slices.IndexFunc(layout.Vars, func(w *symbolic.Var) bool { return w.Name == v.Name })
			at := location{layout.Position(k, entry), -(r.Weights[0] + r.Weights[1] - r.weight) / r.weight, -r.Offset / r.weight}
			f := r.featureAt(positions)
			i, seen := slices.BinarySearchFunc(plain[f], at, func(a, b location) int { return a.position - b.position })
			if !seen {
				plain[f] = slices.Insert(plain[f], i, at)
			}
		}
		if !isPlain {
			others = append(others, r)
		}
	}
	return plain, others
}

// values returns the feature in each row, given the data's columns.
func (f feature) values(columns [][]float64) []float64 {
	if !f.logged {
		return columns[f.column]
	}
	logs := make([]float64, len(columns[f.column]))
	for row, x := range columns[f.column] {
		logs[row] = math.Log(max(x, math.SmallestNonzeroFloat64))
	}
	return logs
}
