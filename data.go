package msd

import (
	"context"
	"errors"
	"slices"

	"gonum.org/v1/gonum/mat"

	"msd/codegen/vector"
	"msd/internal/fit"
	"msd/internal/guard"
	"msd/internal/parts"
	"msd/internal/value"
	"msd/plugin"
	"msd/runtime/data"
)

// Data says where the observations are. Nothing is read until a model needs it.
type Data struct {
	Files []string // read one after another; "-" is standard input

	Matrix mat.Matrix // instead of files, with a row for each observation
	Names  []string   // of its columns, or nil

	Arrays []Array // instead of either: the columns of a data frame, which may hold text

	// Request chooses columns and rows. The model fills in its Variables and Formats.
	data.Request

	held  *held         // see Model.Hold
	parts *parts.Source // see Parts
}

// held is the rows that were read for a request.
type held struct {
	files   []string
	request data.Request
	set     *data.Set
}

// Hold reads the rows of the model's variables, and returns Data that keeps them in memory: no later
// fit reads the files again, unless it asks for other columns or rows. The Set must not be changed.
func (m *Model) Hold(ctx context.Context, d Data) (_ Data, _ *data.Set, err error) {
	defer guard.Recover(&err)
	request, err := m.request(d, nil)
	if err != nil {
		return d, nil, err
	}
	if !d.holds(request) {
		set, err := d.load(ctx, request)
		if err != nil {
			return d, nil, err
		}
		d.held = &held{d.Files, request, set}
	}
	return d, d.held.set, nil
}

func (d Data) holds(request data.Request) bool {
	return d.held != nil && !d.inMemory() && slices.Equal(d.Files, d.held.files) && request.Equal(d.held.request)
}

func (d Data) inMemory() bool { return d.Matrix != nil || d.Arrays != nil }

// copy returns rows that a fit may normalise in place.
func (h *held) copy() *data.Set {
	set := *h.set
	set.Values = map[string][][]float64{}
	for name, columns := range h.set.Values {
		for _, column := range columns {
			set.Values[name] = append(set.Values[name], append(vector.Aligned(len(column))[:0], column...))
		}
	}
	return &set
}

// ErrNoData reports Data that has neither files nor a matrix.
var ErrNoData = fit.ErrNoData

// Files returns the data in files of any supported format.
func Files(paths ...string) Data { return Data{Files: paths} }

// FromMatrix returns the rows of m, whose columns may be named.
func FromMatrix(m mat.Matrix, names ...string) Data { return Data{Matrix: m, Names: names} }

// An Array is a Name, the Shape of one row, and Numbers row by row, which may be the codes of Levels of text.
type Array = data.Array

// FromArrays returns the rows of arrays that stand side by side.
func FromArrays(arrays ...Array) Data { return Data{Arrays: arrays} }

// request returns what the model asks of the data.
func (m *Model) request(d Data, set map[string]string) (data.Request, error) {
	declared, err := m.file.Variables(set)
	request := d.Request
	request.Formats = plugin.All[data.Format](m.registry)
	request.Variables = nil
	for _, v := range declared {
		request.Variables = append(request.Variables, data.Variable{Name: v.Name, Size: v.Size, Scalar: v.Scalar})
	}
	return request, err
}

func (d Data) load(ctx context.Context, request data.Request) (*data.Set, error) {
	switch {
	case d.holds(request):
		return d.held.copy(), nil
	case d.Matrix != nil && len(d.Files) > 0:
		return nil, errors.New("the data has both files and a matrix: give one or the other")
	case d.Arrays != nil && (d.Matrix != nil || len(d.Files) > 0):
		return nil, errors.New("the data has arrays beside files or a matrix: give only one of them")
	case d.Arrays != nil:
		return data.FromArrays(ctx, d.Arrays, request)
	case !value.IsNil(d.Matrix):
		return data.FromMatrix(d.Matrix, d.Names, request)
	case len(d.Files) == 0:
		return nil, ErrNoData
	}
	return data.Load(ctx, d.Files, request)
}
