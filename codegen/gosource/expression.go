package gosource

import (
	"fmt"
	"go/token"
	"math"
	"slices"
	"strconv"
	"strings"

	"msd/symbolic"
)

// A precedence says how tightly an expression holds together.
type precedence int

const (
	additive precedence = iota
	multiplicative
	primary
)

// An expression is Go code for a float64.
type expression struct {
	text string
	precedence
}

func (x expression) at(needed precedence) string {
	if x.precedence < needed {
		return "(" + x.text + ")"
	}
	return x.text
}

func number(x float64) expression {
	switch {
	case math.IsNaN(x):
		return expression{"math.NaN()", primary}
	case math.IsInf(x, 0):
		return expression{fmt.Sprintf("math.Inf(%g)", math.Copysign(1, x)), primary}
	case x < 0:
		return expression{strconv.FormatFloat(x, 'g', -1, 64), additive}
	}
	return expression{strconv.FormatFloat(x, 'g', -1, 64), primary}
}

// coefficient is number, without the last bits that folding constants leaves in 1.2000000000000002.
func coefficient(x float64) expression {
	if short, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 10, 64), 64); math.Abs(short-x) <= 5e-16*math.Abs(x) {
		x = short
	}
	return number(x)
}

// locate returns where an operand is read, given the positions of its reader.
func (b *body) locate(e expr, reader []position) []position {
	at := make([]position, len(e.At))
	for k, i := range e.At {
		if !i.Fixed() {
			at[k] = reader[i.Axis()]
		}
		switch {
		case !i.Gathers():
			at[k].offset += i.Offset
		case at[k].counter == "":
			at[k].offset = i.Turn(at[k].offset)
		default:
			at[k] = position{b.positions(i.Shift(-i.Offset)) + "[" + at[k].String() + "]", i.Offset}
		}
	}
	return at
}

func (b *body) read(e expr, reader []position) expression {
	return b.entry(e.Node, b.locate(e, reader))
}

// entry returns one entry of n: from its variable if it is stored, and otherwise as a formula.
func (b *body) entry(n *symbolic.Node, at []position) expression {
	switch name := b.stored[n.ID]; {
	case name == "":
		return b.operation(n, at)
	case n.Op == symbolic.OpInverse:
		return expression{name + "[" + flat(n.Shape[0], at) + "]", primary}
	default:
		return expression{name + subscripts(at), primary}
	}
}

// flat returns where a d×d matrix that is stored row by row has an entry.
func flat(d int, at []position) string {
	rest := position{at[1].counter, d*at[0].offset + at[1].offset}.String()
	if at[0].counter == "" {
		return rest
	}
	return fmt.Sprintf("%d*%s+%s", d, at[0].counter, rest)
}

func (b *body) operation(n *symbolic.Node, at []position) expression {
	switch n.Op {
	case symbolic.OpConst:
		return number(n.Data[0])
	case symbolic.OpVar:
		return expression{b.operands[n.Var.Name] + subscripts(at), primary}
	case symbolic.OpDelta:
		return b.onlyIf(equalities(at), number(1))
	case symbolic.OpAdd:
		return b.linear(n, at)
	case symbolic.OpMul:
		return b.product(n, at)
	case symbolic.OpWhere:
		return b.where(b.test(n.Args[0], at), b.read(n.Args[1], at), b.read(n.Args[2], at))
	}
	return b.call(n, at)
}

func (b *body) where(test string, yes, no expression) expression {
	return expression{fmt.Sprintf("%s(%s, %s, %s)", b.helper("where"), test, yes.text, no.text), primary}
}

// onlyIf returns x where all the tests hold, and otherwise 0, even if x is NaN.
func (b *body) onlyIf(tests []string, x expression) expression {
	if len(tests) == 0 {
		return x
	}
	return b.where(strings.Join(tests, " && "), x, number(0))
}

// equalities returns the test that a Delta makes, unless it always holds.
func equalities(at []position) []string {
	if at[0] == at[1] {
		return nil
	}
	return []string{at[0].String() + " == " + at[1].String()}
}

var relations = map[string]string{"less": " < ", "lessEq": " <= ", "equal": " == "}

// test returns the Go condition that e is not 0.
func (b *body) test(e expr, reader []position) string {
	switch at := b.locate(e, reader); {
	case e.Op == symbolic.OpDelta:
		return at[0].String() + " == " + at[1].String()
	case e.Op == symbolic.OpCall && relations[e.Primitive.Name] != "" && b.stored[e.ID] == "":
		return b.comparison(e.Node, at)
	}
	return b.read(e, reader).text + " != 0"
}

