package fit

import (
	"context"

	"gonum.org/v1/gonum/mat"

	"msd/diag"
	"msd/internal/dependence"
	"msd/runtime/objective"
)

// AssumesIndependence reports whether the rows have an order, and nothing was said of their dependence.
func (in Input) AssumesIndependence() bool {
	return in.Options.Lags == "" && !in.Dependent() && in.Sample.Frequencies() == nil
}

// WarnOfOrder says that the rows look like a series, with what follows from that.
func WarnOfOrder(consequence string) *diag.Message {
	return diag.Errorf("each row is correlated with the next in the file, so %s: use %v for a series, or %v for rows that come in groups",
		consequence, diag.Set("lags", "auto"), clusterOption)
}

// checkOrder warns if the gradients of the first rows show that they are not independent.
func (e Estimate) checkOrder(ctx context.Context) ([]*diag.Message, error) {
	if !e.AssumesIndependence() {
		return nil, nil
	}
	first := objective.Sample{Rows: e.head}
	if e.Sample.Stream == nil {
		first.Rows = e.Sample.Slice(0, min(e.Sample.N, dependence.SerialRows))
	}
	points := &first
	if e.Sample.Stream == nil && first.N == e.Sample.N || e.Objective.Traits().Pairs {
		points = nil // The objective may have these already.
	}
	gradients, err := e.task.Objective.RowGradients(ctx, e.found.Theta, points)
	if err != nil {
		return nil, err
	}
	if !dependence.LooksSerial(e.Model, first.Rows, gradients.Slice(0, first.N, 0, len(e.found.Theta)).(*mat.Dense)) {
		return nil, nil
	}
	return []*diag.Message{WarnOfOrder("the standard errors are probably too small")}, nil
}
