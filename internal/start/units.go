package start

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/lang"
	"msd/symbolic"
)

// Dimensional analysis tells how large each parameter should be. The terms of a sum have the
// same units, and logp and the argument of a function have none. In logarithms these are
// linear equations, which express the parameters in the references: the sizes of the data,
// of each covariate and of the residuals. Least squares settles any conflict.

// A degree holds the power of each unknown and then of each reference.
type degree []float64

// units is the result of the analysis.
type units struct {
	// The unknowns are the parameters, and then the exponentials, such as exp(s), that may stand for a scale.
	exponentials []*symbolic.Node
	// powers has a row for each unknown, and a column for each reference:
	// the residuals, the residuals of logarithms, the data, and each covariate.
	powers *mat.Dense
}

// residualReferences counts the references that are residuals: of the data, and of their logarithms.
const residualReferences = 2

// The weights of equations that only settle what the others leave open, each far below the one before.
const (
	logarithmWeight   = 0.03 // x / sigma in (x / sigma)^beta had best have no units, though any will do
	exponentialWeight = 1e-3 // an exponential is the last to take any
	parameterWeight   = 1e-5
)

// analysis gathers the equations.
type analysis struct {
	unknowns, width int
	degrees         map[symbolic.ID]degree
	equations       []float64 // degrees that should be 0, one after another
}

func newUnits(model *lang.Model, logp symbolic.Expr, residuals []residual) units {
	nodes := symbolic.Nodes(func(*symbolic.Node) bool { return true }, logp)
	u := units{exponentials: slices.DeleteFunc(slices.Clone(nodes), func(n *symbolic.Node) bool {
		return !n.Calls("exp") || !n.Parametric || n.Uses(model.Data.Var)
	})}
	a := &analysis{unknowns: len(model.Params) + len(u.exponentials), degrees: map[symbolic.ID]degree{}}
	a.width = a.unknowns + residualReferences + 1 + len(model.Given)
	place := map[string]int{model.Data.Name: a.unknowns + residualReferences}
	for k, z := range model.Given {
		place[z.Name] = place[model.Data.Name] + 1 + k
	}
	for k, p := range model.Params {
		place[p.Name] = k
	}
	for _, n := range nodes {
		d := make(degree, a.width)
		r := slices.IndexFunc(residuals, func(r residual) bool { return r.ID == n.ID })
		e := slices.Index(u.exponentials, n)
		switch {
		case n.Op == symbolic.OpVar:
			d[place[n.Var.Name]] = 1
		case r >= 0:
			d[a.unknowns+feature{logged: residuals[r].logged}.reference()] = 1
			a.equate(d, 1, residuals[r].centre...)
		case e >= 0:
			a.equate(d, 1, n.Args...)
			d[len(model.Params)+e] = 1
		default:
			a.derive(d, n)
		}
		a.degrees[n.ID] = d
	}
	a.equate(make(degree, a.width), 1, logp)
	for k := range a.unknowns { // What is left open has no units.
		d := make(degree, a.width)
		d[k] = parameterWeight
		if k >= len(model.Params) {
			d[k] = exponentialWeight
		}
		a.equations = append(a.equations, d...)
	}
	system := mat.NewDense(len(a.equations)/a.width, a.width, a.equations)
	rows, _ := system.Dims()
	u.powers = new(mat.Dense)
	_ = u.powers.Solve(system.Slice(0, rows, 0, a.unknowns), system.Slice(0, rows, a.unknowns, a.width)) // The last rows give it full rank.
	u.powers.Scale(-1, u.powers)
	return u
}

// equate asks, with some weight, that the terms have the degree d.
func (a *analysis) equate(d degree, weight float64, terms ...symbolic.Expr) {
	for _, term := range terms {
		difference := floats.SubTo(make(degree, a.width), a.degrees[term.ID], d)
		if floats.Norm(difference[:a.unknowns], 1) > 0 {
			floats.Scale(weight, difference)
			a.equations = append(a.equations, difference...)
		}
	}
}

// derive sets d, which starts as 0, to the degree of n.
func (a *analysis) derive(d degree, n *symbolic.Node) {
	switch {
	case n.Op == symbolic.OpMul:
		for k, factor := range n.Args {
			floats.AddScaled(d, n.Weights[k], a.degrees[factor.ID])
		}
	case n.Op == symbolic.OpInverse:
		floats.Sub(d, a.degrees[n.Args[0].ID])
	case n.Op == symbolic.OpWhere:
		a.match(d, n.Args[1:])
	case n.Op == symbolic.OpAdd && n.Offset != 0:
		a.match(d, n.Args)
		a.equate(make(degree, a.width), 1, n.Args...)
	case n.Op == symbolic.OpAdd, n.Op == symbolic.OpSum, n.Op == symbolic.OpStack, n.Calls("abs", "max", "min"):
		a.match(d, n.Args)
	case n.Calls("log"):
		if n.Varies {
			a.equate(d, logarithmWeight, n.Args...)
		}
	case n.Op == symbolic.OpCall && n.Primitive.Derivative == nil: // a comparison
		a.match(make(degree, a.width), n.Args)
	case n.Op == symbolic.OpCall:
		a.equate(d, 1, n.Args...)
	}
}

// match gives terms one degree, which it takes from a term that holds data if there is one.
func (a *analysis) match(d degree, terms []symbolic.Expr) {
	terms = slices.DeleteFunc(slices.Clone(terms), func(e symbolic.Expr) bool { return len(e.Vars) == 0 })
	if len(terms) > 0 {
		copy(d, a.degrees[terms[max(0, slices.IndexFunc(terms, func(e symbolic.Expr) bool { return e.Varies }))].ID])
		a.equate(d, 1, terms...)
	}
}

// logSizes returns the logarithm of the size of each entry of an unknown, given those of the
// references' columns. An axis as long as a reference has columns is taken to run over those columns.
func (u units) logSizes(unknown int, shape []int, symmetric bool, references [][]float64) []float64 {
	sizes := make([]float64, 0, symbolic.Elements(shape))
	for at := range symbolic.Positions(shape) {
		size := 0.0
		for k, columns := range references {
			own := floats.Sum(columns) / float64(len(columns))
			for axis, length := range shape {
				if length == len(columns) {
					own = columns[at[axis]]
				}
			}
			if symmetric && shape[0] == len(columns) {
				own = (columns[at[0]] + columns[at[1]]) / 2
			}
			size += u.powers.At(unknown, k) * own
		}
		sizes = append(sizes, size)
	}
	return sizes
}
