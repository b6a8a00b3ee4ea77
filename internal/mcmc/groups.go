package mcmc

import (
	"context"
	"encoding/binary"
	"math"

	"msd/codegen"
	"msd/lang"
	"msd/symbolic"
)

// GroupRows gathers the rows that have the same covariates, and so the same density.
func GroupRows(model *lang.Model, given codegen.Rows) [][]int {
	var columns [][]float64
	for _, z := range model.Given {
		columns = append(columns, given.Columns[z.Name]...)
	}
	return equalRows(columns, given.N)
}

// groupByDensity gathers the rows whose covariates give the same density. They may differ in what logp never reads.
func groupByDensity(ctx context.Context, model *lang.Model, request Request) ([][]int, error) {
	var columns [][]float64
	if parts := covariateParts(model); parts != nil {
		program, err := codegen.CompileMap(parts...)
		if err != nil {
			return nil, err
		}
		if columns, err = program.Run(ctx, request.Values, request.Given); err != nil {
			return nil, err
		}
	}
	return equalRows(columns, request.Given.N), nil
}

func equalRows(columns [][]float64, n int) (groups [][]int) {
	numbers := map[string]int{}
	var key []byte
	for row := range n {
		key = key[:0]
		for _, column := range columns {
			key = binary.LittleEndian.AppendUint64(key, math.Float64bits(column[row]+0)) // The sum makes -0 into 0.
		}
		k, ok := numbers[string(key)]
		if !ok {
			k = len(groups)
			numbers[string(key)] = k
			groups = append(groups, nil)
		}
		groups[k] = append(groups[k], row)
	}
	return groups
}

// covariateParts returns the largest formulas in the density that read covariates and not the observation, such as a linear predictor.
// If those have more entries than the covariates themselves, it returns the covariates that they read.
func covariateParts(model *lang.Model) (parts []symbolic.Tensor) {
	x, logp := model.Data.Var, model.LogDensity()
	seen, size := map[symbolic.ID]bool{}, 0
	for _, n := range symbolic.Nodes(func(n *symbolic.Node) bool { return n.Uses(x) }, logp) {
		for _, arg := range n.Args {
			if arg.Varies && !arg.Uses(x) && !seen[arg.Key()] {
				part := symbolic.Tensor{Axes: arg.Indices(), Body: arg}
				seen[arg.Key()], parts, size = true, append(parts, part), size+part.Size()
			}
		}
	}
	var whole []symbolic.Tensor
	for _, z := range model.Given {
		if logp.Uses(z.Var) {
			whole, size = append(whole, z.Tensor()), size-z.Size()
		}
	}
	if size > 0 || parts == nil {
		return whole
	}
	return parts
}

// drawsOf lists the draws of some rows, each of which has so many in turn.
func drawsOf(rows []int, each int) []int {
	if each == 1 {
		return rows
	}
	draws := make([]int, 0, len(rows)*each)
	for _, row := range rows {
		for k := range each {
			draws = append(draws, row*each+k)
		}
	}
	return draws
}
