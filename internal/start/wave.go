package start

import (
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"msd/codegen"
	"msd/symbolic"
)

// A wave is the sine or cosine of a formula in parameters and covariates, such as sin(w * z + phase). The objective has a
// minimum at about every whole number of cycles over the covariate's range, so no descent finds the frequency. A periodogram does.

// waves returns those of a logp with one coordinate. A sine and a cosine of one argument count once.
func waves(logp symbolic.Expr, x *symbolic.Var) (found []*symbolic.Node) {
	for _, n := range symbolic.Nodes(func(n *symbolic.Node) bool { return n.Parametric && n.Varies }, logp) {
		sameArgument := func(other *symbolic.Node) bool { return other.Args[0].Same(n.Args[0]) }
		if n.Calls("sin", "cos") && len(x.Shape)+len(n.Shape) == 0 && !n.Uses(x) && !slices.ContainsFunc(found, sameArgument) {
			found = append(found, n)
		}
	}
	return found
}

// tuneWaves returns a draft in which each wave in turn matches the strongest sinusoid that the others have left in the data.
func (g *guesser) tuneWaves(waves []*symbolic.Node) (*draft, error) {
	d := &draft{theta: g.Start(), settled: slices.Clone(g.given)}
	left := slices.Clone(g.Sample.Columns[g.Model.Data.Name][0])
	for _, wave := range waves {
		argument := wave.Args[0]
		g.moveOffZero(d, argument)
		program, err := codegen.CompileMap(symbolic.Scalar(argument))
		if err != nil {
			return nil, err
		}
		columns, err := program.Run(g.ctx, g.Layout.Values(d.theta), g.Sample.Rows)
		if err != nil {
			return nil, err
		}
		multiple, phase := removeStrongest(columns[0], left)
		if wave.Calls("sin") {
			phase += math.Pi / 2
		}
		if err := g.match(d, argument, multiple, phase); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// moveOffZero moves the parameters of a wave's argument off 0, where it might be the same in every row.
func (g *guesser) moveOffZero(d *draft, argument symbolic.Expr) {
	for j, value := range d.theta {
		p := g.param(j)
		if value == 0 && !d.settled[j] && argument.Uses(p.Var) && admits(p.Type, 1) {
			d.theta[j] = 1
		}
	}
}

// match fits an argument to a multiple of its present values plus a phase. It fits its slopes along the covariates first,
// and then keeps them, since an argument that has no phase of its own would bend them to make one.
func (g *guesser) match(d *draft, argument symbolic.Expr, multiple, phase float64) error {
	present := map[string]symbolic.Tensor{}
	for name, values := range g.Layout.Values(d.theta) {
		k := slices.IndexFunc(g.Layout.Vars, func(v *symbolic.Var) bool { return v.Name == name })
		present[name] = symbolic.Constant(g.Layout.Vars[k].Shape, values)
	}
	miss := symbolic.Sub(argument, symbolic.Add(symbolic.Mul(symbolic.Num(multiple), symbolic.Substitution(present)(argument)), symbolic.Num(phase)))
	var misses []symbolic.Tensor
	for _, z := range g.Model.Given {
		if argument.Uses(z.Var) {
			misses = append(misses, symbolic.Gradient(miss, z.Var)[0])
		}
	}
	for _, r := range append(misses, symbolic.Scalar(miss)) {
		if err := g.fit(d, g.leastSquares(r), slices.Clone(d.settled)); err != nil {
			return err
		}
	}
	return nil
}

// removeStrongest takes from y its trend in t, and then its strongest sinusoid, which is a cosine of multiple · t + phase.
func removeStrongest(t, y []float64) (multiple, phase float64) {
	const (
		stepsInCycle = 4    // since a peak is about one cycle wide
		maxCycles    = 2000 // over the range, which take some milliseconds
	)
	distinct := slices.Compact(slices.Sorted(slices.Values(t)))
	step := 2 * math.Pi / stepsInCycle / (floats.Max(t) - floats.Min(t))
	intercept, slope := stat.LinearRegression(t, y, nil, false)
	terms, turns := make([]complex128, len(t)), make([]complex128, len(t))
	for row := range t {
		y[row] -= intercept + slope*t[row]
		terms[row], turns[row] = complex(y[row], 0), cmplx.Rect(1, -step*t[row])
	}
	multiple = 1
	var peak complex128
	for k := range stepsInCycle * min(len(distinct)/2, maxCycles) {
		var sum complex128
		for row, turn := range turns {
			terms[row] *= turn
			sum += terms[row]
		}
		if cmplx.Abs(sum) > cmplx.Abs(peak) {
			multiple, peak = step*float64(k+1), sum
		}
	}
	amplitude, phase := cmplx.Polar(peak * complex(2/float64(len(t)), 0))
	for row := range t {
		y[row] -= amplitude * math.Cos(multiple*t[row]+phase)
	}
	return multiple, phase
}
