package mcmc

import (
	"context"

	"msd/codegen"
	"msd/lang"
)

// Replicates are samples from a model, each with the covariates of the same Rows.
type Replicates struct {
	*Draws // Count for each row in turn
	Rows   codegen.Rows
	Count  int

	name string // of the data
}

// Replicate draws count samples like the rows, which take the place of the request's Given.
func Replicate(ctx context.Context, model *lang.Model, request Request, rows codegen.Rows, count int) (Replicates, error) {
	request.Given, request.each = rows, count
	draws, err := Sample(ctx, model, request)
	return Replicates{draws, rows, count, model.Data.Name}, err
}

// Sample returns the k-th sample. It takes draws that lie far apart, so that they are independent.
func (r Replicates) Sample(k int) codegen.Rows {
	x := codegen.NewColumns(len(r.Columns), r.Rows.N)
	for j, column := range x {
		for row := range column {
			column[row] = r.Columns[j][row*r.Count+k]
		}
	}
	rows := r.Rows.Slice(0, r.Rows.N)
	rows.Columns[r.name] = x
	return rows
}
