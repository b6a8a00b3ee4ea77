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
// It serves the work that is done once for all rows. It is not safe for concurrent use.
type Evaluator struct {
	steps   []func(Values)
	cells   map[ID][]float64
	outputs [][]float64
}

// NewEvaluator prepares to compute the tensors, which may not contain a Total.
func NewEvaluator(tensors ...Tensor) *Evaluator {
	ev := &Evaluator{cells: map[ID][]float64{}}
	for _, t := range tensors {
		out := make([]float64, t.Size())
		ev.outputs = append(ev.outputs, out)
		ev.copyTo(out, t.Shape(), t.Entry())
	}
	return ev
}

// Run returns the entries of each tensor. The next Run overwrites them.
func (ev *Evaluator) Run(values Values) [][]float64 {
	for _, step := range ev.steps {
		step(values)
	}
	return ev.outputs
}

// cell returns the storage of n's entries, after scheduling the steps that fill it.
func (ev *Evaluator) cell(n *Node) []float64 {
	out, ok := ev.cells[n.ID]
	if ok {
		return out
	}
	if out = n.Data; n.Op != OpConst {
		out = make([]float64, Elements(n.Shape))
		before := len(ev.steps)
		ev.schedule(n, out)
		if len(n.Vars) == 0 { // It never changes.
			for _, step := range ev.steps[before:] {
				step(nil)
			}
			ev.steps = ev.steps[:before]
		}
	}
	ev.cells[n.ID] = out
	return out
}

func (ev *Evaluator) schedule(n *Node, out []float64) {
	if expansion, ok := n.Expansion(); ok {
		ev.copyTo(out, n.Shape, expansion)
		return
	}
	switch n.Op {
	case OpVar:
		ev.steps = append(ev.steps, func(values Values) { copy(out, values[n.Var.Name]) })
	case OpStack:
		size := len(out) / n.Shape[0]
		for k, arg := range n.Args {
			ev.copyTo(out[k*size:][:size], append([]int{1}, n.Shape[1:]...), arg)
		}
	case OpInverse, OpLogDet:
		ev.factorise(n, out)
	case OpSum:
		if s, ok := n.Scatter(); ok {
			ev.scatter(s, Expr{n, s.Target}, out)
			return
		}
		args, f := n.Args, summed(copyLine, n.Bound[0])
		if body := n.Args[0]; body.Op == OpMul { // summed as it is formed, so never stored
			args, f = body.Operands(), sumOfProducts(body.Node, n.Bound[0])
		}
		ev.loop(out, slices.Concat(n.Shape, n.Bound), args, f)
	default:
		ev.loop(out, n.Shape, n.Args, lineOf(n))
	}
}

func (ev *Evaluator) copyTo(out []float64, shape []int, e Expr) {
	ev.loop(out, shape, []Expr{e}, copyLine)
}

// loop schedules f along the last axis of shape, at each position of the others.
func (ev *Evaluator) loop(out []float64, shape []int, args []Expr, f line) {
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
	ev.steps = append(ev.steps, func(Values) {
		for l := range lines {
			for k, read := range readers {
				operands[k] = read(at)
			}
			f(out[l*length:][:length], operands)
			advance(at[:len(outer)], outer)
		}
	})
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

func (ev *Evaluator) scatter(s *Scatter, target Expr, out []float64) {
	outer, steps := s.Loops[:len(s.Loops)-1], stepsAlong(target, s.Loops)
	read, at := ev.reader(s.Term, s.Loops), make([]int, len(s.Loops))
	ev.steps = append(ev.steps, func(Values) {
		clear(out)
		for range Elements(outer) {
			start := target.Position(at)
			for k, term := range read(at) {
				out[start+steps[k]] += term
			}
			advance(at[:len(outer)], outer)
		}
	})
}

func (ev *Evaluator) factorise(n *Node, out []float64) {
	d := n.Bound[0]
	matrix := mat.NewDense(d, d, nil)
	ev.copyTo(matrix.RawMatrix().Data, append(slices.Repeat([]int{1}, len(n.Shape)), d, d), n.Args[0])
	ev.steps = append(ev.steps, func(Values) {
		if n.Op == OpLogDet {
			out[0], _ = mat.LogDet(matrix)
			return
		}
		if err := mat.NewDense(d, d, out).Inverse(matrix); err == mat.Condition(math.Inf(1)) { //nolint:errorlint // gonum returns it bare
			for k := range out {
				out[k] = math.NaN()
			}
		}
	})
}
