package msd

import (
	"context"
	"errors"

	"gonum.org/v1/gonum/mat"

	"msd/runtime/data"
)

// Data says where the observations are. Nothing is read until a model needs it.
type Data struct {
	Files []string // read one after another; "-" is standard input

	Matrix mat.Matrix // instead of files, with a row for each observation
	Names  []string   // of its columns, or nil

	// Request chooses columns and rows. The model fills in its Variables.
	data.Request
}

// Files returns the data in files of any supported format.
func Files(paths ...string) Data { return Data{Files: paths} }

// FromMatrix returns the rows of m, whose columns may be named.
func FromMatrix(m mat.Matrix, names ...string) Data { return Data{Matrix: m, Names: names} }

// request returns what the model asks of the data.
func (m *Model) request(d Data, set map[string]string) (data.Request, error) {
	declared, err := m.file.Variables(set)
	request := d.Request
	request.Variables = nil
	for _, v := range declared {
		request.Variables = append(request.Variables, data.Variable{Name: v.Name, Size: v.Size, Scalar: v.Scalar})
	}
	return request, err
}

// load reads the rows of the model's variables.
func (m *Model) load(ctx context.Context, d Data, set map[string]string) (*data.Set, error) {
	request, err := m.request(d, set)
	switch {
	case err != nil:
		return nil, err
	case d.Matrix != nil:
		return data.FromMatrix(d.Matrix, d.Names, request)
	case len(d.Files) == 0:
		return nil, errors.New("there is no data: give a file or a matrix")
	}
	return data.Load(ctx, d.Files, request)
}
