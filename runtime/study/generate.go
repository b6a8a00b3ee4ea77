package study

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"

	"msd/codegen"
	"msd/diag"
	"msd/internal/mcmc"
	"msd/internal/value"
	"msd/lang"
	"msd/runtime/study/formula"
)

// errPoorMixing reports a replicate whose draws may not follow the model.
var errPoorMixing = diag.Errorf("the sampler's chains disagree, so the data may not follow the model: write a generator with %v", diag.Option("generate"))

// The independent uses of randomness in a replicate.
const (
	forFormulas = iota
	forSampler
	forContamination
	forFit
)

// source returns the random numbers for one use in one replicate.
func source(seed uint64, replicate, use int) *rand.Rand {
	var key [32]byte
	for k, word := range []uint64{seed, uint64(replicate), uint64(use)} {
		binary.LittleEndian.PutUint64(key[8*k:], word)
	}
	return rand.New(rand.NewChaCha8(key))
}

// sample returns a replicate's data.
func (s *setting) sample(ctx context.Context, seed uint64, replicate int) (codegen.Rows, error) {
	rows := codegen.Rows{N: s.n, Columns: map[string][][]float64{}}
	for _, v := range s.variables {
		rows.Columns[v.Name] = codegen.NewColumns(v.Size(), s.n)
	}
	scope := s.scope.Fork(source(seed, replicate, forFormulas))
	for row := range s.n {
		if err := s.assign(ctx, scope, s.generate, rows, row); err != nil {
			return rows, err
		}
	}
	if !assigns(s.generate, s.model.Data.Name) {
		draws, err := mcmc.Sample(ctx, s.model, mcmc.Request{Values: s.truth, Given: rows, Seed: source(seed, replicate, forSampler).Uint64()})
		if err != nil {
			return rows, fmt.Errorf("no data can be drawn from the model at the true values: %w", err)
		}
		rows.Columns[s.model.Data.Name] = draws.Columns
		if !draws.Mixed {
			return rows, errPoorMixing
		}
	}
	if s.bad == 0 {
		return rows, nil
	}
	random := source(seed, replicate, forContamination)
	scope = s.scope.Fork(random)
	for _, row := range random.Perm(s.n)[:s.bad] {
		clean := rows.Row(row)
		for _, v := range s.variables {
			scope.Set(v.Name, value.Value{Shape: v.Shape, Data: clean[v.Name]})
		}
		if err := s.assign(ctx, scope, s.contaminate, rows, row); err != nil {
			return rows, err
		}
	}
	return rows, nil
}

// assign runs the formulas in turn for one row, which they know as i.
func (s *setting) assign(ctx context.Context, scope *formula.Scope, list []assignment, rows codegen.Rows, row int) error {
	s.count(scope, "i", row)
	for _, a := range list {
		v := s.variables[slices.IndexFunc(s.variables, func(v lang.Variable) bool { return v.Name == a.name })]
		entries, err := s.entries(scope, a, v)
		if err != nil {
			return err
		}
		scope.Set(v.Name, value.Value{Shape: v.Shape, Data: entries})
		for j, column := range rows.Columns[v.Name] {
			column[row] = entries[j]
		}
	}
	return ctx.Err()
}

// entries returns a variable's value. A formula that gives a number is run for each coordinate, which it knows as j.
func (s *setting) entries(scope *formula.Scope, a assignment, v lang.Variable) (entries []float64, err error) {
	for j := range v.Size() {
		s.count(scope, "j", j)
		value, err := scope.Run(a.Formula)
		switch {
		case err != nil:
			return nil, err
		case len(value.Shape) == 0:
			entries = append(entries, value.Data[0])
		case len(value.Data) == v.Size() && j == 0:
			return value.Data, nil
		default:
			return nil, diag.Errorf("%v gives a list of %d, but %s has size %d", a.origin, len(value.Data), v.Name, v.Size())
		}
	}
	return entries, nil
}

// count sets a counter, from 1, unless the model or a sweep has taken its name.
func (s *setting) count(scope *formula.Scope, name string, k int) {
	if !s.scope.Has(name) && !assigns(s.generate, name) && s.model.Data.Name != name {
		scope.Count(name, k+1)
	}
}
