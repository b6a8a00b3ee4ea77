// Package format prints formulas, in the model language and in LaTeX.
//
// The graph is in index notation, but people read vectors. A formula is first tidied of
// what only serves its computation, and the user's names are put back. One walk then turns
// it into whole-array operations, in both notations at once, and uses indices only where
// those cannot say it. Large parts that occur twice get a name, so the output grows no
// faster than the graph.
package format

import (
	"strconv"
	"strings"

	"msd/symbolic"
)

// A Formula is one expression in both notations. The LaTeX is for math mode, with amsmath.
type Formula struct {
	Text  string `json:"text"`
	LaTeX string `json:"latex"`
	// Terms is the LaTeX in pieces between which a line may break.
	Terms []string `json:"-"`
}

// A Definition gives a name to a formula.
type Definition struct {
	Name  Formula `json:"name"`
	Value Formula `json:"value"`
}

// A Printed is a formula with the names that it is the first to use, each after those that it needs.
type Printed struct {
	Formula
	Where []Definition
}

// String returns the text, with a line for each definition.
func (p Printed) String() string {
	var b strings.Builder
	b.WriteString(p.Text)
	lead := "\n  where "
	for _, d := range p.Where {
		b.WriteString(lead + d.Name.Text + " = " + d.Value.Text)
		lead = "\n        "
	}
	return b.String()
}

// Text returns t in the model language.
func Text(t symbolic.Tensor) string { return NewPrinter(Scope{}).Print(t).String() }

// A Scope holds the names that formulas may be written in.
type Scope struct {
	Values   []Named // such as consts and lets, each after those that it uses
	Sizes    []Size
	Reserved []string // other names, which the printer must not take for its own

	// Abridge cuts long lists and sums short with "…". Such text does not parse.
	Abridge bool
}

// Named is a value with its name.
type Named struct {
	Name  string
	Value symbolic.Tensor
}

// A Size names the length of an axis.
type Size struct {
	Name  string
	Value int
	// StandIn says that Value is an arbitrary prime above 50, so that a number near a multiple of it is written with Name.
	StandIn bool
}

// A Printer prints formulas that share their definitions. It is not safe for concurrent use.
type Printer struct {
	scope   Scope
	tidy    func(symbolic.Expr) symbolic.Expr
	aliases []*alias
	taken   map[string]bool
	traits  map[symbolic.ID]traits

	shared  map[symbolic.ID]string    // the Nodes that need a name, and the name once it is given
	indices map[symbolic.Index]string // the indices of the loops around the walk
	where   []Definition
}

// NewPrinter returns a Printer that uses the scope's names.
func NewPrinter(scope Scope) *Printer {
	tidier, settler := symbolic.NewRewriter(tidy), newSettler()
	p := &Printer{
		scope: scope, tidy: func(e expr) expr { return settler.settle(tidier.Rewrite(e)) }, taken: map[string]bool{},
		traits: map[symbolic.ID]traits{}, shared: map[symbolic.ID]string{}, indices: map[symbolic.Index]string{},
	}
	for _, name := range scope.Reserved {
		p.taken[name] = true
	}
	for _, size := range scope.Sizes {
		p.taken[size.Name] = true
	}
	for _, v := range scope.Values {
		p.addAlias(v)
	}
	return p
}

// Print returns t in both notations.
func (p *Printer) Print(t symbolic.Tensor) Printed {
	p.where = nil
	t = symbolic.Build(t.Shape(), t.Map(p.tidy).Map(withAliases(p.aliases)).At)
	for _, v := range t.Body.Vars {
		p.taken[v.Name] = true
	}
	p.share(t.Body)
	formula := p.whole(t.Body, t.Axes).formula()
	return Printed{formula, p.where}
}

// Define prints t, and lets later formulas call it by the name, which should come from Fresh.
func (p *Printer) Define(name string, t symbolic.Tensor) Printed {
	printed := p.Print(t)
	if p.traitsOf(p.tidy(t.Body).Node).size >= worthRecalling {
		if a := p.addAlias(Named{name, t}); a != nil {
			a.defined, a.wholeOnly = true, true
		}
	}
	return printed
}

// Fresh reserves and returns the name, or if it is taken, the name with a number.
func (p *Printer) Fresh(name string) string {
	if p.taken[name] {
		return p.numbered(name)
	}
	p.taken[name] = true
	return name
}

func (p *Printer) numbered(stem string) string {
	for k := 1; ; k++ {
		if name := stem + strconv.Itoa(k); !p.taken[name] {
			return p.Fresh(name)
		}
	}
}
