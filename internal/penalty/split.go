// Package penalty takes a model's penalty apart: into a smooth formula, which joins
// the objective, and kinks, which are absolute values and norms and give exact zeros.
package penalty

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"msd/lang"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A Penalty is a smooth formula plus kinks.
type Penalty struct {
	Smooth symbolic.Expr
	*Kinks
}

// A Splitter takes penalties apart. It puts a stand-in variable for each absolute value and each
// norm; the penalty must then be linear in the stand-ins, and its slopes in them are the weights.
// It remembers what lay under each stand-in, which is the same all along a path.
type Splitter struct {
	layout *objective.Layout
	params []lang.Param
	known  map[standInKey]*standIn

	used    []*standIn
	refusal string
}

// A standIn is a tensor of absolute values of linear forms, or of square roots of linear forms in the squares of θ.
type standIn struct {
	*symbolic.Var
	isNorm bool
	forms  []form
}

type standInKey struct {
	arg    symbolic.ID
	isNorm bool
}

// NewSplitter returns a Splitter for penalties on the problem's parameters.
func NewSplitter(p *objective.Problem) *Splitter {
	return &Splitter{layout: p.Layout, params: p.Model.Params, known: map[standInKey]*standIn{}}
}

// Split returns the parts of a model's penalty, or says why it cannot be minimised.
func (s *Splitter) Split(model *lang.Model) (Penalty, error) {
	p := Penalty{symbolic.Num(0), NoKinks(s.layout.Size())}
	if model.Penalty == nil {
		return p, nil
	}
	s.used, s.refusal = nil, ""
	linear := symbolic.NewRewriter(s.rule).Rewrite(*model.Penalty)
	zeros := map[string]symbolic.Tensor{}
	for _, in := range s.used {
		zeros[in.Name] = zeroTensor(in.Var)
		slope := symbolic.Gradient(linear, in.Var)[0]
		if len(slope.Body.Vars) > 0 {
			s.refuse("an abs or a norm in it is multiplied by a parameter, or is inside another function")
		} else {
			s.collect(p.Kinks, in, symbolic.Evaluate(slope, nil))
		}
	}
	s.check(p.Kinks)
	if s.refusal != "" {
		return p, model.Spans["penalty"].Errorf("this penalty cannot be minimised exactly: %s. Write smooth terms plus positive "+
			"multiples of abs(entry), abs(entry - constant) and norm(entries), or smooth it: sqrt(a^2 + 1e-6) for abs(a)", s.refusal)
	}
	p.Smooth = symbolic.Substitution(zeros)(linear)
	return p, nil
}

func zeroTensor(v *symbolic.Var) symbolic.Tensor {
	return symbolic.Tensor{Axes: symbolic.NewIndices(v.Shape), Body: symbolic.Num(0)}
}

func (s *Splitter) refuse(format string, args ...any) {
	s.refusal = cmp.Or(s.refusal, fmt.Sprintf(format, args...))
}

// rule rewrites one node, with stand-ins for what is not smooth.
func (s *Splitter) rule(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
	switch {
	case !e.Parametric || e.IsShift():
		return e
	case e.Calls("abs"):
		return s.standFor(r, e.Operands()[0], false)
	case e.Op == symbolic.OpWhere && e.Args[0].Parametric:
		if unfolded, ok := unfold(e); ok {
			return r.Rewrite(unfolded)
		}
		s.refuse("it has a where, min or max whose branches are not straight lines that meet")
	case e.Op == symbolic.OpMul:
		factors := e.Operands()
		for k, base := range factors {
			factors[k] = s.power(r, base, e.Weights[k])
		}
		return symbolic.Mul(factors...)
	case e.Op == symbolic.OpCall && e.Primitive.Break != nil && !e.Calls("log", "log1p") && !s.positive(e.Primitive.Break(e.Operands())):
		s.refuse("%s is not smooth", e.Primitive.Name)
	}
	return r.Descend(e)
}

