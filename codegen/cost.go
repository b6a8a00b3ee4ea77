package codegen

import (
	"slices"

	"msd/codegen/vector"
	"msd/symbolic"
)

// Cost estimates, without compiling them, what the tensors need in each row: how many
// instructions run, and how many multiply-adds go to matrix products.
func Cost(tensors ...symbolic.Tensor) (instructions, products int) {
	e := estimateOf(tensors)
	return e.instructions, e.products
}

// Steps estimates the work of compiling the tensors, in instructions. It leaves out sparse parts, most of whose entries are never written.
func Steps(tensors ...symbolic.Tensor) int { return estimateOf(tensors).steps }

// Check returns ErrTooLarge at once if a program that does the work of the tensors so many times is sure to outgrow the limit.
func Check(times int, tensors ...symbolic.Tensor) error {
	if Steps(tensors...) > maxSteps/times {
		return ErrTooLarge
	}
	return nil
}

type estimate struct {
	instructions, products, steps int
	seen                          map[symbolic.ID]bool
}

func estimateOf(tensors []symbolic.Tensor) *estimate {
	e := &estimate{seen: map[symbolic.ID]bool{}}
	for _, t := range tensors {
		e.add(t.Body.Node)
	}
	return e
}

func (e *estimate) add(n *symbolic.Node) {
	if e.seen[n.ID] {
		return
	}
	e.seen[n.ID] = true
	args, entries := n.Args, symbolic.Elements(n.Shape)
	switch {
	case n.Op == symbolic.OpTotal:
		if left, right, ok := outerProduct(n.Entry()); ok {
			args, e.products = []symbolic.Expr{left, right}, e.products+entries
		} else {
			e.instructions, e.steps = e.instructions+entries, e.steps+entries
		}
	case !n.Varies:
	case n.Op == symbolic.OpSum:
		args = e.addSum(n)
	case n.Op == symbolic.OpStack, n.Op == symbolic.OpVar:
		e.instructions, e.steps = e.instructions+entries*min(len(args), 1), e.steps+entries
	default:
		e.instructions += entries * len(args)
		e.steps += elementwiseSteps(n)
	}
	for _, arg := range args {
		e.add(arg.Node)
	}
}

// addSum returns the operands that a Sum is computed from.
func (e *estimate) addSum(n *symbolic.Node) []symbolic.Expr {
	entries, term := symbolic.Elements(n.Shape), n.Args[0]
	terms := entries * n.Bound[0]
	_, operand := term.Partition(func(base symbolic.Expr) bool { return !base.Varies })
	if scatter, ok := n.Scatter(); ok {
		term, terms = scatter.Term, symbolic.Elements(scatter.Loops)
	} else if len(operand.Indices()) <= len(n.Shape) && !term.Sparse() {
		e.instructions, e.steps, e.products = e.instructions+entries, e.steps+entries, e.products+terms
		return []symbolic.Expr{operand}
	}
	e.instructions += terms / 2 // an addition, which mostly fuses with a product
	e.steps += terms / turnsPerStep
	return []symbolic.Expr{term}
}

// elementwiseSteps counts an instruction for each operand that is written out, and a table for each that a loop must gather or store.
func elementwiseSteps(n *symbolic.Node) int {
	if n.Sparse() {
		return 0
	}
	f, entries := frameOf(n), symbolic.Elements(n.Shape)
	steps := len(n.Args) * entries / f.turns()
	if f.turns() == 1 {
		return steps
	}
	for _, arg := range n.Args {
		inStep := arg.Varies && arg.Op != symbolic.OpVar && arg.Op != symbolic.OpSum && f.matches(frameOf(arg.Node), arg.At)
		if !inStep && slices.ContainsFunc(arg.At, f.sweeps) {
			steps += entries / turnsPerStep
		}
	}
	if n.Op == symbolic.OpCall && n.Primitive.Expand == nil && !vector.StaysInLoop(n.Primitive.Instruction) {
		steps += entries * stepsPerCall
	}
	return steps
}

// stepsPerCall is for storing an argument of a function that runs between loops, and its result.
const stepsPerCall = 2
