package start

import (
	"math"
	"slices"

	"msd/lang"
	"msd/lang/stats"
	"msd/symbolic"
)

// setSizes gives each entry that is not settled a value of the size that its units call for.
func (g *guesser) setSizes(d *draft) error {
	references, err := g.references(d)
	if err != nil {
		return err
	}
	sizes := g.sizes(references)
	for k, p := range g.Model.Params {
		if !p.Type.Convex { // It has a size of its own, as a direction has.
			continue
		}
		value := g.valueOfSize(p, d.trial)
		for entry, j := range g.Layout.Entries(k) {
			if d.settled[j] {
				continue
			}
			x := value(entry, sizes[j])
			if p.Type.Low < x && x < p.Type.High {
				d.theta[j] = x
			}
		}
	}
	return nil
}

// valueOfSize returns the rule that turns an entry's size into its value.
func (g *guesser) valueOfSize(p lang.Param, trial int) func(entry int, size float64) float64 {
	signed := math.IsInf(p.Type.Low, -1) && math.IsInf(p.Type.High, 1)
	square := len(p.Shape) == 2 && p.Shape[0] == p.Shape[1]
	switch {
	case g.isPowerOfAbs(p) && admits(p.Type, g.smoothPower):
		return func(int, float64) float64 { return g.smoothPower }
	case signed && square: // near the identity
		return func(entry int, size float64) float64 {
			if entry%(p.Shape[0]+1) != 0 {
				return 0
			}
			return size
		}
	case signed && trial == 0 && !g.isDivisor(p):
		return func(int, float64) float64 { return 0 }
	}
	return func(_ int, size float64) float64 { return size }
}

// isPowerOfAbs reports whether p is an exponent of an absolute value, as beta is in abs(x - mu)^beta = exp(beta · log|x - mu|).
func (g *guesser) isPowerOfAbs(p lang.Param) bool {
	isAbs := func(e symbolic.Expr) bool { return e.Calls("abs") }
	isLogOfAbs := func(e symbolic.Expr) bool {
		return e.Calls("log") && (isAbs(e.Args[0]) || slices.ContainsFunc(e.Args[0].Operands(), isAbs))
	}
	return g.anyUseOf(p, func(n *symbolic.Node) bool {
		return n.Calls("exp") && slices.ContainsFunc(n.Args[0].Args, isLogOfAbs) && operand(n.Args[0].Node, p) >= 0
	})
}

// isDivisor reports whether logp divides by p, as by a scale that was declared real. It must not start at 0.
func (g *guesser) isDivisor(p lang.Param) bool {
	return g.anyUseOf(p, func(n *symbolic.Node) bool {
		k := operand(n, p)
		return n.Op == symbolic.OpMul && k >= 0 && n.Weights[k] < 0
	})
}

func (g *guesser) anyUseOf(p lang.Param, test func(*symbolic.Node) bool) bool {
	return slices.ContainsFunc(symbolic.Nodes(func(n *symbolic.Node) bool { return n.Uses(p.Var) }, g.Model.LogP), test)
}

// operand returns which operand of n is p itself, or -1.
func operand(n *symbolic.Node, p lang.Param) int {
	return slices.IndexFunc(n.Args, func(e symbolic.Expr) bool { return e.Var != nil && e.Var.Name == p.Name })
}

// sizes returns the size that its units suggest for each entry of θ.
func (g *guesser) sizes(references [][]float64) []float64 {
	sizes := make([]float64, g.Layout.Size())
	for k, p := range g.Model.Params {
		logs := g.units.logSizes(k, p.Shape, p.Symmetric, references)
		for entry, position := range g.Layout.Entries(k) {
			sizes[position] = math.Exp(logs[entry])
		}
	}
	return sizes
}

// references returns, for each reference of the units, the logarithm of the size of each of its columns.
// Odd trials take the residuals to be twice as wide as they are.
func (g *guesser) references(d *draft) (references [][]float64, err error) {
	logSizes := func(columns [][]float64, factor float64) (logs []float64) {
		for _, column := range columns {
			logs = append(logs, math.Log(factor*stats.TypicalSize(column, g.Sample.Weights(), 0)))
		}
		return logs
	}
	smallest, err := g.smallestResiduals(d.theta)
	for _, columns := range smallest {
		references = append(references, logSizes(columns, float64(1+d.trial%2)))
	}
	for _, v := range append([]lang.Variable{g.Model.Data}, g.Model.Given...) {
		columns := g.Sample.Columns[v.Name]
		logs := logSizes(columns, 1)
		for f, landmarks := range g.landmarks[v.Name] { // A covariate is measured from its first landmark.
			at := landmarks[0]
			if !f.logged && at.slope > 0 {
				logs[f.column] = math.Log(stats.TypicalSize(columns[f.column], g.Sample.Weights(), at.valueAt(d.theta)))
			}
		}
		references = append(references, logs)
	}
	return references, err
}

// smallestResiduals returns each row's smallest residual in each feature, or no rows for a feature that has none.
func (g *guesser) smallestResiduals(theta []float64) (smallest [residualReferences][][]float64, err error) {
	for k := range smallest {
		smallest[k] = make([][]float64, g.Model.Data.Size())
	}
	if g.measure == nil {
		return smallest, nil
	}
	columns, err := g.measure.Run(g.ctx, g.Layout.Values(theta), g.Sample.Rows)
	for _, r := range g.residuals {
		for at := range symbolic.Positions(r.Shape) {
			f := r.featureAt(at)
			least := smallest[f.reference()][f.column]
			if least == nil {
				least = slices.Repeat([]float64{math.Inf(1)}, g.Sample.N)
			}
			for row, x := range columns[0] {
				least[row] = min(least[row], math.Abs(x))
			}
			smallest[f.reference()][f.column], columns = least, columns[1:]
		}
	}
	return smallest, err
}
