package codegen

import "msd/symbolic"

// Cost estimates, without compiling them, what the tensors need in each row: how many
// instructions run, and how many multiply-adds go to matrix products.
func Cost(tensors ...symbolic.Tensor) (instructions, products int) {
	return cost(tensors, func(n *symbolic.Node) (int, bool) { return symbolic.Elements(n.Shape), true })
}

// Check returns ErrTooLarge at once if a program that does the work of the tensors so many times
// is sure to outgrow the limit. It leaves out sparse parts, most of whose entries are never written.
func Check(times int, tensors ...symbolic.Tensor) error {
	steps, _ := cost(tensors, func(n *symbolic.Node) (int, bool) {
		return symbolic.Elements(frameOf(n).writtenOut()), !n.Sparse()
	})
	if steps > maxSteps/times {
		return ErrTooLarge
	}
	return nil
}

// cost adds up the Nodes that count, for so many values of each.
func cost(tensors []symbolic.Tensor, count func(*symbolic.Node) (values int, counts bool)) (instructions, products int) {
	var visit func(n *symbolic.Node)
	seen := map[symbolic.ID]bool{}
	visit = func(n *symbolic.Node) {
		values, counts := count(n)
		if seen[n.ID] || !counts {
			return
		}
		seen[n.ID] = true
		args, entries := n.Args, symbolic.Elements(n.Shape)
		switch {
		case n.Op == symbolic.OpTotal:
			if left, right, ok := outerProduct(n.Entry()); ok {
				args, products = []symbolic.Expr{left, right}, products+entries
			} else {
				instructions += entries
			}
		case !n.Varies:
		case n.Op == symbolic.OpSum:
			_, operand := n.Args[0].Partition(func(base symbolic.Expr) bool { return !base.Varies })
			if scatter, ok := n.Scatter(); ok {
				args, entries = []symbolic.Expr{scatter.Term}, symbolic.Elements(scatter.Loops)/turnsPerStep
			} else if len(operand.Indices()) <= len(n.Shape) && !n.Args[0].Sparse() {
				args, products = []symbolic.Expr{operand}, products+entries*n.Bound[0]
			} else {
				entries *= max(1, n.Bound[0]/turnsPerStep)
			}
			instructions += entries
		case n.Op == symbolic.OpStack:
			instructions += values
		default:
			instructions += values * len(args)
		}
		for _, arg := range args {
			visit(arg.Node)
		}
	}
	for _, t := range tensors {
		visit(t.Body.Node)
	}
	return instructions, products
}
