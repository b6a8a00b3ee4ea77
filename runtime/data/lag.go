package data

import (
	"errors"
	"fmt"
	"strings"

	"github.com/expr-lang/expr/ast"

	"msd/internal/expression"
	"msd/runtime/data/table"
)

// The lag of a formula is that formula of lagged columns, so only columns are ever lagged. Each passes its cells through a
// queue, of which every cluster has its own. A row that the filter removes, or a missing cell, leaves a gap in the queue:
// no lag reaches across it to an older row, and the row that would have taken the cell is left out.

// maxLag bounds the cells that wait in a queue.
const maxLag = 1_000_000

// removeLags replaces each lag(e, k) by e, and returns by how many rows each node is lagged.
func removeLags(tree *expression.Tree) (map[ast.Node]int, error) {
	lags := map[ast.Node]int{}
	return lags, tree.Walk(func(node *ast.Node) error {
		call, ok := (*node).(*ast.CallNode)
		switch {
		case ok && call.Callee.String() == "factor":
			return errors.New("factor(c) gives several columns, so it stands alone in a list, as in [1, x, factor(c)]; " +
				`for an interaction, write each level, as in x * (c == "b")`)
		case !ok || call.Callee.String() != "lag":
			return nil
		}
		rows, err := lagOf(call.Arguments)
		if err != nil {
			return err
		}
		*node = call.Arguments[0]
		return expression.WalkBelow(node, func(inner *ast.Node) error {
			lags[*inner] += rows
			return nil
		})
	})
}

func lagOf(arguments []ast.Node) (int, error) {
	if len(arguments) == 1 {
		return 1, nil
	}
	if len(arguments) == 2 {
		rows, ok := arguments[1].(*ast.IntegerNode)
		if ok && rows.Value <= maxLag {
			return rows.Value, nil
		}
	}
	return 0, fmt.Errorf("lag takes a column and a whole number of rows from 0 to %d, as in lag(x, 1)", maxLag)
}

// A cell is one value of a lagged column.
type cell struct {
	number  float64
	text    string
	present bool
}

// A lagged is an input of a formula that is read some rows earlier.
type lagged struct {
	input
	formula *formula
}

// shift puts the earlier cells of a cluster in place of a row's own, and reports whether all are there.
func (b *batch) shift(cluster string, row int, used bool) (complete bool, err error) {
	p := b.plan
	queues := p.queues[cluster]
	if queues == nil {
		queues = make([][]cell, len(p.lagged))
		p.queues[strings.Clone(cluster)] = queues
	}
	complete = true
	for k, in := range p.lagged {
		var own, earlier cell
		if used {
			if own, err = b.cellOf(in, row); err != nil {
				return false, err
			}
		}
		queues[k] = append(queues[k], own)
		if len(queues[k]) > in.lag {
			earlier, queues[k] = queues[k][0], queues[k][1:]
		}
		complete = complete && earlier.present
		if in.kind == table.Text {
			b.block.Texts[in.want][row] = earlier.text
		} else {
			b.block.Numbers[in.want][row] = earlier.number
		}
	}
	return complete, nil
}

func (b *batch) cellOf(in lagged, row int) (cell, error) {
	err := b.checkInput(in.formula, in.input, row)
	switch {
	case errors.Is(err, errDropped), err != nil && b.plan.optional > 0 && b.lacks(in.input, row): // The latter is a row to forecast.
		return cell{}, nil
	case err != nil:
		return cell{}, err
	case in.kind == table.Text:
		return cell{text: strings.Clone(b.block.Texts[in.want][row]), present: true}, nil
	}
	return cell{number: b.block.Numbers[in.want][row], present: true}, nil
}
