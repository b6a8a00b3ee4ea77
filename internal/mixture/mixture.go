// Package mixture finds the components of a mixture in its formula, and groups of rows in a sample.
package mixture

import (
	"slices"

	"msd/lang"
	"msd/symbolic"
)

// maxComponents bounds the work, since each component gets a formula of its own.
const maxComponents = 500

// Components returns the terms t of a model whose logp is log Σ exp(t[k]), however that is written.
// Each includes its weight, and holds nothing of the others. It returns nil for any other model.
func Components(model *lang.Model) []symbolic.Expr {
	x, parts := model.Data.Var, summands(model.LogP)
	var components []symbolic.Expr
	for k, part := range parts {
		if part.Op != symbolic.OpCall || part.Primitive.Name != "log" || !part.Parametric {
			continue
		}
		terms := addends(withoutShifts(part.Operands()[0]), x)
		switch {
		case len(terms) < 2 || len(terms) > maxComponents:
			continue
		case components != nil: // a product of mixtures
			return nil
		}
		rest, s := withoutShifts(symbolic.Add(slices.Concat(parts[:k], parts[k+1:])...)), newSpecialiser()
		for _, term := range terms {
			components = append(components, symbolic.Add(symbolic.Log(s.specialise(term)), rest))
		}
	}
	return components
}

// summands returns terms that add up to e, among them each that it holds with a weight of 1.
func summands(e symbolic.Expr) []symbolic.Expr {
	if e.Op != symbolic.OpAdd {
		return []symbolic.Expr{e}
	}
	terms := []symbolic.Expr{symbolic.Num(e.Offset)}
	for k, arg := range e.Operands() {
		if e.Weights[k] == 1 && arg.Varies && arg.Parametric {
			terms = append(terms, summands(arg)...)
		} else {
			terms = append(terms, symbolic.Scale(e.Weights[k], arg))
		}
	}
	return terms
}

// withoutShifts drops the shifts that keep exponentials from overflowing, each of which reads every component.
func withoutShifts(e symbolic.Expr) symbolic.Expr {
	return symbolic.NewRewriter(func(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
		switch {
		case e.IsShift():
			return symbolic.Num(0)
		case e.Op == symbolic.OpCall && e.Primitive.Name == "log": // whose own shifts stay
			return e
		}
		return r.Descend(e)
	}).Rewrite(e)
}

// addends writes out a sum. It multiplies out any factors that are free of x.
func addends(e symbolic.Expr, x *symbolic.Var) (terms []symbolic.Expr) {
	args, bound := e.Open()
	switch {
	case !e.Uses(x):
	case e.Op == symbolic.OpSum:
		for k := range min(bound[0].Size, maxComponents+1) {
			terms = append(terms, args[0].Replace(bound[0], symbolic.Position(k)))
		}
		return terms
	case e.Op == symbolic.OpAdd && e.Offset >= 0 && slices.Min(e.Weights) > 0:
		for k, arg := range args {
			terms = append(terms, scaled(symbolic.Num(e.Weights[k]), addends(arg, x))...)
		}
		if e.Offset > 0 {
			terms = append(terms, symbolic.Num(e.Offset))
		}
		return terms
	case e.Op == symbolic.OpMul:
		varying, fixed := e.Partition(func(factor symbolic.Expr) bool { return factor.Uses(x) })
		if varying.Op != symbolic.OpMul {
			return scaled(fixed, addends(varying, x))
		}
	}
	return []symbolic.Expr{e}
}

func scaled(factor symbolic.Expr, terms []symbolic.Expr) []symbolic.Expr {
	for k, term := range terms {
		terms[k] = symbolic.Mul(factor, term)
	}
	return terms
}

// A specialiser moves fixed indices down to the variables, so that one entry of a list no longer holds the rest.
type specialiser struct {
	done  map[symbolic.ID]symbolic.Expr
	names map[[2]int]symbolic.Index // by place and size, so that entries that differ only in their indices' names are done once
}

func newSpecialiser() specialiser {
	return specialiser{map[symbolic.ID]symbolic.Expr{}, map[[2]int]symbolic.Index{}}
}

func (s specialiser) specialise(e symbolic.Expr) symbolic.Expr {
	if len(e.Args) == 0 || e.Op == symbolic.OpInverse {
		return e
	}
	own := e.Indices()
	names := make([]symbolic.Index, len(own))
	for k, i := range own {
		key := [2]int{k, i.Size}
		if _, named := s.names[key]; !named {
			s.names[key] = symbolic.NewIndex(i.Size)
		}
		names[k] = s.names[key]
	}
	e = e.Rename(own, names)
	result, ok := s.done[e.Key()]
	if !ok {
		args, bound := e.Open()
		for k, arg := range args {
			args[k] = s.specialise(arg)
		}
		result = e.With(args, bound)
		s.done[e.Key()] = result
	}
	return result.Rename(names, own)
}