func (s *Splitter) power(r *symbolic.Rewriter, base symbolic.Expr, p float64) symbolic.Expr {
	switch {
	case base.Calls("abs") && p > 1:
		base = symbolic.Abs(r.Rewrite(base.Operands()[0]))
	case !base.Parametric || p < 0 || p >= 1 || s.positive(base):
		base = r.Rewrite(base)
	case p == 0.5:
		return s.standFor(r, base, true)
	default:
		s.refuse("a power of %v has a cusp at 0", p)
	}
	return symbolic.Pow(base, p)
}

// positive reports whether e is known to stay above 0.
func (s *Splitter) positive(e symbolic.Expr) bool {
	switch {
	case len(e.Vars) == 0:
		return slices.Min(symbolic.Evaluate(symbolic.Tensor{Axes: e.Indices(), Body: e}, nil)) > 0
	case e.Op == symbolic.OpVar:
		return slices.ContainsFunc(s.params, func(p lang.Param) bool {
			definite := p.Symmetric && !p.Type.Entrywise
			return p.Name == e.Var.Name && (p.NonNegative || definite && e.At[0] == e.At[1])
		})
	case e.Op == symbolic.OpAdd:
		args, _ := e.Open()
		return e.NonNegative && (e.Offset > 0 || slices.ContainsFunc(args, s.positive))
	case e.Op == symbolic.OpMul || e.Op == symbolic.OpSum:
		args, _ := e.Open()
		return !slices.ContainsFunc(args, func(arg symbolic.Expr) bool { return !s.positive(arg) })
	}
	return e.Calls("exp", "softplus", "sigmoid", "cosh")
}

// unfold writes where(a < b, u, v) as (u + v + c |b - a|) / 2, if u - v is c (b - a), as it is for min and max.
func unfold(e symbolic.Expr) (symbolic.Expr, bool) {
	args := e.Operands()
	if !args[0].Calls("less", "lessEq") {
		return e, false
	}
	sides := args[0].Operands()
	gap, difference := symbolic.Sub(sides[1], sides[0]), symbolic.Sub(args[1], args[2])
	ratio, _ := symbolic.Div(difference, gap).Number()
	for _, c := range []float64{ratio, 1, -1, 2, -2} {
		if symbolic.Sub(difference, symbolic.Scale(c, gap)).Is(0) {
			return symbolic.Scale(0.5, symbolic.Add(args[1], args[2], symbolic.Scale(c, symbolic.Abs(gap)))), true
		}
	}
	return e, false
}

// standFor returns the stand-in for the absolute value, or the square root, of arg.
func (s *Splitter) standFor(r *symbolic.Rewriter, arg symbolic.Expr, isNorm bool) symbolic.Expr {
	at := arg.Indices()
	t := symbolic.Tensor{Axes: symbolic.NewIndices(symbolic.Tensor{Axes: at}.Shape())}
	t.Body = arg.Rename(at, t.Axes)
	if slices.ContainsFunc(r.Rewrite(arg).Vars, func(v *symbolic.Var) bool { return v.Role != symbolic.Parameter }) {
		s.refuse("it has one abs, norm, min or max inside another, or a root of one")
		return arg
	}
	key := standInKey{t.Entry().Key(), isNorm}
	in := s.known[key]
	if in == nil {
		in = &standIn{Var: &symbolic.Var{Name: "stand-in " + strconv.Itoa(len(s.known)), Shape: t.Shape()}, isNorm: isNorm}
		if isNorm {
			t = s.inSquares(t)
		}
		in.forms, s.known[key] = linearForms(t, s.layout), in
	}
	if in.forms == nil {
		s.refuse("an abs in it is not of a parameter's entries, or a square root is not of a sum of their squares")
		return arg
	}
	if !slices.Contains(s.used, in) {
		s.used = append(s.used, in)
	}
	return in.At(at...)
}

