package symbolic

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// Values holds the entries of variables, by name and row by row.
type Values map[string][]float64

// Evaluate returns the entries of t, row by row. Every variable in t must have a value.
func Evaluate(t Tensor, values Values) []float64 { return NewEvaluator(t).Run(values)[0] }

// An Evaluator computes tensors at one point, by plain loops over their entries.
// It serves the work that is done once for all rows. It computes again only what a changed variable affects. It is not safe for concurrent use.
type Evaluator struct {
	multiply Multiplier
	cells    map[ID][]float64
	inputs   []*Node // the variables
	tasks    []task
	outputs  [][]float64
	hasRun   bool
}

// A task fills a cell from those before it. It has nothing to do unless one of its variables has changed.
type task struct {
	vars []*Var
	run  func()
}

// A Multiplier sets c = a bᵀ.
type Multiplier func(c, a, b *mat.Dense)

// NewEvaluator prepares to compute the tensors, which may not contain a Total.
func NewEvaluator(tensors ...Tensor) *Evaluator {
	return NewEvaluatorWith(func(c, a, b *mat.Dense) { c.Mul(a, b.T()) }, tensors...)
}

// NewEvaluatorWith is NewEvaluator with another way to take large products of matrices.
func NewEvaluatorWith(multiply Multiplier, tensors ...Tensor) *Evaluator {
	ev := &Evaluator{multiply: multiply, cells: map[ID][]float64{}}
	for _, t := range tensors {
		out := make([]float64, t.Size())
		ev.outputs = append(ev.outputs, out)
		fill := ev.copier(out, t.Shape(), t.Entry())
		ev.tasks = append(ev.tasks, task{run: fill}) // always, since the caller may change an output
	}
	return ev
}

// Run returns the entries of each tensor. The next Run overwrites them.
func (ev *Evaluator) Run(values Values) [][]float64 {
	changed := make([]string, 0, 8)
	for _, n := range ev.inputs {
		cell, given := ev.cells[n.ID], values[n.Var.Name]
		if !ev.hasRun || !slices.EqualFunc(cell, given, sameBits) {
			copy(cell, given)
			changed = append(changed, n.Var.Name)
		}
	}
	ev.hasRun = true
	for _, s := range ev.tasks {
		if s.vars == nil || len(changed) == len(ev.inputs) || slices.ContainsFunc(s.vars, func(v *Var) bool { return slices.Contains(changed, v.Name) }) {
			s.run()
		}
	}
	return ev.outputs
}

func sameBits(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }

// cell returns the storage of n's entries, after scheduling the tasks that fill it.
func (ev *Evaluator) cell(n *Node) []float64 {
	out, ok := ev.cells[n.ID]
	switch {
	case ok:
		return out
	case n.Op == OpConst:
		return n.Data
	}
	out = make([]float64, Elements(n.Shape))
	switch {
	case n.Op == OpVar:
		ev.inputs = append(ev.inputs, n)
	case len(n.Vars) == 0:
		ev.filler(n, out)()
	default:
		fill := ev.filler(n, out)
		ev.tasks = append(ev.tasks, task{n.Vars, fill})
	}
	ev.cells[n.ID] = out
	return out
}

// filler returns the function that computes n's entries from the cells of its operands.
func (ev *Evaluator) filler(n *Node, out []float64) func() {
	if expansion, ok := n.Expansion(); ok {
		return ev.copier(out, n.Shape, expansion)
	}
	switch n.Op {
	case OpStack:
		return ev.stack(n, out)
	case OpInverse, OpLogDet:
		return ev.factorise(n, out)
	case OpSum:
		return ev.sum(n, out)
	}
	return ev.loop(out, n.Shape, n.Args, lineOf(n))
}

func (ev *Evaluator) copier(out []float64, shape []int, e Expr) func() {
	return ev.loop(out, shape, []Expr{e}, copyLine)
}

func (ev *Evaluator) stack(n *Node, out []float64) func() {
	size, items := len(out)/n.Shape[0], make([]func(), len(n.Args))
	for k, arg := range n.Args {
		items[k] = ev.copier(out[k*size:][:size], append([]int{1}, n.Shape[1:]...), arg)
	}
	return func() {
		for _, fill := range items {
			fill()
		}
	}
}

func (ev *Evaluator) sum(n *Node, out []float64) func() {
	if s, ok := n.Scatter(); ok {
		return ev.scatter(s, Expr{n, s.Target}, out)
	}
	body, loops := n.Args[0], slices.Concat(n.Shape, n.Bound)
	if body.Op != OpMul {
		return ev.loop(out, loops, n.Args, summed(copyLine, n.Bound[0]))
	}
	if product := ev.matrixProduct(n, out); product != nil {
		return product
	}
	return ev.loop(out, loops, body.Operands(), sumOfProducts(body.Node, n.Bound[0])) // summed as it is formed, so never stored
}

