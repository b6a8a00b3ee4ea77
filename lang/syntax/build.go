package syntax

import (
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
)

var levels = map[string]Level{
	"..": Range, "or": Or, "and": And,
	"<": Comparison, "<=": Comparison, ">": Comparison, ">=": Comparison, "==": Comparison, "!=": Comparison,
	"+": Sum, "-": Sum, "*": Product, "/": Product, "@": Product, "^": Power,
}

// A builder turns the grammar's rules into statements, and keeps its first error.
type builder struct {
	source *Source
	err    error
}

func (b *builder) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

func (b *builder) span(token lexer.Token) Span { return Span{b.source, token.Pos.Offset} }

func (b *builder) name(token lexer.Token) Name { return Name{b.span(token), token.Value} }

func (b *builder) statement(keyword Keyword, l line, r *statementRule) *Statement {
	s := &Statement{Span: b.span(l.tokens[0]), Keyword: keyword, Text: l.text, Doc: l.doc, Value: b.chain(r.Value)}
	s.Name = Name{s.Span, string(keyword)}
	switch keyword {
	case Data, Given, Param:
		s.Name, s.Value = b.name(r.Declared), b.chain(r.Start)
		s.Type = &Type{Name: b.name(r.Type), Args: b.chains(r.TypeArgs), Sizes: b.chains(r.Sizes), Count: b.chain(r.Count)}
		if keyword != Param && s.Value != nil {
			b.fail(s.Value.At().Errorf("%s takes its values from the data file: remove this, or declare a const", s.Name.Text))
		}
	case Const, Let, Report:
		s.Name = b.name(r.Defined)
	case Hypothesis:
		b.hypothesis(s, r.Tested)
	case Fn:
		s.Name = b.name(r.Function)
	case Import:
		s.Name = b.name(r.Word)
	case Method:
		s.Value = new(b.name(r.Word))
	}
	seen := map[string]bool{}
	for _, f := range r.Formals {
		formal := Formal{Name: b.name(f.Name), Default: b.chain(f.Default)}
		if f.Default != nil {
			formal.DefaultText = strings.TrimSpace(b.source.Text[f.Default.First.Pos.Offset:f.EndPos.Offset])
		}
		if seen[f.Name.Value] {
			b.fail(formal.Name.Errorf("two arguments are called %q: rename one", f.Name.Value))
		}
		seen[f.Name.Value] = true
		s.Formals = append(s.Formals, formal)
	}
	if keyword == Kernel && (len(s.Formals) != 2 || s.Formals[0].Default != nil || s.Formals[1].Default != nil) {
		b.fail(s.Errorf("a kernel takes just two points, as in %s", examples[Kernel]))
	}
	return s
}

func (b *builder) hypothesis(s *Statement, r *hypothesisRule) {
	s.Name, s.Value = b.name(r.Name), b.item(&itemRule{Value: r.Value, Loops: r.Loops})
	var indices, variables []string
	for _, index := range r.Indices {
		s.Indices, indices = append(s.Indices, b.name(index.Name)), append(indices, index.Name.Value)
	}
	for _, loop := range r.Loops {
		variables = append(variables, loop.Var.Value)
	}
	slices.Sort(indices)
	slices.Sort(variables)
	if !slices.Equal(slices.Compact(indices), variables) {
		b.fail(s.Name.Errorf("a hypothesis has an index for each of its loops, as in hypothesis h[i] = b[i] for i in 1..d; for one joint test, put the loop in square brackets"))
	}
	if chain, ok := b.chain(r.Value).(*Chain); ok && chain.Level <= Comparison {
		b.fail(chain.Links[0].Errorf("a hypothesis is that its formula is 0, so write a - b for a == b, and [a, b] for several"))
	}
}

func (b *builder) chains(rules []*chainRule) []Expr {
	var exprs []Expr
	for _, r := range rules {
		exprs = append(exprs, b.chain(r))
	}
	return exprs
}

func (b *builder) chain(r *chainRule) Expr {
	if r == nil {
		return nil
	}
	c := climber{builder: b, operand: r.First, links: r.Links}
	return c.level(Range)
}

// A climber groups a flat run of operators by precedence.
type climber struct {
	*builder
	operand *operandRule // the next operand
	links   []*linkRule  // and what follows it
}

