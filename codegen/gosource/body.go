package gosource

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"msd/symbolic"
)

// A stage is a part of a function, relative to its loop over the rows.
type stage int

const (
	beforeRows stage = iota
	eachRow
	afterRows
)

// A Result is a value and the Go operand that receives it.
type Result struct {
	Target string // if empty, the value is returned; if it has the subscript [n], it is set in each row
	Value  symbolic.Tensor
	Adds   bool // whether it is added to the target, rather than assigned
}

// A body is the statements of one function. Each Node is either stored in a
// variable, by a nest of loops, or written inside the one expression that reads it.
type body struct {
	*File
	operands map[string]string // the Go operand of each variable
	overRows bool              // whether Row variables are read in a loop over rows

	code      [afterRows + 1]strings.Builder
	stages    map[symbolic.ID]stage
	stored    map[symbolic.ID]string // the variable of each Node that has one
	variables int
}

// Statements returns the code that computes the results, given the Go operand of each variable. With overRows, whatever depends on
// a row goes inside a loop over rows[n], and everything else outside it.
func (f *File) Statements(operands map[string]string, overRows bool, results ...Result) string {
	b := &body{File: f, operands: operands, overRows: overRows, stages: map[symbolic.ID]stage{}, stored: map[symbolic.ID]string{}}
	roots := make([]expr, len(results))
	for k, r := range results {
		roots[k] = r.Value.Map(f.prepare).Entry()
	}
	nodes := symbolic.Nodes(func(*symbolic.Node) bool { return true }, roots...)
	b.plan(nodes, roots, results)
	for _, n := range nodes {
		if _, ok := b.stored[n.ID]; ok {
			b.store(n)
		}
	}
	for k, r := range results {
		if roots[k].Is(0) && (r.Adds || r.Value.Rank() > 0) {
			continue // targets start at zero
		}
		at, operator := counters(r.Value.Shape()), " = "
		if r.Adds {
			operator = " += "
		}
		statement := r.Target + subscripts(at) + operator + b.read(roots[k], at).text
		if r.Target == "" {
			statement = "return " + b.read(roots[k], at).text
		}
		b.code[b.stageOf(r)].WriteString(nest(at, r.Value.Shape(), statement))
	}
	rows := b.code[eachRow].String()
	if rows != "" {
		counter := "n := "
		if !strings.Contains(rows, "[n]") {
			counter = ""
		}
		rows = "\nfor " + counter + "range rows {\n" + rows + "}\n\n"
	}
	return strings.TrimPrefix(b.code[beforeRows].String()+rows+b.code[afterRows].String(), "\n")
}

func (b *body) stageOf(r Result) stage {
	switch {
	case !b.overRows:
		return beforeRows
	case strings.Contains(r.Target, "[n]"):
		return eachRow
	}
	return afterRows
}

// maxInline is the most operations in one expression.
const maxInline = 12

// plan chooses the Nodes to store: those read more than once, or in an earlier stage than their reader.
func (b *body) plan(nodes []*symbolic.Node, roots []expr, results []Result) {
	for _, n := range nodes {
		at := beforeRows
		for _, arg := range n.Args {
			at = max(at, b.stages[arg.ID])
		}
		switch {
		case n.Op == symbolic.OpTotal:
			at = afterRows
		case n.Varies && b.overRows:
			at = eachRow
		}
		b.stages[n.ID] = at
	}

	reads := map[symbolic.ID]int{} // 2 stands for any more than 1
	read := func(e expr, times, loops int, at stage) {
		if len(e.Indices()) < loops || b.stages[e.ID] != at && (at == eachRow || b.stages[e.ID] == eachRow) {
			times = 2
		}
		reads[e.ID] += times
	}
	for k, root := range roots {
		read(root, 1, results[k].Value.Rank(), b.stageOf(results[k]))
	}
	for _, n := range slices.Backward(nodes) {
		times, loops, at := 1, len(n.Shape)+len(n.Bound), b.stages[n.ID]
		switch {
		case needsStatements(n) || reads[n.ID] > 1 && !isCheap(n):
			b.stored[n.ID] = ""
		case reads[n.ID] > 1:
			times = 2
		}
		switch n.Op {
		case symbolic.OpStack:
			loops--
		case symbolic.OpTotal:
			at = eachRow
		}
		for _, arg := range n.Args {
			read(arg, times, loops, at)
		}
	}

	sizes := map[symbolic.ID]int{}
	for _, n := range nodes {
		size := 1
		for _, arg := range n.Args {
			size += max(1, sizes[arg.ID])
		}
		if _, stored := b.stored[n.ID]; stored || size > maxInline && len(n.Shape) < 2 {
			b.stored[n.ID], size = "", 1
		}
		sizes[n.ID] = size
	}
}

// needsStatements reports whether n cannot be written as an expression.
func needsStatements(n *symbolic.Node) bool {
	return n.Op == symbolic.OpStack || n.Op == symbolic.OpTotal || len(n.Bound) > 0 || n.Op == symbolic.OpConst && len(n.Shape) > 0
}

// isCheap reports whether n costs less to repeat than to store, as the terms of a matrix product do.
func isCheap(n *symbolic.Node) bool {
	switch n.Op {
	case symbolic.OpMul:
		return len(n.Shape) > 1 && !slices.ContainsFunc(n.Weights, func(p float64) bool { return p != 1 })
	case symbolic.OpCall:
		return n.Primitive == apart || relations[n.Primitive.Name] != ""
	}
	return len(n.Args) == 0
}