// matrixProduct returns nil unless the Sum is a large Σₖ a[i, k] b[j, k], where i stands for its first axes and j for the others.
func (ev *Evaluator) matrixProduct(n *Node, out []float64) func() {
	const leastTerms = 4096 // that repay copying the two factors
	body, depth := n.Args[0], n.Bound[0]
	for cut := 1; cut < len(n.Shape) && len(out)*depth >= leastTerms && !body.Sparse(); cut++ {
		left, right := body.Partition(func(base Expr) bool { return slices.ContainsFunc(axes(n.Shape)[:cut], base.Has) })
		if slices.ContainsFunc(axes(n.Shape)[cut:], left.Has) {
			continue
		}
		rows, columns, ones := Elements(n.Shape[:cut]), Elements(n.Shape[cut:]), slices.Repeat([]int{1}, len(n.Shape))
		a, b, c := mat.NewDense(rows, depth, nil), mat.NewDense(columns, depth, nil), mat.NewDense(rows, columns, out)
		fillA := ev.copier(a.RawMatrix().Data, slices.Concat(n.Shape[:cut], ones[cut:], n.Bound), left)
		fillB := ev.copier(b.RawMatrix().Data, slices.Concat(ones[:cut], n.Shape[cut:], n.Bound), right)
		return func() {
			fillA()
			fillB()
			ev.multiply(c, a, b)
		}
	}
	return nil
}

// loop runs f along the last axis of shape, at each position of the others.
func (ev *Evaluator) loop(out []float64, shape []int, args []Expr, f line) func() {
	if len(shape) == 0 {
		shape = []int{1}
	}
	outer := shape[:len(shape)-1]
	readers, operands, at := make([]reader, len(args)), make([][]float64, len(args)), make([]int, len(shape))
	for k, arg := range args {
		readers[k] = ev.reader(arg, shape)
	}
	lines := Elements(outer)
	length := len(out) / lines
	return func() {
		for l := range lines {
			for k, read := range readers {
				operands[k] = read(at)
			}
			f(out[l*length:][:length], operands)
			advance(at[:len(outer)], outer)
		}
	}
}

// A reader returns an operand along the last axis of a loop, given a position that is 0 on that axis.
type reader func(at []int) []float64

func (ev *Evaluator) reader(e Expr, shape []int) reader {
	last := len(shape) - 1
	along := make([]float64, shape[last])
	if e.Op == OpDelta {
		return func(at []int) []float64 {
			clear(along)
			for at[last] = range along {
				if e.At[0].Value(at) == e.At[1].Value(at) {
					along[at[last]] = 1
				}
			}
			at[last] = 0
			return along
		}
	}
	data, steps, adjacent := ev.cell(e.Node), stepsAlong(e, shape), true
	for k, step := range steps {
		adjacent = adjacent && step == k
	}
	if adjacent {
		return func(at []int) []float64 { return data[e.Position(at):][:len(steps)] }
	}
	return func(at []int) []float64 {
		start := e.Position(at)
		for k, step := range steps {
			along[k] = data[start+step]
		}
		return along
	}
}

// stepsAlong returns how far from its first each entry lies that e reads along the last axis of a loop.
func stepsAlong(e Expr, shape []int) []int {
	last := len(shape) - 1
	steps := make([]int, shape[last])
	for axis, i := range e.At {
		if i.Axis() != last {
			continue
		}
		first, stride := i.Turn(0), Elements(e.Shape[axis+1:])
		for turn := range steps {
			steps[turn] += stride * (i.Turn(turn) - first)
		}
	}
	return steps
}

func (ev *Evaluator) scatter(s *Scatter, target Expr, out []float64) func() {
	outer, steps := s.Loops[:len(s.Loops)-1], stepsAlong(target, s.Loops)
	read, at := ev.reader(s.Term, s.Loops), make([]int, len(s.Loops))
	return func() {
		clear(out)
		for range Elements(outer) {
			start := target.Position(at)
			for k, term := range read(at) {
				out[start+steps[k]] += term
			}
			advance(at[:len(outer)], outer)
		}
	}
}

func (ev *Evaluator) factorise(n *Node, out []float64) func() {
	d := n.Bound[0]
	matrix := mat.NewDense(d, d, nil)
	fill := ev.copier(matrix.RawMatrix().Data, append(slices.Repeat([]int{1}, len(n.Shape)), d, d), n.Args[0])
	return func() {
		fill()
		if n.Op == OpLogDet {
			out[0], _ = mat.LogDet(matrix)
			return
		}
		if err := mat.NewDense(d, d, out).Inverse(matrix); err == mat.Condition(math.Inf(1)) { //nolint:errorlint // gonum returns it bare
			for k := range out {
				out[k] = math.NaN()
			}
		}
	}
}
