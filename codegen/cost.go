package codegen

import "msd/symbolic"

// Cost estimates, without compiling them, what the tensors need in each row: how many
// entries are written out as instructions, and how many multiply-adds go to matrix products.
func Cost(tensors ...symbolic.Tensor) (instructions, products int) {
	return cost(tensors, func(*symbolic.Node) bool { return true })
}

// Check returns ErrTooLarge at once if a program that does the work of the tensors so many times
// is sure to outgrow the limit. It leaves out sparse parts, most of whose entries are never written.
func Check(times int, tensors ...symbolic.Tensor) error {
	if instructions, _ := cost(tensors, func(n *symbolic.Node) bool { return !n.Sparse() }); instructions > maxSteps/times {
		return ErrTooLarge
	}
	return nil
}

func cost(tensors []symbolic.Tensor, counts func(*symbolic.Node) bool) (instructions, products int) {
	var visit func(n *symbolic.Node)
	seen := map[symbolic.ID]bool{}
	visit = func(n *symbolic.Node) {
		if seen[n.ID] || !counts(n) {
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
			if len(operand.Indices()) <= len(n.Shape) && !n.Args[0].Sparse() {
				args, products = []symbolic.Expr{operand}, products+entries*n.Bound[0]
			}
			instructions += entries
		case n.Op == symbolic.OpStack:
			instructions += entries
		default:
			instructions += entries * len(args)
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
