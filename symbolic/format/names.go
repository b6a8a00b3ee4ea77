package format

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"msd/symbolic"
)

// An alias is a named value, for which a variable stands while a formula is printed.
type alias struct {
	*symbolic.Var
	value     symbolic.Tensor // in the earlier aliases
	defined   bool
	wholeOnly bool // whether it is not looked for among the factors of a product
}

// addAlias returns nil for a value that cannot be recognised, or is no longer than its name.
func (p *Printer) addAlias(v Named) *alias {
	p.taken[v.Name] = true
	t := v.Value.Map(p.tidy).Map(withAliases(p.aliases))
	if t.Body.Op == symbolic.OpVar || t.Body.Op == symbolic.OpDelta || t.Body.Op == symbolic.OpConst && t.Rank() == 0 || !spans(t.Body, t.Axes) {
		return nil
	}
	a := &alias{Var: &symbolic.Var{Name: v.Name, Shape: t.Shape(), NonNegative: t.Body.NonNegative}, value: t}
	if t.Body.Varies {
		a.Role = symbolic.Row
	} else if t.Body.Parametric {
		a.Role = symbolic.Parameter
	}
	p.aliases = append(p.aliases, a)
	return a
}

// spans reports whether e runs over all of its Node as the axes run, and over nothing else.
func spans(e expr, axes []index) bool {
	for k, i := range e.At {
		if !slices.Contains(axes, i) || i.Size != e.Shape[k] {
			return false
		}
	}
	return len(e.At) == len(axes) && len(e.Indices()) == len(axes)
}

// withAliases returns the map that puts aliases in place of their values.
func withAliases(aliases []*alias) func(expr) expr {
	return symbolic.NewRewriter(func(r *symbolic.Rewriter, e expr) expr {
		e = r.Descend(e)
		for _, a := range aliases {
			if e.ID == a.value.Body.ID {
				e = a.At(a.locate(a.value.Body, e)...)
			} else if e.Op == symbolic.OpMul && !a.wholeOnly {
				e = a.factorOut(e)
			}
		}
		return e
	}).Rewrite
}

// locate returns the entry of a in which its part, which spans it, is e.
func (a *alias) locate(part, e expr) []index {
	at := make([]index, len(a.Shape))
	for k, i := range part.At {
		at[slices.Index(a.value.Axes, i)] = e.At[k]
	}
	return at
}

// factorOut finds a power of a product such as z = (x - mu) / sigma, which the graph has
// merged with other factors. One factor that changes from row to row decides the power.
func (a *alias) factorOut(product expr) expr {
	_, own := factorsOf(a.value.Body)
	_, factors := factorsOf(product)
	if len(own) < 2 {
		return product
	}
	for _, key := range own {
		k := slices.IndexFunc(factors, func(f factor) bool { return f.ID == key.ID })
		if k < 0 || key.Varies != a.value.Body.Varies || !spans(key.expr, a.value.Axes) {
			continue
		}
		at, times := a.locate(key.expr, factors[k].expr), factors[k].power/key.power
		if times != math.Trunc(times) && !a.NonNegative {
			continue
		}
		rest := symbolic.Mul(product, symbolic.Pow(a.value.At(at...), -times))
		_, left := factorsOf(rest)
		isNew := func(f factor) bool {
			return f.Varies && !slices.ContainsFunc(factors, func(g factor) bool { return g.Same(f.expr) })
		}
		if degree(left) < degree(factors)-math.Abs(factors[k].power) && !slices.ContainsFunc(left, isNew) {
			return symbolic.Mul(rest, symbolic.Pow(a.At(at...), times))
		}
	}
	return product
}

func degree(factors []factor) (sum float64) {
	for _, f := range factors {
		sum += math.Abs(f.power)
	}
	return sum
}

// Sizes of formulas, in leaves and operations.
const (
	worthRecalling = 4  // if it has a name already
	worthNaming    = 8  // if it occurs twice
	tooLong        = 45 // for one line of a page
)

