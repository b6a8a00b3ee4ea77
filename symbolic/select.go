package symbolic

import (
	"math"
	"slices"
)

// Where returns a where test is not 0, and otherwise b. The branch that is not
// taken reaches neither the value nor any derivative.
func Where(test, a, b Expr) Expr {
	if x, ok := test.Number(); ok {
		if x != 0 {
			return a
		}
		return b
	}
	if a.Same(b) {
		return a
	}
	deltasA, restA := a.splitPattern()
	deltasB, restB := b.splitPattern()
	switch {
	case !deltasA.Is(1) && (b.Is(0) || deltasA.Same(deltasB)):
		return Mul(deltasA, Where(test, restA, restB))
	case !deltasB.Is(1) && a.Is(0):
		return Mul(deltasB, Where(test, restA, restB))
	}
	return (&Node{Op: OpWhere, NonNegative: a.NonNegative && b.NonNegative}).build([]Expr{test, a, b}, nil, nil)
}

// settled returns a test as a number, if it is a constant that comes out the same in every entry.
func (e Expr) settled() Expr {
	countsRows := func(n *Node) bool { return n.Op == OpTotal }
	if len(e.Vars) > 0 || slices.ContainsFunc(Nodes(func(*Node) bool { return true }, e), countsRows) {
		return e
	}
	values := Evaluate(Tensor{e.Indices(), e}, nil)
	if slices.Min(values) != slices.Max(values) {
		return e
	}
	return Num(values[0])
}

// Branch is Where, in the Masked form if it has one.
func Branch(test, a, b Expr) Expr {
	if b.Is(0) {
		if masked, ok := Masked(test, a); ok {
			return masked
		}
	}
	return Where(test, a, b)
}

// Masked returns Where(test, e, 0) with the constant test on e's coefficients alone, if e is a form such as A[i, j] x[i] x[j].
// A sum of that is a product with a matrix. The factors that vary must be polynomials, which exist where the test fails too.
func Masked(test, e Expr) (Expr, bool) {
	if len(test.Vars) > 0 || !e.Varies {
		return zero, false
	}
	ok := true
	mask := func(term Expr) Expr {
		varying, coefficient := term.Partition(func(factor Expr) bool { return factor.Varies })
		for _, f := range varying.factors() {
			ok = ok && len(without(test.At, f.At)) > 0
		}
		for _, v := range varying.Vars {
			ok = ok && (v.Role != Row || !math.IsInf(Degree(varying, v), 1))
		}
		return Mul(varying, Where(test, coefficient, zero))
	}
	if e.Op == OpAdd && !e.residual() {
		e = e.distribute(mask)
	} else {
		e = mask(e)
	}
	return e, ok
}

// Max returns the larger of a and b.
func Max(a, b Expr) Expr { return Where(Less(a, b), b, a) }

// Min returns the smaller of a and b.
func Min(a, b Expr) Expr { return Where(Less(b, a), b, a) }

// Fold combines the entries of e along i, pairwise, with an associative f such as Max.
func Fold(i Index, e Expr, f func(a, b Expr) Expr) Expr {
	var fold func(from, to int) Expr
	fold = func(from, to int) Expr {
		if to-from == 1 {
			return e.Replace(i, Position(from))
		}
		middle := (from + to) / 2
		return f(fold(from, middle), fold(middle, to))
	}
	return fold(0, i.Size)
}

// Stack returns the i-th of the entries.
func Stack(i Index, entries ...Expr) Expr {
	switch {
	case i.Fixed():
		return entries[i.Offset]
	case i.Size > len(entries): // a table takes each many times
		terms := make([]Expr, len(entries))
		for k, e := range entries {
			terms[k] = Mul(Delta(i, Position(k)), e)
		}
		return Add(terms...)
	}
	all := entries
	entries = make([]Expr, i.Size)
	for turn := range entries {
		entries[turn] = all[i.Turn(turn)]
	}
	i = i.Base()
	var numbers []float64
	n, same := &Node{Op: OpStack, NonNegative: true}, true
	for k, e := range entries {
		if e.Has(i) {
			e = e.Replace(i, Position(k))
		}
		if x, ok := e.Number(); ok {
			numbers = append(numbers, x)
		}
		entries[k] = e
		same = same && e.Same(entries[0])
		n.NonNegative = n.NonNegative && e.NonNegative
	}
	switch {
	case same:
		return entries[0]
	case len(numbers) == len(entries):
		return Constant([]int{i.Size}, numbers).At(i)
	}
	return n.build(entries, []Index{i}, nil)
}
