package msd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/internal/mcmc"
	"msd/internal/stream"
	"msd/internal/validity"
	"msd/lang"
	"msd/runtime/data"
	"msd/runtime/objective"
)

// ErrPoorMixing reports draws whose chains disagree. The Draws that come with it may not follow the model.
var ErrPoorMixing = errors.New("the draws are not to be trusted")

// Draws are observations from a model.
type Draws struct {
	Names            []string    `json:"names"`   // those by which a fit finds the columns: the data's, then the covariates'
	Columns          [][]float64 `json:"columns"` // one for each name
	Warnings         []string    `json:"warnings"`
	mcmc.Diagnostics `json:"-"`
}

// Sample returns n nearly independent draws from the model at the given values. Of the options it reads Set and Seed.
//
// The Data may be empty unless the model has covariates, or a logp that uses statistics of the sample.
// Draws take the rows of covariates in turn, and n = 0 asks for one for each row.
// If the error is ErrPoorMixing, the Draws are there too.
func (m *Model) Sample(ctx context.Context, d Data, at Values, n int, options Options) (*Draws, error) {
	model, rows, err := m.sampled(ctx, d, at, options)
	if err != nil {
		return nil, err
	}
	theta, err := pack(model, at)
	if err != nil {
		return nil, err
	}
	given, err := covariates(model, rows, n)
	if err != nil {
		return nil, err
	}
	options.report(Event{Stage: "sampling"})
	drawn, err := mcmc.Sample(ctx, model, mcmc.Request{Values: objective.ModelLayout(model).Values(theta), Given: given, Seed: options.Seed})
	if err != nil {
		return nil, err
	}
	draws := &Draws{Names: columnNames(model.Data), Columns: drawn.Columns, Warnings: append([]string{}, drawn.Warnings(given.N)...), Diagnostics: drawn.Diagnostics}
	for _, z := range model.Given {
		draws.Names, draws.Columns = append(draws.Names, columnNames(z)...), append(draws.Columns, given.Columns[z.Name]...)
	}
	if !draws.Mixed {
		return draws, ErrPoorMixing
	}
	return draws, nil
}

// sampled elaborates as much of the model as sampling needs, from as little of the data as will do.
func (m *Model) sampled(ctx context.Context, d Data, at Values, options Options) (*lang.Model, objective.Sample, error) {
	var rows objective.Sample
	shapes := map[string][]int{}
	for name, value := range at {
		shapes[name] = value.Shape
	}
	inputs := lang.Inputs{Set: options.Set, Sizes: m.file.SizesFrom(shapes, options.Set)}
	request, err := m.request(d, options.Set)
	if err != nil {
		return nil, rows, err
	}
	var set *data.Set
	if d.Matrix != nil || len(d.Files) > 0 {
		draft, err := m.file.Draft(inputs)
		_, bound := request.Bind[request.Variables[0].Name]
		if err == nil && draft.LogP.Node != nil && len(request.Variables) > 1 && !bound {
			request.Variables = request.Variables[1:]
		}
		if set, err = d.load(ctx, request); err != nil {
			return nil, rows, err
		}
		inputs.Columns, inputs.Weights, rows = set.Values, set.Weights, objective.Sample{Rows: stream.Rows(set)}
	}
	model, err := m.file.Draft(inputs)
	if err == nil && model.LogP.Node == nil {
		model, err = m.file.Elaborate(inputs) // to say what logp lacks
	}
	if err == nil && set != nil {
		err = validity.AdmitCovariates(ctx, model, rows.Rows, set.Place)
	}
	return model, rows, err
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
		return codegen.Rows{}, fmt.Errorf("the number of draws (-n) must be from 1 to %d, not %d", mcmc.MaxValues/width, n)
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

func columnNames(v lang.Variable) []string {
	if len(v.Shape) == 0 {
		return []string{v.Name}
	}
	names := make([]string, v.Size())
	for k := range names {
		names[k] = v.Name + strconv.Itoa(k+1)
	}
	return names
}

// Data returns the draws as data to fit.
func (d *Draws) Data() Data { return FromMatrix(d.Dense(), d.Names...) }

// Dense returns a copy of the draws, one in each row.
func (d *Draws) Dense() *mat.Dense {
	m := mat.NewDense(len(d.Columns[0]), len(d.Columns), nil)
	for j, column := range d.Columns {
		m.SetCol(j, column)
	}
	return m
}

// WriteCSV writes the draws under a header, with every digit that they have.
func (d *Draws) WriteCSV(w io.Writer) error {
	out := bufio.NewWriterSize(w, 1<<16)
	fmt.Fprintln(out, strings.Join(d.Names, ","))
	var line []byte
	for row := range d.Columns[0] {
		line = line[:0]
		for _, column := range d.Columns {
			line = append(strconv.AppendFloat(line, column[row], 'g', -1, 64), ',')
		}
		line[len(line)-1] = '\n'
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return out.Flush()
}
