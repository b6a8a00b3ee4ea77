package compare

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"msd/diag"
	"msd/internal/fit"
	"msd/runtime/data"
	"msd/runtime/objective"
)

const (
	// leastRows are the fewest whose scores can show their own spread.
	leastRows = 10
	// maxNumbers bounds the rows' gradients that are held for all the models, to 1 GB, and twice as much again for their effect on the estimates.
	maxNumbers = 1 << 27
)

// read joins each model to the rows that all of them can use, and refuses models whose scores would not be comparable.
func read(ctx context.Context, requests []fit.Request) ([]*candidate, error) {
	if len(requests) < 2 {
		return nil, errors.New("a comparison needs at least two models")
	}
	candidates, err := readEach(ctx, requests, nil)
	skipsOthers := func(c *candidate) bool { return c.Summary.Skipped != candidates[0].Summary.Skipped }
	if err == nil && slices.ContainsFunc(candidates, skipsOthers) {
		candidates, err = readEach(ctx, requests, requests)
	}
	if err != nil {
		return nil, err
	}
	width := 0
	for _, c := range candidates {
		if err := checkComparable(candidates[0], c); err != nil {
			return nil, fmt.Errorf("%s and %s cannot be compared, since %w", candidates[0].File.Name, c.File.Name, err)
		}
		if c.Layout.Size() > fit.MaxStdErr {
			return nil, c.named(fmt.Errorf("a comparison takes models of at most %d parameters, and this has %d", fit.MaxStdErr, c.Layout.Size()))
		}
		width += 1 + c.Layout.Size()
	}
	n := candidates[0].Sample.Total()
	switch {
	case n < leastRows:
		return nil, fmt.Errorf("a comparison needs at least %d rows, to see how the scores vary, and there are %g", leastRows, n)
	case n*float64(width) > maxNumbers:
		return nil, diag.Errorf("with so many parameters a comparison takes at most %d observations, and there are %.0f: choose fewer with %v", maxNumbers/width, n, diag.Option("where"))
	}
	for _, c := range candidates {
		c.writeOutRepeats()
	}
	return candidates, nil
}

// readEach also reads the covariates of some others, so that it skips the rows that those lack.
func readEach(ctx context.Context, requests, others []fit.Request) (candidates []*candidate, err error) {
	for k, request := range requests {
		request.Options.Stream = fit.No
		if others != nil {
			request.Data.Load = withCovariatesOf(others, request.Data.Load)
		}
		input, err := fit.Read(ctx, request)
		if err != nil {
			return nil, diag.Errorf("%s: %w", request.File.Name, err)
		}
		candidates = append(candidates, &candidate{Ranked: Ranked{Index: k}, Input: input})
	}
	return candidates, nil
}

type loader = func(context.Context, data.Request) (*data.Set, error)

func withCovariatesOf(others []fit.Request, load loader) loader {
	return func(ctx context.Context, own data.Request) (*data.Set, error) {
		all := own
		all.Variables, all.Bind = slices.Clone(own.Variables), map[string]string{}
		maps.Copy(all.Bind, own.Bind)
		for _, other := range others {
			for _, v := range other.Data.Request.Variables[1:] {
				if slices.ContainsFunc(all.Variables, func(known data.Variable) bool { return known.Name == v.Name }) {
					continue
				}
				all.Variables = append(all.Variables, v)
				if formula, bound := other.Data.Request.Bind[v.Name]; bound {
					all.Bind[v.Name] = formula
				}
			}
		}
		set, err := load(ctx, all)
		if err != nil {
			return nil, err
		}
		for _, v := range all.Variables[len(own.Variables):] {
			delete(set.Values, v.Name)
		}
		set.Summary.Variables = set.Summary.Variables[:len(own.Variables)]
		return set, nil
	}
}

func checkComparable(a, b *candidate) error {
	x, y := a.Model.Data, b.Model.Data
	switch {
	case x.Space.Discrete != y.Space.Discrete:
		return fmt.Errorf("one is on %s and the other on %s, and a probability is not a density", x.Space.Name, y.Space.Name)
	case x.Space.Name != y.Space.Name && (!isBox(x.Space) || !isBox(y.Space)):
		return fmt.Errorf("one is a density on %s and the other on %s: declare the same domain in both", x.Space.Name, y.Space.Name)
	case a.Sample.N != b.Sample.N:
		return diag.Errorf("they keep different rows (%d and %d): choose the same rows for both with %v", a.Sample.N, b.Sample.N, diag.Option("where"))
	case !slices.EqualFunc(a.Sample.Columns[x.Name], b.Sample.Columns[y.Name], slices.Equal):
		return fmt.Errorf("they are models of different observations, %s and %s: give both the same columns, and put any transformation and its Jacobian in logp",
			diag.List("and", a.Summary.Variables[0].Columns), diag.List("and", b.Summary.Variables[0].Columns))
	}
	return nil
}

func (c *candidate) writeOutRepeats() {
	frequencies := c.Sample.Frequencies()
	for row := range c.Sample.N {
		c.origins = append(c.origins, row)
		for repeat := 1.0; frequencies != nil && repeat < frequencies[row]; repeat++ {
			c.origins = append(c.origins, row)
		}
	}
	c.observations = *c.Problem
	if frequencies != nil {
		c.observations.Sample = objective.Sample{Rows: c.Sample.Observations(len(c.origins), 0)}
	}
}
