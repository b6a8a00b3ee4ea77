package auto

// This file integrates the components of a mixture over x, where their form gives that in closed form.

import (
	"math"
	"slices"
	"strings"

	"msd/lang"
	"msd/stdlib/functions"
	"msd/symbolic"
)

// An integral is that of exp(term) over the space of x. It is NaN where it diverges, unless that is for want of definiteness.
type integral struct {
	logMass  symbolic.Expr
	centre   symbolic.Tensor  // a point at or near the mode
	definite *symbolic.Tensor // a matrix that must be positive definite, or nil
}

// integrate reports whether the term is the logarithm of a normal, Student-t, von Mises-Fisher or Dirichlet density, times anything free of x.
func integrate(term symbolic.Expr, model *lang.Model) (_ integral, known bool) {
	x := model.Data
	switch {
	case model.Support != nil:
		return integral{}, false
	case strings.HasPrefix(x.Space.Name, "sphere"):
		return integrateVonMisesFisher(term, x.Var)
	case strings.HasPrefix(x.Space.Name, "simplex"):
		return integrateDirichlet(term, x.Var)
	case !isEuclidean(model):
		return integral{}, false
	case symbolic.Degree(term, x.Var) == 2:
		return integrateNormal(term, symbolic.Neg(term), x.Var)
	}
	return integrateStudent(term, x.Var)
}

// at returns e with a value for x.
func at(e symbolic.Expr, x *symbolic.Var, value symbolic.Tensor) symbolic.Expr {
	return symbolic.Substitution(map[string]symbolic.Tensor{x.Name: value})(e)
}

// atOrigin returns e at x = 0.
func atOrigin(e symbolic.Expr, x *symbolic.Var) symbolic.Expr {
	return at(e, x, x.Tensor().Map(func(symbolic.Expr) symbolic.Expr { return symbolic.Num(0) }))
}

// integrateNormal returns exp(term(m)) (2π)^(d/2) / √det H, for the minimum m and the Hessian H of a quadratic q.
// That is the integral if q is minus the term. Taking the term at m, and not at 0, keeps the digits of a far component.
func integrateNormal(term, q symbolic.Expr, x *symbolic.Var) (_ integral, known bool) {
	gradient := symbolic.Gradient(q, x)[0]
	hessian := symbolic.Jacobian(gradient, x)
	slope := gradient.Map(func(e symbolic.Expr) symbolic.Expr { return atOrigin(e, x) })
	var result integral
	var logDet symbolic.Expr
	switch {
	case len(x.Shape) == 0:
		result.centre, logDet = symbolic.Scalar(symbolic.Neg(symbolic.Div(slope.Body, hessian.Body))), symbolic.Log(hessian.Body)
	case len(x.Shape) == 1 && !hessian.Body.Varies:
		result.centre, logDet = symbolic.MatMul(symbolic.Inverse(hessian), slope).Map(symbolic.Neg), symbolic.LogDet(hessian)
		result.definite = &hessian
	default: // Each row would have a matrix to invert.
		return integral{}, false
	}
	result.logMass = symbolic.Linear(float64(x.Size())/2*math.Log(2*math.Pi), []float64{1, -0.5}, []symbolic.Expr{at(term, x, result.centre), logDet})
	return result, true
}

// integrateStudent takes a term c - a log q, for a quadratic q. Its integral is the normal's times q(m)^(d/2) Γ(a - d/2) / Γ(a).
func integrateStudent(term symbolic.Expr, x *symbolic.Var) (_ integral, known bool) {
	readers := symbolic.Nodes(func(n *symbolic.Node) bool { return n.Uses(x) }, term)
	logarithms := slices.DeleteFunc(readers, func(n *symbolic.Node) bool { return !n.Calls("log", "log1p") })
	if len(logarithms) != 1 || len(logarithms[0].Shape) > 0 {
		return integral{}, false
	}
	var q symbolic.Expr
	logQ := &symbolic.Var{Name: "log of the quadratic", Role: symbolic.Row}
	outer := symbolic.NewRewriter(func(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
		if e.ID != logarithms[0].ID {
			return r.Descend(e)
		}
		q = e.Operands()[0]
		if e.Calls("log1p") {
			q = symbolic.Add(symbolic.Num(1), q)
		}
		power, factor := q.Partition(func(base symbolic.Expr) bool { return base.Uses(x) })
		if power.Op != symbolic.OpMul || len(power.Args) > 1 {
			return logQ.At()
		}
		q = power.Operands()[0] // log(c qᵃ) = log c + a log q
		return symbolic.Add(symbolic.Log(factor), symbolic.Scale(power.Weights[0], logQ.At()))
	}).Rewrite(term)
	if outer.Uses(x) || symbolic.Degree(outer, logQ) != 1 || symbolic.Degree(q, x) != 2 {
		return integral{}, false
	}
	result, known := integrateNormal(term, q, x)
	if !known {
		return integral{}, false
	}
	a, half := symbolic.Neg(symbolic.Gradient(outer, logQ)[0].Body), float64(x.Size())/2
	width := symbolic.Scale(half, symbolic.Log(at(q, x, result.centre)))
	result.logMass = symbolic.Add(result.logMass, width, logGamma(symbolic.Sub(a, symbolic.Num(half))), symbolic.Neg(logGamma(a)))
	return result, true
}

// logGamma is log Γ(a + 1) - log a, which does not exist unless a is positive.
func logGamma(a symbolic.Expr) symbolic.Expr {
	return symbolic.Sub(functions.LogGamma.Of(symbolic.Add(a, symbolic.Num(1))), symbolic.Log(a))
}

// integrateVonMisesFisher takes a term c + η·x on a sphere. Its integral is exp(c) (2π)^(d/2) I_ν(|η|) / |η|^ν, with ν = d/2 - 1.
func integrateVonMisesFisher(term symbolic.Expr, x *symbolic.Var) (_ integral, known bool) {
	if symbolic.Degree(term, x) > 1 {
		return integral{}, false
	}
	eta, half := symbolic.Gradient(term, x)[0], float64(x.Size())/2
	squared := symbolic.Dot(eta, eta)
	return integral{
		logMass: symbolic.Add(atOrigin(term, x), symbolic.Num(half*math.Log(2*math.Pi)), functions.LogBesselI(half-1).Of(squared)),
		centre:  eta.Map(func(e symbolic.Expr) symbolic.Expr { return symbolic.Div(e, symbolic.Sqrt(squared)) }),
	}, true
}

// integrateDirichlet takes a term c + (α - 1)·log x on a simplex. Its integral is exp(c) Π Γ(α) / Γ(Σ α).
func integrateDirichlet(term symbolic.Expr, x *symbolic.Var) (_ integral, known bool) {
	inLogs := at(term, x, x.Tensor().Map(symbolic.Exp))
	if symbolic.Degree(inLogs, x) > 1 {
		return integral{}, false
	}
	alpha := symbolic.Gradient(inLogs, x)[0].Map(func(e symbolic.Expr) symbolic.Expr { return symbolic.Add(e, symbolic.Num(1)) })
	total := alpha.Sum()
	return integral{
		logMass: symbolic.Add(atOrigin(inLogs, x), alpha.Map(logGamma).Sum(), symbolic.Neg(logGamma(total))),
		centre:  alpha.Map(func(e symbolic.Expr) symbolic.Expr { return symbolic.Div(e, total) }),
	}, true
}