// A position is a loop's counter, if it has one, plus an offset.
type position struct {
	counter string
	offset  int
}

func (p position) String() string {
	switch {
	case p.counter == "":
		return strconv.Itoa(p.offset)
	case p.offset == 0:
		return p.counter
	}
	return fmt.Sprintf("%s%+d", p.counter, p.offset)
}

// counters returns a position for each axis. One of a single entry needs no counter.
func counters(shape []int) []position {
	at := make([]position, len(shape))
	for k, size := range shape {
		switch {
		case size > 1 && k < 4:
			at[k].counter = "ijkl"[k : k+1]
		case size > 1:
			at[k].counter = "i" + strconv.Itoa(k)
		}
	}
	return at
}

func subscripts(at []position) (text string) {
	for _, p := range at {
		text += "[" + p.String() + "]"
	}
	return text
}

// nest puts a statement inside a loop for each counter.
func nest(at []position, shape []int, statement string) string {
	statement += "\n"
	for k, p := range slices.Backward(at) {
		if p.counter != "" {
			statement = fmt.Sprintf("for %s := range %d {\n%s}\n", p.counter, shape[k], statement)
		}
	}
	return statement
}

// store writes the statements that compute all of n.
func (b *body) store(n *symbolic.Node) {
	name := b.localNames[n.ID]
	if name == "" {
		b.variables++
		name = "t" + strconv.Itoa(b.variables)
		if n.Op == symbolic.OpTotal {
			name = "total" + name[1:]
		}
	}
	shape, code := slices.Concat(n.Shape, n.Bound), &b.code[b.stages[n.ID]]
	at := counters(shape)
	entry, declaration := name+subscripts(at[:len(n.Shape)]), "var "+name+" "+ArrayType(n.Shape)+"\n"
	switch n.Op {
	case symbolic.OpConst:
		code.WriteString(name + " := &" + b.table(n) + "\n")
	case symbolic.OpTotal:
		b.code[beforeRows].WriteString(declaration)
		b.code[eachRow].WriteString(nest(at, shape, entry+" += "+b.read(n.Args[0], at).text))
	case symbolic.OpSum:
		code.WriteString(declaration + b.sum(n, name, at))
	case symbolic.OpStack:
		code.WriteString(declaration + b.stack(n, name, at))
	case symbolic.OpInverse, symbolic.OpLogDet:
		code.WriteString(b.factorisation(n, name))
	default:
		if value := b.operation(n, at).text; len(shape) == 0 {
			code.WriteString(name + " := " + value + "\n")
		} else {
			code.WriteString(declaration + nest(at, shape, entry+" = "+value))
		}
	}
	b.stored[n.ID] = name
}

func (b *body) sum(n *symbolic.Node, name string, at []position) string {
	rank, term, shape := len(n.Shape), n.Args[0], slices.Concat(n.Shape, n.Bound)
	entry := name + subscripts(at[:rank])
	for function, start := range map[string]string{"max": "math.Inf(-1)", "min": "math.Inf(1)"} {
		if term.Op == symbolic.OpCall && term.Primitive.Name == folding[function].Name {
			inner := nest(at[rank:], n.Bound, fmt.Sprintf("%s = %s(%[1]s, %[3]s)", entry, function, b.read(term, at).text))
			return nest(at[:rank], n.Shape, entry+" = "+start+"\n"+strings.TrimSpace(inner))
		}
	}
	if s, ok := n.Scatter(); ok {
		loops := counters(s.Loops)
		at = b.locate(expr{At: append(slices.Clone(s.Target), s.Bound)}, loops)
		return nest(loops, s.Loops, name+subscripts(at[:rank])+" += "+b.read(term, at).text)
	}
	return nest(at, shape, entry+" += "+b.read(term, at).text)
}

// stack assigns each entry that is not zero, and a run of entries of one formula in a loop.
func (b *body) stack(n *symbolic.Node, name string, at []position) (code string) {
	for first := 0; first < len(n.Args); {
		entry, length := n.Args[first], symbolic.RunLength(n.Args[first:])
		own, from, shape := slices.Clone(at), 1, slices.Clone(n.Shape)
		own[0] = position{offset: first}
		where := b.locate(entry, at)
		if length > 1 {
			own[0].counter, from, shape[0] = at[0].counter, 0, length
			for k, i := range n.Args[first+1].At {
				if i != entry.At[k] {
					where[k].counter = at[0].counter
				}
			}
		}
		if !entry.Is(0) {
			code += nest(at[from:], shape[from:], name+subscripts(own)+" = "+b.entry(entry.Node, where).text)
		}
		first += length
	}
	return code
}

// factorisation copies a matrix into a slice, row by row, for invert.
func (b *body) factorisation(n *symbolic.Node, name string) string {
	d, matrix := n.Bound[0], name
	if n.Op == symbolic.OpLogDet {
		matrix += "Matrix"
	}
	at := counters(n.Bound)
	own := slices.Concat(make([]position, len(n.Shape)), at)
	code := fmt.Sprintf("%s := make([]float64, %d*%[2]d)\n", matrix, d) +
		nest(at, n.Bound, fmt.Sprintf("%s[%s] = %s", matrix, flat(d, at), b.read(n.Args[0], own).text))
	if n.Op == symbolic.OpLogDet {
		code += name + " := "
	}
	return code + fmt.Sprintf("%s(%s, %d)\n", b.helper("invert"), matrix, d)
}
