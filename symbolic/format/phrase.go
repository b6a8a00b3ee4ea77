package format

import (
	"fmt"
	"slices"
	"strings"

	"msd/symbolic"
)

// A level says how tightly a phrase holds together.
type level int

const (
	ranged level = iota
	compared
	added
	negated
	open // a product that would swallow a factor after it, such as K @ x or Σ
	multiplied
	stacked // a power, or a fraction
	atom
)

// A phrase is a printed value.
type phrase struct {
	text, latex       string
	level, latexLevel level
	rank              int

	// entry, if set, gives the LaTeX of one entry with its subscripts moved in to the leaves.
	entry     func(at []string) phrase
	terms     []string // the LaTeX of each term of a sum
	condition string   // the LaTeX of a comparison, without its brackets
	cells     []string // the LaTeX of each entry of a list of numbers
	chain     bool     // whether it is a product of matrices
}

func (x phrase) formula() Formula {
	if x.terms == nil {
		x.terms = []string{x.latex}
	}
	return Formula{x.text, x.latex, x.terms}
}

// textAt and latexAt return x in brackets if it is looser than the level.
func (x phrase) textAt(l level) string {
	if x.level < l {
		return "(" + x.text + ")"
	}
	return x.text
}

func (x phrase) latexAt(l level) string {
	if x.latexLevel < l {
		return `\left(` + x.latex + `\right)`
	}
	return x.latex
}

func literal(s string) phrase { return phrase{text: s, latex: s, level: atom, latexLevel: atom} }

func symbol(name string, rank int) phrase {
	return phrase{text: name, latex: Symbol(name), level: atom, latexLevel: atom, rank: rank}
}

var ellipsis = phrase{text: "…", latex: `\cdots`, level: atom, latexLevel: atom}

func join(args []phrase, separator string, part func(phrase) string) string {
	parts := make([]string, len(args))
	for k, arg := range args {
		parts[k] = part(arg)
	}
	return strings.Join(parts, separator)
}

func texts(args []phrase) string { return join(args, ", ", func(x phrase) string { return x.text }) }

func latexes(args []phrase, separator string) string {
	return join(args, separator, func(x phrase) string { return x.latex })
}

// function returns a call in the text, and the given LaTeX.
func function(name string, rank int, latex string, latexLevel level, args ...phrase) phrase {
	return phrase{text: name + "(" + texts(args) + ")", latex: latex, level: atom, latexLevel: latexLevel, rank: rank}
}

func operator(name string, args ...phrase) string {
	return `\operatorname{` + escape(name) + `}\left(` + latexes(args, ", ") + `\right)`
}

// lift applies an operation on numbers entry by entry.
func lift(f func(args ...phrase) phrase, args ...phrase) phrase {
	x := f(args...)
	for _, arg := range args {
		x.rank = max(x.rank, arg.rank)
	}
	if len(args) == 1 && x.text == args[0].text {
		return args[0]
	}
	x.entry = func(at []string) phrase {
		entries := make([]phrase, len(args))
		for k, arg := range args {
			entries[k] = arg.at(at)
		}
		return f(entries...)
	}
	return x
}

// at returns one entry of x, for its LaTeX.
func (x phrase) at(at []string) phrase {
	switch {
	case x.rank == 0:
		return x
	case x.entry != nil:
		return x.entry(at)
	}
	return phrase{text: x.text, latex: subscripted(x, strings.Join(at, " ")), level: atom, latexLevel: atom}
}

func subscripted(x phrase, subscript string) string {
	base := x.latexAt(atom)
	if x.latexLevel == atom && strings.Contains(base, "_") && x.cells == nil {
		base = `\left(` + base + `\right)`
	}
	return base + "_{" + subscript + "}"
}

// isBrief reports whether x is short enough to read well beside a transpose sign.
func (x phrase) isBrief() bool { return len(x.text) <= 24 }

func addition(terms ...phrase) phrase {
	if len(terms) == 1 {
		return terms[0]
	}
	x := phrase{level: added, latexLevel: added}
	var text strings.Builder
	for k, term := range terms {
		word, latex := term.textAt(negated), term.latexAt(negated)
		if k > 0 {
			word, latex = signed(word), signed(latex)
		}
		text.WriteString(word)
		x.terms = append(x.terms, latex)
	}
	x.text, x.latex = text.String(), strings.Join(x.terms, "")
	return x
}

func signed(term string) string {
	if size, negative := strings.CutPrefix(term, "-"); negative {
		return " - " + size
	}
	return " + " + term
}

