package train

import (
	"math"
	"slices"

	"msd/lang"
	"msd/symbolic"
)

// A layer is a sum in logp with terms such as W @ h, in which W is a real parameter and h varies from row to row.
// Each entry of the sum is a unit.
type layer struct {
	sum      symbolic.Tensor
	products []product
	bias     *view         // a real parameter that is added, if there is one
	target   symbolic.Expr // the terms that hold data and no parameter, such as x in x - W @ h, or else 0
	hidden   bool          // whether it reaches the input of another layer
	argument bool          // whether it is the argument of a function, and so has no units
}

// A product is a term of a layer: the sum, over its bound indices, of weight · input.
type product struct {
	weight view
	input  symbolic.Expr
	bound  []symbolic.Index
}

// A view is a formula that only picks entries of a parameter, times a coefficient.
type view struct {
	symbolic.Expr
	param       int
	coefficient float64
}

// findLayers returns the layers of logp, each after those that it reads.
func findLayers(model *lang.Model) (layers []*layer) {
	nodes := symbolic.Nodes(func(n *symbolic.Node) bool { return n.Varies && n.Parametric }, model.LogP)
	terms, arguments := map[symbolic.ID]bool{}, map[symbolic.ID]bool{}
	for _, n := range slices.Backward(nodes) {
		for _, arg := range n.Args {
			nested := n.Op == symbolic.OpAdd && arg.Op == symbolic.OpAdd // as in exp(2 * (a + b))
			terms[arg.ID] = terms[arg.ID] || n.Op == symbolic.OpAdd || n.Op == symbolic.OpSum
			arguments[arg.ID] = arguments[arg.ID] || n.Op == symbolic.OpCall || nested && arguments[n.ID]
		}
	}
	var inputs []symbolic.Expr
	for _, n := range nodes {
		if terms[n.ID] && !arguments[n.ID] && n.Op != symbolic.OpAdd {
			continue
		}
		l := newLayer(model, n.Tensor())
		if l.products == nil {
			continue
		}
		l.argument, layers = arguments[n.ID], append(layers, l)
		for _, p := range l.products {
			inputs = append(inputs, p.input)
		}
	}
	read := symbolic.Nodes(func(n *symbolic.Node) bool { return n.Varies && n.Parametric }, inputs...)
	for _, l := range layers {
		l.hidden = slices.ContainsFunc(read, func(n *symbolic.Node) bool { return n.ID == l.sum.Body.ID })
	}
	return layers
}

func newLayer(model *lang.Model, sum symbolic.Tensor) *layer {
	l := &layer{sum: sum, target: symbolic.Num(0)}
	terms, coefficients := []symbolic.Expr{sum.Body}, []float64{1}
	if sum.Body.Op == symbolic.OpAdd {
		terms, coefficients = sum.Body.Operands(), sum.Body.Weights
	}
	for k, term := range terms {
		switch {
		case term.Varies && term.Parametric:
			if p, ok := asProduct(model, term, coefficients[k]); ok {
				l.products = append(l.products, p)
			}
		case term.Varies && sum.Body.ID != model.LogP.ID:
			l.target = symbolic.Add(l.target, symbolic.Scale(coefficients[k], term))
		case l.bias == nil:
			if bias, ok := asView(model, term, coefficients[k]); ok {
				l.bias = &bias
			}
		}
	}
	return l
}

func asProduct(model *lang.Model, term symbolic.Expr, coefficient float64) (p product, ok bool) {
	for term.Op == symbolic.OpSum {
		args, bound := term.Open()
		term, p.bound = args[0], append(p.bound, bound...)
	}
	if term.Op != symbolic.OpMul {
		return p, false
	}
	for k, factor := range term.Operands() {
		p.weight, ok = asView(model, factor, coefficient)
		if ok && term.Weights[k] == 1 {
			_, p.input = term.Partition(factor.Same)
			return p, true
		}
	}
	return p, false
}

func asView(model *lang.Model, e symbolic.Expr, coefficient float64) (view, bool) {
	if len(e.Vars) != 1 {
		return view{}, false
	}
	v := view{e, slices.IndexFunc(model.Params, func(p lang.Param) bool { return p.Name == e.Vars[0].Name }), coefficient}
	if v.param < 0 || !isReal(model.Params[v.param].Type) {
		return view{}, false
	}
	return v, e.Op == symbolic.OpVar || v.entries(e.Indices()) != nil
}

func isReal(t lang.Type) bool { return t.Entrywise && !t.Unitless && t.Period == 0 }

// entries returns the entry of the parameter that is picked at each position of the axes, or nil if the formula does more than pick.
func (v view) entries(axes []symbolic.Index) []int { return picked(v.Expr, v.Vars[0], axes) }

// picked evaluates a formula on a variable whose entries are their own numbers, plus a fraction that arithmetic would change.
func picked(e symbolic.Expr, v *symbolic.Var, axes []symbolic.Index) []int {
	const mark = 0.3125
	numbers := make([]float64, v.Size())
	for k := range numbers {
		numbers[k] = float64(k) + mark
	}
	values := symbolic.Evaluate(symbolic.Tensor{Axes: axes, Body: e}, symbolic.Values{v.Name: numbers})
	entries := make([]int, len(values))
	for k, x := range values {
		whole, fraction := math.Modf(x)
		if fraction != mark || whole >= float64(len(numbers)) {
			return nil
		}
		entries[k] = int(whole)
	}
	return entries
}

// inputColumns returns the entry of the input that is read at each position of the axes.
func (p product) inputColumns(axes []symbolic.Index) []int {
	input := p.inputTensor()
	standIn := &symbolic.Var{Name: "layer input", Shape: input.Shape()}
	return picked(standIn.At(input.Axes...), standIn, axes)
}

func (p product) inputTensor() symbolic.Tensor {
	return symbolic.Tensor{Axes: p.input.Indices(), Body: p.input}
}

// HiddenUnits counts the units of logp that weigh their inputs by parameters, and are weighed by parameters in their turn.
// The units of such a layer can trade places, and nearly stand in for one another.
func HiddenUnits(model *lang.Model) (units int) {
	for _, l := range findLayers(model) {
		ownWeights := func(p product) bool { return slices.ContainsFunc(l.sum.Axes, p.weight.Has) }
		if l.hidden && l.argument && slices.ContainsFunc(l.products, ownWeights) {
			units += l.sum.Size()
		}
	}
	return units
}
