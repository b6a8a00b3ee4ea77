// Package modeltest builds problems from model text, for tests.
package modeltest

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"msd/codegen"
	"msd/lang"
	"msd/plugin"
	"msd/runtime/objective"
	"msd/stdlib/domains"
	"msd/stdlib/functions"
	"msd/stdlib/modules"
	"msd/stdlib/params"
)

// Problem returns the model with the given columns of each variable, and of objective.Weight if they are weighted.
func Problem(tb testing.TB, source string, columns map[string][][]float64, more ...plugin.Plugin) *objective.Problem {
	tb.Helper()
	registry, err := plugin.NewRegistry(slices.Concat(functions.Plugins(), modules.Plugins(), domains.Plugins(), params.Plugins(), more)...)
	require.NoError(tb, err)
	file, err := lang.Parse(registry, "model.msd", []byte(source))
	require.NoError(tb, err)
	sample := objective.Sample{Rows: codegen.Rows{Columns: columns}}
	for _, variable := range columns {
		sample.N = len(variable[0])
	}
	model, err := file.Elaborate(lang.Inputs{Columns: columns, Weights: sample.Weights()})
	require.NoError(tb, err)
	return &objective.Problem{Model: model, Layout: objective.ModelLayout(model), Sample: sample, Statistic: objective.U}
}

// Normal returns d columns of n independent normal draws.
func Normal(seed uint64, d, n int, mean, sd float64) [][]float64 {
	random, columns := rand.New(rand.NewPCG(seed, 0)), codegen.NewColumns(d, n)
	for _, column := range columns {
		for row := range column {
			column[row] = mean + sd*random.NormFloat64()
		}
	}
	return columns
}