func negation(x phrase) phrase {
	return phrase{text: "-" + x.textAt(open), latex: "-" + x.latexAt(open), level: negated, latexLevel: negated}
}

// multiplication returns the product of factors that are in order of rank.
func multiplication(factors []phrase) phrase {
	switch len(factors) {
	case 0:
		return literal("1")
	case 1:
		return factors[0]
	}
	x := phrase{level: multiplied, latexLevel: multiplied}
	for k, f := range factors {
		needed, entrywise := multiplied, k > 0 && factors[k-1].rank > 0
		if k == len(factors)-1 && !entrywise {
			needed, x.level, x.latexLevel = open, max(open, min(x.level, f.level)), max(open, min(x.latexLevel, f.latexLevel))
		}
		latex := f.latexAt(needed)
		switch {
		case k == 0:
		case entrywise:
			x.text, x.latex = x.text+" * ", x.latex+` \odot `
		case '0' <= latex[0] && latex[0] <= '9':
			x.text, x.latex = x.text+" * ", x.latex+` \cdot `
		default:
			x.text, x.latex = x.text+" * ", x.latex+`\,`
		}
		x.text, x.latex = x.text+f.textAt(needed), x.latex+latex
	}
	if strings.Contains(x.latex, `\odot`) {
		x.latexLevel = open
	}
	return x
}

// quotient divides two products. If the divisor is only a number, LaTeX puts it before a long dividend.
func quotient(top, bottom []phrase, numeric bool) phrase {
	a, b := multiplication(top), multiplication(bottom)
	if len(bottom) == 0 {
		return a
	}
	x := phrase{
		text: a.textAt(open) + " / " + b.textAt(stacked), level: open,
		latex: `\frac{` + a.latex + `}{` + b.latex + `}`, latexLevel: stacked,
	}
	if numeric && (len(a.text) > 12 || slices.ContainsFunc(top, func(f phrase) bool { return f.latexLevel == open })) {
		numerator := literal("1")
		if first := top[0].text[0]; len(top) > 1 && top[0].level == atom && '0' <= first && first <= '9' {
			numerator, top = top[0], top[1:]
		}
		front := multiplication(append([]phrase{quotient([]phrase{numerator}, bottom, false)}, top...))
		x.latex, x.latexLevel = front.latex, front.latexLevel
	}
	return x
}

func power(args ...phrase) phrase {
	base, exponent := args[0], args[1].latex
	if base.rank == 2 {
		exponent = `\odot ` + args[1].latexAt(multiplied) // not a power of the matrix
	}
	return phrase{
		text: base.textAt(atom) + "^" + args[1].textAt(atom), level: stacked,
		latex: base.latexAt(atom) + "^{" + exponent + "}", latexLevel: stacked,
	}
}

func root(args ...phrase) phrase {
	return function("sqrt", 0, `\sqrt{`+args[0].latex+`}`, stacked, args...)
}

func rowTotal(args ...phrase) phrase {
	return function("total", 0, `\sum_{\text{rows}} `+args[0].latexAt(open), open, args...)
}

// application returns the call of a primitive.
func application(p *symbolic.Primitive) func(args ...phrase) phrase {
	return func(args ...phrase) phrase {
		x := function(p.Name, 0, operator(p.Name, args...), atom, args...)
		words, symbols := make([]any, len(args)), make([]any, len(args))
		for k, arg := range args {
			words[k], symbols[k] = arg.text, arg.latex
		}
		if p.Text != "" {
			x.text = fmt.Sprintf(p.Text, words...)
		}
		if p.LaTeX != "" {
			x.latex = strings.Replace(fmt.Sprintf(p.LaTeX, symbols...), "1 + -", "1 - ", 1)
		}
		return x
	}
}

var latexRelations = strings.NewReplacer("<=", `\le`, ">=", `\ge`, "==", "=")

// comparison returns a test, which LaTeX writes in Iverson's brackets.
func comparison(relation string) func(args ...phrase) phrase {
	return func(args ...phrase) phrase {
		condition := args[0].latex + " " + latexRelations.Replace(relation) + " " + args[1].latex
		return phrase{
			text: args[0].textAt(added) + " " + relation + " " + args[1].textAt(added), level: compared,
			latex: `\left[` + condition + `\right]`, latexLevel: atom, condition: condition,
		}
	}
}

func cases(args ...phrase) phrase {
	test := args[0].condition
	if test == "" {
		test = args[0].latex + ` \ne 0`
	}
	latex := fmt.Sprintf(`\begin{cases} %s & \text{if } %s \\ %s & \text{otherwise} \end{cases}`, args[1].latex, test, args[2].latex)
	return function("where", 0, latex, open, args...)
}