// take moves past the next operator, if it is of the given level.
func (c *climber) take(level Level) (Link, bool) {
	if len(c.links) == 0 || levels[c.links[0].Op.Value] != level {
		return Link{}, false
	}
	link := c.links[0]
	c.operand, c.links = link.Operand, c.links[1:]
	return Link{Span: c.span(link.Op), Op: link.Op.Value}, true
}

func (c *climber) level(level Level) Expr {
	if level == Power {
		return c.signedPower(0)
	}
	first := c.level(level + 1)
	var links []Link
	for link, ok := c.take(level); ok; link, ok = c.take(level) {
		link.X = c.level(level + 1)
		links = append(links, link)
	}
	if links == nil {
		return first
	}
	if level == Range && len(links) > 1 {
		c.fail(links[1].Errorf("a range has two ends and no step: write [2 * i for i in 1..n] for a step of 2"))
	}
	return &Chain{Span: first.At(), Level: level, First: first, Links: links}
}

// signedPower reads -a^b as -(a^b), and a^-b^c as a^(-(b^c)).
func (c *climber) signedPower(depth int) Expr {
	operand := c.operand
	x := c.indexed(operand)
	if depth > MaxNesting {
		c.fail(tooDeep(x.At()))
		return x
	}
	if link, ok := c.take(Power); ok {
		link.X = c.signedPower(depth + 1)
		x = &Chain{Span: x.At(), Level: Power, First: x, Links: []Link{link}}
	}
	if strings.Count(strings.Join(operand.Signs, ""), "-")%2 == 1 {
		return &Negation{Span{c.source, operand.Pos.Offset}, x}
	}
	return x
}

func (b *builder) indexed(r *operandRule) Expr {
	x := b.atom(r)
	if len(r.Indices) > MaxNesting {
		b.fail(tooDeep(x.At()))
	}
	for _, index := range r.Indices {
		indexed := &Index{Span: x.At(), X: x}
		for _, entry := range index.Entries {
			if entry.Value == nil {
				indexed.Indices = append(indexed.Indices, &Every{b.span(entry.Every)})
			} else {
				indexed.Indices = append(indexed.Indices, b.chain(entry.Value))
			}
		}
		x = indexed
	}
	return x
}

func (b *builder) atom(r *operandRule) Expr {
	at := b.span(r.Atom)
	switch {
	case r.Group != nil:
		return b.chain(r.Group)
	case r.Items != nil:
		return b.list(b.span(r.Bracket), r.Items)
	case r.Path.Type == stringToken:
		return &Table{at, b.name(r.Path)}
	case r.IsCall:
		call := &Call{Span: at, Func: r.Atom.Value}
		for _, item := range r.Args {
			call.Args = append(call.Args, Arg{b.name(item.Name), b.item(item)})
		}
		return call
	case r.Atom.Type == numberToken:
		value, err := strconv.ParseFloat(r.Atom.Value, 64)
		if err != nil {
			b.fail(at.Errorf("this is not a number that fits in 64 bits: the largest is about 1.8e308"))
		}
		return &Number{at, value}
	}
	return &Name{at, r.Atom.Value}
}

func (b *builder) list(at Span, items []*itemRule) Expr {
	list := &List{Span: at}
	for _, item := range items {
		list.Items = append(list.Items, b.item(item))
		switch {
		case item.Name.Value != "":
			b.fail(b.span(item.Name).Errorf("the entries of a vector have no names: remove %q", item.Name.Value+" ="))
		case item.Loops != nil && len(items) > 1:
			b.fail(b.span(item.Loops[0].Var).Errorf("a loop must be alone in its brackets: join vectors with concat(a, b)"))
		case item.Loops != nil:
			return list.Items[0]
		}
	}
	return list
}

func (b *builder) item(r *itemRule) Expr {
	x := b.chain(r.Value)
	if len(r.Loops) > MaxNesting {
		b.fail(tooDeep(x.At()))
	}
	for i, loop := range slices.Backward(r.Loops) {
		x = &Comprehension{Span: x.At(), Body: x, Var: b.name(loop.Var), Over: b.chain(loop.Over), Flatten: i < len(r.Loops)-1}
	}
	return x
}
