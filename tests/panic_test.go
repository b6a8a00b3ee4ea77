package tests

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd"
	"msd/lang"
	"msd/runtime/study"
	"msd/symbolic"
)

// fragileModel returns a model whose density and score call a plugin, which panics once *broken is set.
func fragileModel(t *testing.T, broken *bool) *msd.Model {
	grow := &symbolic.Primitive{Name: "grow", Arity: 1}
	grow.Eval = symbolic.Unary(func(x float64) float64 {
		if *broken {
			panic("the plugin is broken")
		}
		return math.Exp(x)
	})
	grow.Derivative = func(args []symbolic.Expr, _ int) symbolic.Expr { return grow.Of(args[0]) }
	const source = "data x: real\nparam mu: real\nlogp = -grow((x - mu) / 20) - grow((mu - x) / 20)"
	model, err := msd.Compile("m.msd", source, lang.Elementwise(grow, "exp"))
	require.NoError(t, err)
	return model
}

func TestAPanicComesBackAsAnError(t *testing.T) {
	broken := false
	model, at := fragileModel(t, &broken), msd.Values{"mu": msd.Number(0)}
	fit, err := model.Fit(t.Context(), normalData(1, 50), msd.Options{})
	require.NoError(t, err)

	broken = true
	_, err = model.Fit(t.Context(), normalData(1, 50), msd.Options{})
	assert.ErrorContains(t, err, "the plugin is broken")
	_, err = model.Sample(t.Context(), msd.Data{}, at, 10, msd.Options{})
	assert.ErrorContains(t, err, "the plugin is broken")
	_, err = model.Study(t.Context(), at, study.Design{Replicates: 2, Rows: "10"}, msd.Options{})
	assert.ErrorContains(t, err, "the plugin is broken")
	_, err = fit.Report(t.Context())
	assert.ErrorContains(t, err, "the plugin is broken")
}