// share marks the Nodes beneath root that are to be printed once, under a name.
func (p *Printer) share(root expr) {
	uses, order := map[symbolic.ID]int{}, []*symbolic.Node{}
	parts := map[symbolic.ID][]expr{}
	var count func(n *symbolic.Node)
	count = func(n *symbolic.Node) {
		if uses[n.ID]++; uses[n.ID] > 1 || p.shared[n.ID] != "" {
			return
		}
		parts[n.ID] = printedParts(n)
		for _, part := range parts[n.ID] {
			count(part.Node)
		}
		order = append(order, n)
	}
	count(root.Node)

	sizes := map[symbolic.ID]int{}
	for _, n := range order {
		size := 1 + len(n.Data)
		if n.Offset != 0 {
			size++
		}
		for _, part := range parts[n.ID] {
			size += max(1, sizes[part.ID])
		}
		enclosed := n.Op == symbolic.OpAdd && len(n.Args) > 1 || n.Op == symbolic.OpConst || n.Op == symbolic.OpStack
		long := enclosed && size >= tooLong || n.Op == symbolic.OpSum && len(n.Shape) > 0 && size >= tooLong/2
		if n.ID != root.ID && (uses[n.ID] > 1 && size >= worthNaming || long) {
			p.shared[n.ID], size = "", 1
		}
		sizes[n.ID] = size
	}
}

// printedParts returns the operands of n that are written out. A run of entries of one formula counts once.
func printedParts(n *symbolic.Node) []expr {
	args := n.Args
	if name, operands := symbolic.Extremes(n.Entry()); name != "" {
		args = operands
	}
	var parts []expr
	for len(args) > 0 {
		length := symbolic.RunLength(args)
		parts, args = append(parts, args[0]), args[length:]
	}
	return parts
}

// variable returns the name of a variable, after defining it if it is an alias.
func (p *Printer) variable(v *symbolic.Var) phrase {
	k := slices.IndexFunc(p.aliases, func(a *alias) bool { return a.Name == v.Name })
	if k >= 0 && !p.aliases[k].defined {
		a := p.aliases[k]
		a.defined = true
		p.define(func() (phrase, phrase) {
			p.share(a.value.Body)
			return symbol(a.Name, 0), p.whole(a.value.Body, a.value.Axes)
		})
	}
	return symbol(v.Name, len(v.Shape))
}

// sharedName returns the name of a shared Node, after defining it. The language has no
// value of rank 3, so such a Node becomes a function of its indices.
func (p *Printer) sharedName(n *symbolic.Node) string {
	if p.shared[n.ID] != "" {
		return p.shared[n.ID]
	}
	p.define(func() (phrase, phrase) {
		e := expr{Node: n, At: symbolic.NewIndices(n.Shape)}
		axes, formals := e.At, []phrase{}
		if len(axes) > 2 {
			for _, i := range axes {
				formals = append(formals, p.bind(i))
			}
			axes = nil
		}
		value := p.operation(e, axes)
		p.shared[n.ID] = p.numbered("t")
		if len(formals) > 0 {
			return indexedCall(p.shared[n.ID], formals), value
		}
		return symbol(p.shared[n.ID], 0), value
	})
	return p.shared[n.ID]
}

// define adds a definition, which is written outside all loops.
func (p *Printer) define(write func() (name, value phrase)) {
	outer := p.indices
	p.indices = map[index]string{}
	name, value := write()
	p.indices, p.where = outer, append(p.where, Definition{name.formula(), value.formula()})
}

// bind gives an index a name that is not in use, until it is deleted from p.indices.
func (p *Printer) bind(i index) phrase {
	name := p.freeIndices(1)[0]
	p.indices[i.Base()] = name
	return symbol(name, 0)
}

func (p *Printer) freeIndices(count int) (names []string) {
	used := slices.Collect(maps.Values(p.indices))
	for k := 0; len(names) < count; k++ {
		name := "i" + strconv.Itoa(k)
		if k < len(indexLetters) {
			name = indexLetters[k : k+1]
		}
		if !p.taken[name] && !slices.Contains(used, name) {
			names = append(names, name)
		}
	}
	return names
}

const indexLetters = "ijklrq"
