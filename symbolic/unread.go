package symbolic

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Unread returns, by name, which entries of the variables no formula depends on. It may omit a variable that is read whole.
//
// They are those whose derivative is 0, but for rounding, at a random point, in a stand-in for the formulas that
// keeps their indices and constants, takes both branches of each switch, and has no function that levels off.
func Unread(formulas []Tensor, vars []*Var) map[string][]bool {
	vars = slices.DeleteFunc(slices.Clone(vars), func(v *Var) bool {
		return slices.ContainsFunc(formulas, func(t Tensor) bool { return readsWhole(t.Body, v) })
	})
	if len(vars) == 0 {
		return nil
	}
	random := rand.New(rand.NewPCG(1, 2))
	nearOne := func() float64 { return 0.9 + 0.2*random.Float64() } // so that long products neither vanish nor overflow
	standIn, total := standIns(nearOne), zero
	for _, t := range formulas {
		weights := &Var{Name: "entry weights", Shape: t.Shape()}
		if t.Rank() > 0 {
			t = Zip(Mul, t, weights.Tensor())
		}
		total = Add(total, Scale(nearOne(), t.Map(standIn).Sum()))
	}
	values := Values{}
	for _, v := range total.Vars {
		entries := make([]float64, v.Size())
		for k := range entries {
			entries[k] = nearOne()
		}
		values[v.Name] = entries
	}
	unread := map[string][]bool{}
	for k, slopes := range withoutRounding(NewEvaluator(Gradient(total, vars...)...), values, random) {
		v, marks := vars[k], make([]bool, len(slopes))
		for entry, slope := range slopes {
			marks[entry] = slope == 0 && (!v.Symmetric || slopes[entry%v.Shape[0]*v.Shape[0]+entry/v.Shape[0]] == 0)
		}
		unread[v.Name] = marks
	}
	return unread
}

// withoutRounding returns the evaluator's results, with 0 for those that are only what rounding leaves of terms that cancel,
// as on the diagonal of A - diag(diag(A)). Unlike a small true value, that changes wholly when the values are nudged.
func withoutRounding(evaluator *Evaluator, values Values, random *rand.Rand) (results [][]float64) {
	const (
		small  = 1e-9  // beside the largest entry
		nudge  = 1e-14 // some dozens of roundings
		steady = 0.01
		trials = 16 // since rounding repeats itself up to a third of the time
	)
	type place struct{ result, entry int }
	var doubtful []place
	for k, result := range evaluator.Run(values) {
		results = append(results, slices.Clone(result))
		largest := floats.Norm(result, math.Inf(1))
		for entry, x := range result {
			if x != 0 && math.Abs(x) < small*largest {
				doubtful = append(doubtful, place{k, entry})
			}
		}
	}
	for trial := 0; trial < trials && len(doubtful) > 0; trial++ {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			for k := range values[name] {
				values[name][k] *= 1 + nudge*random.Float64()
			}
		}
		nudged := evaluator.Run(values)
		doubtful = slices.DeleteFunc(doubtful, func(p place) bool {
			if math.Abs(nudged[p.result][p.entry]/results[p.result][p.entry]-1) > steady {
				results[p.result][p.entry] = 0
			}
			return results[p.result][p.entry] == 0
		})
	}
	return results
}

// readsWhole reports whether e uses v, and nothing on the way singles out some of its entries.
func readsWhole(e Expr, v *Var) bool {
	singlesOut := func(arg Expr) bool {
		constant := len(arg.Vars) == 0 && len(arg.At) > 0
		return constant || arg.Sparse() || arg.Op == OpStack || arg.Uses(v) && (!slices.Equal(sizes(arg.Indices()), arg.Shape) || slices.ContainsFunc(arg.At, Index.Gathers))
	}
	return e.Uses(v) && !singlesOut(e) && !slices.ContainsFunc(Nodes(func(n *Node) bool { return n.Uses(v) }, e), func(n *Node) bool {
		return slices.ContainsFunc(n.Args, singlesOut)
	})
}

// standIns returns the map that puts a random affine function in place of each call and switch. It is 0 where a function of 0 is.
func standIns(random func() float64) func(Expr) Expr {
	return NewRewriter(func(r *Rewriter, e Expr) Expr {
		switch {
		case len(e.Vars) == 0:
			return e
		case e.IsShift():
			return zero
		}
		args, coefs := make([]Expr, len(e.Args)), make([]float64, len(e.Args))
		for k, arg := range e.Args {
			args[k], coefs[k] = r.Rewrite(arg), random()
			if e.Op == OpMul && !whole(e.Weights[k]) {
				args[k] = Abs(args[k])
			}
		}
		switch {
		case e.Op == OpCall && len(args) == 1 && e.Primitive.Of(zero).Is(0):
			return Linear(0, coefs, args)
		case e.Op == OpCall, e.Op == OpWhere && len(e.Args[0].Vars) > 0:
			return Linear(random(), coefs, args)
		}
		return e.With(args, e.Binders())
	}).Rewrite
}