// inSquares puts the square root of each parameter in its place, which makes a sum of squares linear.
func (s *Splitter) inSquares(t symbolic.Tensor) symbolic.Tensor {
	roots := map[string]symbolic.Tensor{}
	for _, v := range s.layout.Vars {
		roots[v.Name] = v.Tensor().Map(symbolic.Sqrt)
	}
	inwards := symbolic.NewRewriter(func(r *symbolic.Rewriter, e symbolic.Expr) symbolic.Expr {
		if e.Op != symbolic.OpMul {
			return r.Descend(e)
		}
		factors := e.Operands()
		for k, base := range factors {
			factors[k] = raise(r.Rewrite(base), e.Weights[k])
		}
		return symbolic.Mul(factors...)
	})
	return t.Map(inwards.Rewrite).Map(symbolic.Substitution(roots))
}

// raise is Pow that goes into lists, as in [a, b]² = [a², b²].
func raise(e symbolic.Expr, p float64) symbolic.Expr {
	if e.Op != symbolic.OpStack {
		return symbolic.Pow(e, p)
	}
	entries := e.Operands()
	for k, entry := range entries {
		entries[k] = raise(entry, p)
	}
	return symbolic.Stack(e.At[0], entries...)
}

// collect adds a stand-in's entries, with their weights, to the kinks.
func (s *Splitter) collect(ks *Kinks, in *standIn, weights []float64) {
	storage := make([]Kink, len(weights))
	for entry, f := range in.forms {
		w := weights[entry]
		switch {
		case w == 0:
		case len(f.index) == 0 && in.isNorm:
			ks.Constant += w * math.Sqrt(f.constant)
		case len(f.index) == 0:
			ks.Constant += w * math.Abs(f.constant)
		case in.isNorm:
			s.collectGroup(ks, f, w)
		case len(f.index) > 1:
			s.refuse("an abs in it ties %s to %s", s.layout.Label(slices.Min(f.index)), s.layout.Label(slices.Max(f.index)))
		default:
			k := f.index[0]
			if ks.At[k] == nil {
				ks.At[k] = storage[entry : entry : entry+1]
			}
			ks.At[k] = addKink(ks.At[k], Kink{0 - f.constant/f.coefs[0], w * math.Abs(f.coefs[0])})
		}
	}
}

// addKink keeps the list in order, with one kink at each centre.
func addKink(at []Kink, added Kink) []Kink {
	j, found := slices.BinarySearchFunc(at, added, func(a, b Kink) int { return cmp.Compare(a.Centre, b.Centre) })
	if !found {
		return slices.Insert(at, j, added)
	}
	const cancelled = 1e-13 // a share of the weight that is only rounding
	at[j].Weight += added.Weight
	if math.Abs(at[j].Weight) < cancelled*math.Abs(added.Weight) {
		return slices.Delete(at, j, j+1)
	}
	return at
}

func (s *Splitter) collectGroup(ks *Kinks, f form, weight float64) {
	if f.constant != 0 || weight < 0 || slices.Min(f.coefs) < 0 {
		s.refuse("a square root in it is subtracted, or is not of a sum of squares of entries")
		return
	}
	g := Group{Index: f.index}
	for j, k := range f.index {
		if ks.Grouped[k] {
			s.refuse("%s is in two norms", s.layout.Label(k))
		}
		ks.Grouped[k], g.Weights = true, append(g.Weights, weight*weight*f.coefs[j])
	}
	ks.Groups = append(ks.Groups, g)
}

// check checks the kinks once all terms are in, since a later term may cancel an earlier one.
func (s *Splitter) check(ks *Kinks) {
	for k, at := range ks.At {
		for _, kink := range at {
			if !(kink.Weight > 0 && kink.Weight < math.Inf(1)) {
				s.refuse("the abs of %s has a weight of %v", s.layout.Label(k), kink.Weight)
			} else if kink.Centre != 0 && ks.Grouped[k] {
				s.refuse("%s is in a norm and in an abs that is not centred on 0", s.layout.Label(k))
			}
		}
	}
}
