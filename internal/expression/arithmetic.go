package expression

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
)

var (
	arithmetic  = []string{"+", "-", "*", "/", "%", "^", "**"}
	comparisons = []string{"<", "<=", ">", ">="}
	wordTests   = []string{"in", "contains", "startsWith", "endsWith", "matches"}
)

// loosenNot brackets all that "not" or "!" covers in R and Python, so that not a > 2 is not (a > 2).
func loosenNot(tokens []string) (loose []string) {
	open := []int{0} // brackets added, at each depth
	for i, token := range tokens {
		depth := len(open) - 1
		if slices.Contains([]string{"and", "or", "&&", "||", "?", ":", ",", ";", ")", "]", "}"}, token) {
			loose, open[depth] = append(loose, strings.Repeat(")", open[depth])), 0
		}
		loose = append(loose, token)
		switch token {
		case "(", "[", "{":
			open = append(open, 0)
		case ")", "]", "}":
			open = open[:max(1, depth)]
		case "not", "!":
			next := slices.IndexFunc(tokens[i+1:], func(token string) bool { return strings.TrimSpace(token) != "" })
			if next >= 0 && !slices.Contains(wordTests, tokens[i+1+next]) {
				loose, open[depth] = append(loose, "("), open[depth]+1
			}
		}
	}
	return append(loose, strings.Repeat(")", open[0]))
}

// realArithmetic makes the operands of arithmetic real numbers: expr's whole numbers wrap round,
// its % takes no others, and it does not count a test as 1 or 0.
func realArithmetic(examples map[string]any) func(*ast.Node) error {
	var toReal func(node *ast.Node)
	toReal = func(node *ast.Node) {
		isTest := false
		switch n := (*node).(type) {
		case *ast.IntegerNode:
			ast.Patch(node, &ast.FloatNode{Value: float64(n.Value)})
		case *ast.ConditionalNode:
			toReal(&n.Exp1)
			toReal(&n.Exp2)
		case *ast.UnaryNode:
			isTest = n.Operator == "not" || n.Operator == "!"
			if !isTest {
				toReal(&n.Node)
			}
		case *ast.BinaryNode:
			isTest = !slices.Contains(arithmetic, n.Operator) && n.Operator != ".." && n.Operator != "??"
		case *ast.IdentifierNode:
			_, isTest = examples[n.Value].(bool)
		case *ast.BoolNode:
			isTest = true
		}
		if isTest {
			ast.Patch(node, &ast.ConditionalNode{Ternary: true, Cond: *node, Exp1: &ast.FloatNode{Value: 1}, Exp2: &ast.FloatNode{}})
		}
	}
	return func(node *ast.Node) error {
		switch n := (*node).(type) {
		case *ast.CallNode:
			for i := range n.Arguments {
				toReal(&n.Arguments[i])
			}
		case *ast.UnaryNode:
			_, whole := n.Node.(*ast.IntegerNode) // which may start a range
			if n.Operator == "-" && !whole {
				toReal(node)
			}
		case *ast.BinaryNode:
			if slices.Contains(arithmetic, n.Operator) || slices.Contains(comparisons, n.Operator) {
				toReal(&n.Left)
				toReal(&n.Right)
			}
			if n.Operator == "*" && examples == nil { // A name may then be a count.
				n.Left = &ast.BinaryNode{Operator: "*", Left: &ast.FloatNode{Value: 1}, Right: n.Left}
			}
			if n.Operator == "%" {
				Call(node, "mod", n.Left, n.Right)
			}
		}
		return nil
	}
}
