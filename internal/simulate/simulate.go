// Package simulate draws observations from a model's file at given values of its parameters.
package simulate

import (
	"context"
	"io"
	"strconv"

	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/diag"
	"msd/internal/fit"
	"msd/internal/mcmc"
	"msd/internal/stream"
	"msd/internal/table"
	"msd/internal/validity"
	"msd/internal/value"
	"msd/lang"
	"msd/runtime/data"
	"msd/runtime/objective"
)

// Draws are observations from a model.
type Draws struct {
	Names            []string    `json:"names"`   // those by which a fit finds the columns: the data's, then the covariates'
	Columns          [][]float64 `json:"columns"` // one for each name
	Warnings         []string    `json:"warnings"`
	mcmc.Diagnostics `json:"-"`
}

// NewDraws names the columns of a model's data variable and its covariates.
func NewDraws(model *lang.Model, columns map[string][][]float64) Draws {
	var d Draws
	for _, v := range append([]lang.Variable{model.Data}, model.Given...) {
		for k, column := range columns[v.Name] {
			name := v.Name
			if len(v.Shape) > 0 {
				name += strconv.Itoa(k + 1)
			}
			d.Names, d.Columns = append(d.Names, name), append(d.Columns, column)
		}
	}
	return d
}

// Dense returns a copy of the draws, one in each row.
func (d *Draws) Dense() *mat.Dense {
	m := mat.NewDense(len(d.Columns[0]), len(d.Columns), nil)
	for j, column := range d.Columns {
		m.SetCol(j, column)
	}
	return m
}

// WriteCSV writes the draws under a header, with every digit that they have.
func (d *Draws) WriteCSV(w io.Writer) error { return table.WriteColumns(w, d.Names, d.Columns) }

// Draw returns n draws at the given values, or for n = 0 one for each row of the data.
func Draw(ctx context.Context, r fit.Request, at value.Values, n int) (Draws, error) {
	r.Options.Stagef("sampling")
	model, rows, err := elaborate(ctx, r, at)
	if err != nil {
		return Draws{}, err
	}
	theta, err := value.Pack(model, at)
	if err != nil {
		return Draws{}, err
	}
	given, err := covariates(model, rows, n)
	if err != nil {
		return Draws{}, err
	}
	drawn, err := mcmc.Sample(ctx, model, mcmc.Request{Values: objective.ModelLayout(model).Values(theta), Given: given, Seed: r.Options.Seed})
	if err != nil {
		return Draws{}, err
	}
	columns := map[string][][]float64{model.Data.Name: drawn.Columns}
	for _, z := range model.Given {
		columns[z.Name] = given.Columns[z.Name]
	}
	draws := NewDraws(model, columns)
	draws.Diagnostics, draws.Warnings = drawn.Diagnostics, append([]string{}, drawn.Warnings(given.N)...)
	return draws, nil
}

// elaborate works out as much of the model as sampling needs, from as little of the data as will do.
func elaborate(ctx context.Context, r fit.Request, at value.Values) (model *lang.Model, rows objective.Sample, err error) {
	inputs := lang.Inputs{Set: r.Options.Set, Sizes: r.File.SizesFrom(at.Shapes(), r.Options.Set)}
	var set *data.Set
	if r.Data.Load != nil {
		reading := r.Data.Request
		draft, err := r.File.Draft(inputs)
		_, bound := reading.Bind[reading.Variables[0].Name]
		if err == nil && draft.LogP.Node != nil && len(reading.Variables) > 1 && !bound {
			reading.Variables = reading.Variables[1:] // The covariates are enough.
		}
		if set, err = r.Data.Load(ctx, reading); err != nil {
			return nil, rows, err
		}
		inputs.Columns, inputs.Shapes, inputs.Weights, rows.Rows = set.Values, set.Summary.Shapes(), set.Weights, stream.Rows(set)
	}
	model, err = r.File.Draft(inputs)
	if err == nil && model.LogP.Node == nil {
		model, err = r.File.Elaborate(inputs) // to say what logp lacks
	}
	if err == nil && set != nil {
		err = validity.AdmitCovariates(ctx, model, rows.Rows, set.Place)
	}
	return model, rows, err
}

// covariates returns the rows for which to draw.
func covariates(model *lang.Model, rows objective.Sample, n int) (codegen.Rows, error) {
	if n == 0 {
		n = int(rows.Observed())
	}
	width := model.Data.Size()
	for _, z := range model.Given {
		width += z.Size()
	}
	switch {
	case len(model.Given) > 0 && rows.N == 0:
		return codegen.Rows{}, model.Given[0].Span.Errorf("draws are made for given values of %s: give a data file that has them", model.Given[0].Name)
	case n < 1 || n > mcmc.MaxValues/width:
		return codegen.Rows{}, diag.Errorf("the number of draws (%v) must be from 1 to %d, not %d", diag.Option("draws"), mcmc.MaxValues/width, n)
	case len(model.Given) == 0:
		return codegen.Rows{N: n}, nil
	}
	turns, weights := make([]int, 0, n), rows.Frequencies()
	for row := 0; len(turns) < n; row = (row + 1) % rows.N {
		turns = append(turns, row)
		for repeat := 1.0; weights != nil && repeat < weights[row] && len(turns) < n; repeat++ {
			turns = append(turns, row)
		}
	}
	return rows.Pick(turns), nil
}