func (b *body) comparison(n *symbolic.Node, at []position) string {
	return b.read(n.Args[0], at).text + relations[n.Primitive.Name] + b.read(n.Args[1], at).text
}

// linear writes the positive terms first, and the constant after all others, as the runtime adds it.
func (b *body) linear(n *symbolic.Node, at []position) expression {
	var added, subtracted, constant string
	for k, arg := range n.Args {
		text := b.read(arg, at).at(multiplicative)
		if size := math.Abs(n.Weights[k]); size != 1 {
			text = coefficient(size).text + "*" + text
		}
		if n.Weights[k] < 0 {
			subtracted += " - " + text
		} else {
			added += " + " + text
		}
	}
	switch {
	case n.Offset < 0:
		constant = " - " + number(-n.Offset).text
	case n.Offset != 0 && len(n.Args) == 1:
		added = " + " + number(n.Offset).text + added
	case n.Offset != 0:
		constant = " + " + number(n.Offset).text
	}
	return expression{strings.TrimPrefix(added+subtracted+constant, " + "), additive}
}

func (b *body) product(n *symbolic.Node, at []position) expression {
	var top, bottom []expression
	var tests []string
	for k, arg := range n.Args {
		switch p := n.Weights[k]; {
		case arg.Op == symbolic.OpDelta && p == 1:
			tests = append(tests, equalities(b.locate(arg, at))...)
		case p > 0:
			top = append(top, b.power(b.read(arg, at), p))
		default:
			bottom = append(bottom, b.power(b.read(arg, at), -p))
		}
	}
	if len(top) == 0 {
		top = append(top, number(1))
	}
	x := top[0]
	for _, factor := range top[1:] {
		x = expression{x.at(multiplicative) + "*" + factor.at(primary), multiplicative}
	}
	for _, factor := range bottom {
		x = expression{x.at(multiplicative) + "/" + factor.at(primary), multiplicative}
	}
	return b.onlyIf(tests, x)
}

// power avoids math.Pow, which is slow, for the powers that derivatives are full of.
func (b *body) power(x expression, p float64) expression {
	switch {
	case p == 1:
		return x
	case p == 0.5:
		x.text = "math.Sqrt(" + x.text + ")"
	case p == 2:
		x.text = b.helper("square") + "(" + x.text + ")"
	case p <= 8 && p == math.Trunc(p):
		x.text = fmt.Sprintf("%s(%s, %g)", b.helper("power"), x.text, p)
	case p <= 4 && 2*p == math.Trunc(2*p):
		return b.power(b.power(x, 0.5), 2*p)
	default:
		x.text = fmt.Sprintf("math.Pow(%s, %s)", x.text, number(p).text)
	}
	return expression{x.text, primary}
}

func (b *body) call(n *symbolic.Node, at []position) expression {
	p := n.Primitive
	if relations[p.Name] != "" {
		return b.where(b.comparison(n, at), number(1), number(0))
	}
	if p.Name == apart.Name || p.Go == "%s" {
		return b.read(n.Args[0], at)
	}
	layout := p.Go
	switch {
	case layout == "" && p.GoSource == "":
		b.fail(fmt.Errorf("the function %s has no Go form: its plugin must set the primitive's Go, GoSource or Expand", p.Name))
		return number(0)
	case layout == "":
		layout = p.Name + "(" + strings.Repeat(", %s", len(n.Args))[2:] + ")"
	}
	if p.GoSource != "" && !slices.Contains(b.sources, p.GoSource) {
		b.sources = append(b.sources, p.GoSource)
	}
	// A plugin's format may be any expression, and then nothing is known of its precedence.
	x, needed := expression{precedence: additive}, primary
	if isCall(layout) {
		x.precedence, needed = primary, additive
	}
	args := make([]any, len(n.Args))
	for k, arg := range n.Args {
		args[k] = b.read(arg, at).at(needed)
	}
	x.text = fmt.Sprintf(layout, args...)
	return x
}

// isCall reports whether a format is one call, in whose arguments nothing binds tighter than a sum.
func isCall(layout string) bool {
	name, args, _ := strings.Cut(layout, "(")
	args, closed := strings.CutSuffix(args, ")")
	return closed && token.IsIdentifier(strings.TrimPrefix(name, "math.")) && !strings.ContainsAny(args, "()*/-")
}
