// Package simulate draws observations from a model's file at given values of its parameters.
package simulate

import (
	"context"
	"strconv"

	"msd/codegen"
	"msd/diag"
	"msd/internal/mcmc"
	"msd/internal/stream"
	"msd/internal/validity"
	"msd/internal/value"
	"msd/lang"
	"msd/runtime/data"
	"msd/runtime/objective"
)

// A Request says what to draw.
type Request struct {
	File *lang.File
	Set  map[string]string // overrides of consts
	At   value.Values
	N    int // 0 for one draw for each row of the data
	Seed uint64

	// Load reads the data, and is nil if there is none. Reading is what a fit would ask of it.
	Load    func(context.Context, data.Request) (*data.Set, error)
	Reading data.Request
}

// A Sample is rows of a model's data variable and its covariates.
type Sample struct {
	Variables []lang.Variable
	Rows      codegen.Rows
}

// Columns returns each column with the name by which a fit finds it.
func (s Sample) Columns() (names []string, columns [][]float64) {
	for _, v := range s.Variables {
		for k, column := range s.Rows.Columns[v.Name] {
			name := v.Name
			if len(v.Shape) > 0 {
				name += strconv.Itoa(k + 1)
			}
			names, columns = append(names, name), append(columns, column)
		}
	}
	return names, columns
}

// Draw returns the sample, and how well its chains mixed.
func Draw(ctx context.Context, r Request) (Sample, mcmc.Diagnostics, error) {
	model, rows, err := r.elaborate(ctx)
	if err != nil {
		return Sample{}, mcmc.Diagnostics{}, err
	}
	theta, err := value.Pack(model, r.At)
	if err != nil {
		return Sample{}, mcmc.Diagnostics{}, err
	}
	given, err := covariates(model, rows, r.N)
	if err != nil {
		return Sample{}, mcmc.Diagnostics{}, err
	}
	drawn, err := mcmc.Sample(ctx, model, mcmc.Request{Values: objective.ModelLayout(model).Values(theta), Given: given, Seed: r.Seed})
	if err != nil {
		return Sample{}, mcmc.Diagnostics{}, err
	}
	columns := map[string][][]float64{model.Data.Name: drawn.Columns}
	for _, z := range model.Given {
		columns[z.Name] = given.Columns[z.Name]
	}
	variables := append([]lang.Variable{model.Data}, model.Given...)
	return Sample{variables, codegen.Rows{N: given.N, Columns: columns}}, drawn.Diagnostics, nil
}

// elaborate works out as much of the model as sampling needs, from as little of the data as will do.
func (r Request) elaborate(ctx context.Context) (model *lang.Model, rows objective.Sample, err error) {
	inputs := lang.Inputs{Set: r.Set, Sizes: r.File.SizesFrom(r.At.Shapes(), r.Set)}
	var set *data.Set
	if r.Load != nil {
		if r.needsOnlyCovariates(inputs) {
			r.Reading.Variables = r.Reading.Variables[1:]
		}
		if set, err = r.Load(ctx, r.Reading); err != nil {
			return nil, rows, err
		}
		inputs.Columns, inputs.Weights, rows.Rows = set.Values, set.Weights, stream.Rows(set)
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

// needsOnlyCovariates reports whether there are covariates, and the data variable is neither bound nor needed for logp.
func (r Request) needsOnlyCovariates(inputs lang.Inputs) bool {
	draft, err := r.File.Draft(inputs)
	_, bound := r.Reading.Bind[r.Reading.Variables[0].Name]
	return err == nil && draft.LogP.Node != nil && len(r.Reading.Variables) > 1 && !bound
}

// covariates returns the rows for which to draw.
func covariates(model *lang.Model, rows objective.Sample, n int) (codegen.Rows, error) {
	if n == 0 {
		n = int(rows.Count())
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
	turns, weights := make([]int, 0, n), rows.Weights()
	for row := 0; len(turns) < n; row = (row + 1) % rows.N {
		turns = append(turns, row)
		for repeat := 1.0; weights != nil && repeat < weights[row] && len(turns) < n; repeat++ {
			turns = append(turns, row)
		}
	}
	return rows.Pick(turns), nil
}
