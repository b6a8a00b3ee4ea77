// Package syntax turns the text of a .msd file into statements.
//
// A scanner cuts the text into one list of tokens for each statement, and
// translates or names the habits of other languages on the way. A participle
// grammar parses each list, leaving operators in a flat chain, and the chain is
// then grouped by precedence.
package syntax

// A Keyword says what kind of statement it begins.
type Keyword string

// The statements.
const (
	Data       Keyword = "data"
	Given      Keyword = "given"
	Param      Keyword = "param"
	Const      Keyword = "const"
	Let        Keyword = "let"
	Fn         Keyword = "fn"
	Import     Keyword = "import"
	LogP       Keyword = "logp"
	Support    Keyword = "support"
	Diffusion  Keyword = "diffusion"
	Kernel     Keyword = "kernel"
	Penalty    Keyword = "penalty"
	Prior      Keyword = "prior"
	Report     Keyword = "report"
	Hypothesis Keyword = "hypothesis"
	Method     Keyword = "method"

	// Bare marks an expression on its own, which only ParseInput accepts.
	Bare Keyword = ""
)

// Keywords lists the words that can begin a statement.
var Keywords = []Keyword{Data, Given, Param, Const, Let, Fn, Import, LogP, Support, Diffusion, Kernel, Penalty, Prior, Report, Hypothesis, Method}

// A Statement is one logical line.
type Statement struct {
	Span
	Keyword Keyword
	// Name is what the statement defines: the declared name, an import's path,
	// or else the keyword, as for logp. It is empty for a bare expression.
	Name    Name
	Type    *Type    // of data, given and param
	Formals []Formal // of fn and kernel
	Indices []Name   // of a hypothesis, whose Value then has a loop over each
	Value   Expr     // nil if there is none; a *Name for method
	Text    string   // as written, with any comment that ends its last line
	Doc     string   // the comment on the lines just above it
}

// A Type is a domain or the type of a parameter, such as interval(0, 1)[3].
type Type struct {
	Name        Name
	Args, Sizes []Expr
	Count       Expr // the k of an array such as spd[d][k], or nil
}

// Axes returns the Count, if there is one, and then the Sizes.
func (t *Type) Axes() []Expr {
	if t.Count == nil {
		return t.Sizes
	}
	return append([]Expr{t.Count}, t.Sizes...)
}

// A Formal is an argument in the definition of a function.
type Formal struct {
	Name        Name
	Default     Expr // nil if it has none
	DefaultText string
}

// An Expr is a *Number, *Name, *Negation, *Chain, *Call, *Index, *List,
// *Table, *Comprehension or *Every.
type Expr interface {
	At() Span
}

// A Number is a literal.
type Number struct {
	Span
	Value float64
}

// A Name is an identifier.
type Name struct {
	Span
	Text string
}

// A Negation is -X.
type Negation struct {
	Span
	X Expr
}

// A Level is the precedence of an operator.
type Level int

// The levels, loosest first.
const (
	Range      Level = iota // ..
	Or                      // or
	And                     // and
	Comparison              // < <= > >= == !=
	Sum                     // + -
	Product                 // * / @
	Power                   // ^
)

// A Chain is a run of operators of one level, such as a - b + c. It is flat, so
// that a long sum is not a deep tree. A Range or Power has one link.
type Chain struct {
	Span
	Level Level
	First Expr
	Links []Link
}

// A Link is an operator, at its span, with the operand on its right.
type Link struct {
	Span
	Op string
	X  Expr
}

// A Call is Func(Args).
type Call struct {
	Span
	Func string
	Args []Arg
}

// An Arg is an argument of a call. Its name is empty if it is positional.
type Arg struct {
	Name  Name
	Value Expr
}

// A Table is read("Path").
type Table struct {
	Span
	Path Name
}

// An Index is X[Indices].
type Index struct {
	Span
	X       Expr
	Indices []Expr
}

// Every is the index ":".
type Every struct {
	Span
}

// A List is [Items].
type List struct {
	Span
	Items []Expr
}

// A Comprehension is "Body for Var in Over", in square brackets or as an
// argument. With several loops, the first is outermost and has Flatten set.
type Comprehension struct {
	Span
	Body    Expr
	Var     Name
	Over    Expr
	Flatten bool // whether Body is a further loop, whose items are to be joined
}
