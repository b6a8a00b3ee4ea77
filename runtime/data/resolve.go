package data

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"msd/diag"
	"msd/internal/celltext"
	"msd/internal/expression"
	"msd/internal/suggest"
	"msd/runtime/data/table"
)

// resolve turns the names in an expression into the keys of f.inputs.
func (f *formula) resolve(tree *expression.Tree, index *index) error {
	lags, err := removeLags(tree)
	if err != nil {
		return err
	}
	asText := map[ast.Node]bool{}
	_ = tree.Walk(func(node *ast.Node) error { // It has no way to fail.
		switch n := (*node).(type) {
		case *ast.StringNode:
			f.literals = append(f.literals, n.Value)
		case *ast.BinaryNode:
			// chromosome == "X" reads the column as text, though most of it is numbers.
			asText[n.Left] = index.table.AllText && !orders(n) && isText(n.Right)
			asText[n.Right] = index.table.AllText && !orders(n) && isText(n.Left)
		}
		return nil
	})
	return tree.Walk(func(node *ast.Node) error {
		switch n := (*node).(type) {
		case *ast.IdentifierNode:
			if !tree.IsCallee(n) && n.Value != "$env" {
				return f.resolveName(node, n.Value, asText[n], lags[n], index)
			}
		case *ast.MemberNode:
			name, named := n.Property.(*ast.StringNode)
			if named && n.Node.String() == "$env" {
				return f.resolveName(node, name.Value, asText[n], lags[n], index)
			}
			if named {
				return errors.New("a dot cannot follow a column; write a function as in log(a)")
			}
		case *ast.BinaryNode:
			if orders(n) {
				return f.checkOrdering(index.table, n.Left, n.Right)
			}
		}
		return nil
	})
}

func orders(n *ast.BinaryNode) bool { return strings.ContainsAny(n.Operator, "<>") }

func isText(node ast.Node) bool {
	if list, ok := node.(*ast.ArrayNode); ok {
		return slices.ContainsFunc(list.Nodes, isText)
	}
	_, ok := node.(*ast.StringNode)
	return ok
}

func (f *formula) resolveName(node *ast.Node, name string, asText bool, lag int, index *index) error {
	t := index.table
	j, err := index.find(name)
	switch {
	case err != nil:
		return err
	case j >= 0 && (name != "pi" || t.Columns[j].Name == name):
		in := input{key: table.PositionalName(j), column: j, kind: t.Columns[j].Kind, bits: t.Columns[j].Bits}
		if asText {
			in.key, in.kind = in.key+"_text", table.Text
		}
		if lag > 0 && f.setting.Name != bindOption.Name {
			return diag.Errorf("lag works only in %v", bindOption)
		}
		if lag > 0 {
			in.key, in.lag = fmt.Sprintf("%s_lag%d", in.key, lag), lag
		}
		if !slices.Contains(f.inputs, in) {
			f.inputs = append(f.inputs, in)
		}
		ast.Patch(node, &ast.IdentifierNode{Value: in.key})
	case name == "pi":
		ast.Patch(node, &ast.FloatNode{Value: math.Pi})
	case strings.EqualFold(name, "true"), strings.EqualFold(name, "false"):
		ast.Patch(node, &ast.BoolNode{Value: strings.EqualFold(name, "true")})
	default:
		return noColumn(t, name)
	}
	return nil
}

// checkOrdering refuses to order dates whose text does not sort by time.
func (f *formula) checkOrdering(t *table.Table, operands ...ast.Node) error {
	for _, operand := range operands {
		for _, in := range f.inputs {
			c := t.Columns[in.column]
			if name, ok := operand.(*ast.IdentifierNode); ok && name.Value == in.key && c.Kind == table.Text &&
				regexp.MustCompile(`^(\d{1,2}[-./ ]\w+[-./ ]|\pL{3,9} \d{1,2}, )\d{2,4}`).MatchString(c.Example) {
				return fmt.Errorf("column %s is compared as text, which puts dates such as %s out of order; save them like 2024-01-31",
					spell(c.Name), table.Quote(c.Example))
			}
		}
	}
	return nil
}

// noColumn reports a name that is no column, and says what it may have been meant for.
func noColumn(t *table.Table, name string) error {
	problem := fmt.Sprintf("%s has no column %s; it has %s", nameOf(t), spell(name), listColumns(t, allColumns(t)))
	hint := suggest.Hint(name, namesOf(t, allColumns(t)))
	switch {
	case hint != "":
	case celltext.IsMissing(name), name == "is": // is.na
		return diag.Errorf("%s\n  to leave out rows with missing values, use %v", problem, dropOption)
	case slices.ContainsFunc(t.Columns, func(c table.Column) bool { return c.Kind == table.Text }):
		hint = fmt.Sprintf("\n  if it is text, put it in quotes within those of the formula, as in 'a == %q'", name)
	}
	return errors.New(problem + hint)
}
