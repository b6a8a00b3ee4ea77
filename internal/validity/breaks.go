package validity

import (
	"math"
	"slices"

	"msd/lang"
	"msd/symbolic"
)

// A breakFunc is a formula at whose zeros another may fail to be smooth.
type breakFunc struct {
	symbolic.Tensor
	// isSwitch marks that of abs or a comparison. It is there to be crossed,
	// whereas that of a logarithm or a power may well be meant never to vanish.
	isSwitch bool

	formula   *formula
	gradients map[int]*formula // for descent, by entry
}

// breaksOf returns the breaks in x of the formulas that may vanish, the outermost first.
func (r *ranges) breaksOf(x *symbolic.Var, roots ...symbolic.Expr) []*breakFunc {
	return r.breaksWhere(func(n *symbolic.Node) bool { return n.Uses(x) }, roots...)
}

// breaksWhere returns the breaks among the nodes that vary.
func (r *ranges) breaksWhere(varies func(*symbolic.Node) bool, roots ...symbolic.Expr) []*breakFunc {
	var breaks []*breakFunc
	seen := map[symbolic.ID]*breakFunc{}
	add := func(e symbolic.Expr, isSwitch bool) {
		for _, factor := range r.vanishing(varies, e, isSwitch) {
			t := symbolic.Tensor{Axes: factor.Indices(), Body: factor}
			key := t.Entry().Key()
			if seen[key] == nil {
				seen[key] = &breakFunc{Tensor: t}
				breaks = append(breaks, seen[key])
			}
			seen[key].isSwitch = seen[key].isSwitch || isSwitch
		}
	}
	for _, n := range slices.Backward(symbolic.Nodes(func(n *symbolic.Node) bool { return varies(n) && !n.IsShift() }, roots...)) {
		if n.Op == symbolic.OpCall && n.Primitive.Break != nil {
			add(n.Primitive.Break(n.Args), isStep(n) || isKink(n))
		}
		for k, power := range n.Weights {
			if n.Op == symbolic.OpMul && (power < 0 || power != math.Trunc(power)) {
				add(n.Args[k], false)
			}
		}
	}
	return breaks
}

// isStep reports whether n calls a function that is constant between its jumps.
func isStep(n *symbolic.Node) bool { return n.Op == symbolic.OpCall && n.Primitive.Derivative == nil }

// isKink reports whether n calls a function of one argument whose derivative is a step, as that of abs is.
func isKink(n *symbolic.Node) bool {
	if n.Op != symbolic.OpCall || len(n.Args) != 1 || isStep(n) {
		return false
	}
	generic := &symbolic.Var{Name: "argument"}
	return isStep(n.Primitive.Derivative([]symbolic.Expr{generic.At()}, 0).Node)
}

// factorises reports whether e is 0 only where one of its operands is.
func factorises(e symbolic.Expr) bool {
	multiple := e.Op == symbolic.OpAdd && len(e.Args) == 1 && e.Offset == 0
	return e.Op == symbolic.OpMul || multiple || isKink(e.Node) && symbolic.Abs(e.Operands()[0]).Same(e)
}

// vanishing returns the factors of e that vary and may reach 0. A negative e is kept too,
// unless only its sign is asked for, since its logarithm or root exists nowhere.
func (r *ranges) vanishing(varies func(*symbolic.Node) bool, e symbolic.Expr, isSwitch bool) []symbolic.Expr {
	span := r.of(e.Node)
	if !varies(e.Node) || span.positive() || isSwitch && span.scale(-1).positive() {
		return nil
	}
	if !factorises(e) {
		return []symbolic.Expr{e}
	}
	var factors []symbolic.Expr
	for _, factor := range e.Operands() {
		factors = append(factors, r.vanishing(varies, factor, true)...)
	}
	if len(factors) == 0 && !isSwitch && span.low.at < 0 {
		return []symbolic.Expr{e}
	}
	return factors
}

// An end bounds a set of numbers. An open one is never reached.
type end struct {
	at   float64
	open bool
}

// An interval holds all the values of a formula.
type interval struct{ low, high end }

var (
	anything  = between(math.Inf(-1), math.Inf(1), true)
	positives = between(0, math.Inf(1), true)
)

func between(low, high float64, open bool) interval { return interval{end{low, open}, end{high, open}} }

func (a interval) positive() bool { return a.low.at > 0 || a.low.at == 0 && a.low.open }

func (a interval) scale(c float64) interval {
	a.low.at, a.high.at = c*a.low.at, c*a.high.at
	if c < 0 {
		a.low, a.high = a.high, a.low
	}
	return a
}

func (a interval) plus(b interval) interval {
	return interval{end{a.low.at + b.low.at, a.low.open || b.low.open}, end{a.high.at + b.high.at, a.high.open || b.high.open}}
}

// ranges bounds formulas, given bounds for their variables.
type ranges struct {
	variables map[string]interval
	done      map[symbolic.ID]interval
}

// newRanges covers the inside of the model's domain, or else its boundary too.
func newRanges(model *lang.Model, inside bool) *ranges {
	r := &ranges{map[string]interval{}, map[symbolic.ID]interval{}}
	r.variables[model.Data.Name] = between(model.Data.Space.Low, model.Data.Space.High, inside)
	for _, v := range model.Given {
		r.variables[v.Name] = between(v.Space.Low, v.Space.High, false)
	}
	for _, p := range model.Params {
		r.variables[p.Name] = between(p.Type.Low, p.Type.High, true)
	}
	return r
}

func (r *ranges) of(n *symbolic.Node) interval {
	span, ok := r.done[n.ID]
	if !ok {
		span = r.derive(n)
		if n.NonNegative && !(span.low.at >= 0) {
			span.low = end{}
		}
		r.done[n.ID] = span
	}
	return span
}

func (r *ranges) derive(n *symbolic.Node) interval {
	switch n.Op {
	case symbolic.OpConst:
		return between(slices.Min(n.Data), slices.Max(n.Data), false)
	case symbolic.OpVar:
		if span, ok := r.variables[n.Var.Name]; ok {
			return span
		}
	case symbolic.OpAdd:
		span := between(n.Offset, n.Offset, false)
		for k, arg := range n.Args {
			span = span.plus(r.of(arg.Node).scale(n.Weights[k]))
		}
		return span
	case symbolic.OpSum:
		return r.of(n.Args[0].Node).scale(float64(n.Bound[0]))
	case symbolic.OpMul, symbolic.OpStack:
		return r.signOfAll(n.Args)
	case symbolic.OpWhere:
		return r.signOfAll(n.Args[1:])
	case symbolic.OpCall:
		if n.Primitive.Log != nil { // only a positive function has one
			return positives
		}
	default:
	}
	return anything
}

func (r *ranges) signOfAll(args []symbolic.Expr) interval {
	if slices.ContainsFunc(args, func(arg symbolic.Expr) bool { return !r.of(arg.Node).positive() }) {
		return anything
	}
	return positives
}
