package data

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/expression"
)

// needsAllRows reports whether no row can be finished until all have been read.
func (r Request) needsAllRows() bool {
	hasFactor := func(formula string) bool { return slices.Contains(expression.Tokens(formula), "factor") }
	return r.SamplingWeights != "" || slices.ContainsFunc(slices.Collect(maps.Values(r.Bind)), hasFactor)
}

// Settle returns the request with what Scan must know in advance: the levels of factors, and the mean sampling weight.
// If there are any, that takes a pass over the files.
func Settle(ctx context.Context, paths []string, req Request) (Request, error) {
	if req.settled || !req.needsAllRows() {
		return req, nil
	}
	r := &reader{req: req, yield: func(*reader) error { return nil }}
	err := r.readFiles(ctx, paths)
	if err == nil {
		_, req.Levels, err = r.choice.bindings(req)
	}
	req.settled, req.meanWeight = true, r.weights.sum/float64(r.summary.Rows)
	return req, err
}

// weightSums add up the sampling weights, and their squares.
type weightSums struct{ sum, squares float64 }

func (w *weightSums) add(weight float64) {
	w.sum += weight
	w.squares += weight * weight
}

// effective returns Kish's effective number of rows.
func (w weightSums) effective() float64 { return w.sum * w.sum / w.squares }

// take empties the store into a set.
func (r *reader) take() (*Set, error) {
	r.summary.TotalWeight = r.weights.sum
	if r.req.census || r.req.part && r.store.n == 0 {
		return r.summaryAlone(), nil
	}
	var err error
	if r.summary.Variables, r.summary.Levels, err = r.choice.bindings(r.req); err != nil {
		return nil, err
	}
	width := 0
	for _, v := range r.summary.Variables {
		width += len(v.Columns)
	}
	if r.store.n > MaxValues/width {
		return nil, fmt.Errorf("the indicators of the factors take the data past the limit of %d numbers in memory: join some levels", MaxValues)
	}
	s := &Set{N: r.store.n, Values: map[string][][]float64{}, LeftOut: r.leftOut, Absence: r.choice.absence, places: r.store.places}
	columns := r.store.join()
	r.store = store{}
	for i, v := range r.req.Variables {
		for _, source := range r.choice.sources[i] {
			if source.labels == nil {
				s.Values[v.Name] = append(s.Values[v.Name], columns[0])
			} else {
				s.Values[v.Name] = append(s.Values[v.Name], source.labels.indicators(columns[0])...)
			}
			columns = columns[1:]
		}
	}
	if r.choice.cluster != nil {
		s.Clusters, columns = columns[0], columns[1:]
		r.summary.Clusters = len(r.choice.cluster.labels.names)
	}
	if r.choice.weights != nil {
		s.Weights = columns[0]
	}
	if r.req.SamplingWeights != "" {
		floats.Scale(1/cmp.Or(r.req.meanWeight, r.weights.sum/float64(s.N)), s.Weights)
		r.summary.EffectiveRows = r.weights.effective()
	}
	s.Summary = r.summary
	return s, nil
}
