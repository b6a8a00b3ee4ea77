package tests

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd"
)

// These were written by release 0.1.0 with no method named, when the default was dsm.
func TestFitsUnderAnEarlierDefaultKeepTheirMethod(t *testing.T) {
	t.Chdir("..") // where they were made
	for _, name := range []string{"format1-default.json", "format1-path.json"} {
		path := "tests/testdata/saved/" + name
		saved, err := os.ReadFile(path)
		require.NoError(t, err)
		fit, err := msd.ReadFit(saved)
		require.NoError(t, err)
		again, err := json.Marshal(fit)
		require.NoError(t, err)
		assert.JSONEq(t, string(saved), string(again))

		model, err := msd.Compile("edited.msd", "# A comment\n"+fit.Model.Text)
		require.NoError(t, err)
		at, options, err := model.At(path, msd.Options{})
		require.NoError(t, err)
		evaluation, err := model.Eval(t.Context(), msd.Files(fit.Data.Files...), at, options)
		require.NoError(t, err)
		assert.Equal(t, "dsm", evaluation.Method)
		assert.InEpsilon(t, float64(fit.Objective), float64(evaluation.Objective), 1e-9)

		repeated, err := model.Fit(t.Context(), msd.Files(fit.Data.Files...), fit.Settings)
		require.NoError(t, err)
		assert.Equal(t, "dsm", repeated.Method)
	}
}

func TestModelsAreComparedByMeaning(t *testing.T) {
	const (
		same, refused = "", "another model"

		normal = "data x: real; param m: real; param s: positive; "
		line   = "data y: real; given z: real[2]; param m: real; param s: positive; "
		square = "logp = -(x - m)^2 / s"
	)
	for _, c := range []struct{ before, now, says string }{
		{normal + square, normal + "logp = (2 * m * x - x^2) / s - log(s)", same},
		{normal + square, strings.ReplaceAll(normal+square, "x", "height"), same},
		{normal + square, normal + square + "; method = sm", same},
		{normal + square, normal + "logp = -(x - m)^2 / s^2", refused},
		{normal + square, normal + "logp = -(x - s)^2 / m", refused},
		{normal + square, normal + "logp = -(x - m)^2 / s * 1.0001", refused},
		{normal + square, normal + "logp = where(x > 1000, -x, -(x - m)^2 / s)", refused},
		{normal + square, normal + square + "; support = x + 10", refused},
		{normal + square, normal + square + " + k * x; param k: real", refused},
		{normal + square, strings.Replace(normal, "m: real", "m: positive", 1) + square, "m was real"},
		{normal + square, normal + square + "; penalty = m^2", "another penalty"},
		{normal + square, normal + square + "; method = ksd", "another method"},
		{normal + square + "; diffusion = 1 / (1 + x^2)", normal + square + "; diffusion = exp(-log1p(x * x))", same},
		{normal + square + "; kernel(u, v) = imq(u, v, 2)", normal + square + "; kernel(a, b) = 2 / sqrt(4 + (a - b)^2)", same},
		{normal + square + "; kernel(u, v) = imq(u, v, 1)", normal + square + "; kernel(u, v) = imq(u, v)", "another kernel"},
		{normal + "logp = -softplus(x - m) * s + x", normal + "logp = x - s * log(1 + exp(x - m))", same},
		{normal + "logp = logsumexp([-(x - m)^2, -x^2 / s])", normal + "logp = log(exp(-(x - m)^2) + exp(-x^2 / s))", same},
		{line + "logp = -(y - m * z[1] - z[2])^2 / s", line + "logp = -(y - dot([m, 1], z))^2 / s + z[1]", same},
		{line + "logp = -(y - m * z[1] - z[2])^2 / s", line + "logp = -(y - m * z[2] - z[1])^2 / s", refused},
		{"data x: angle; param m: real; param s: positive; logp = s * cos(x - m)",
			"data x: angle; param m: real; param s: positive; logp = s * (cos(x) * cos(m) + sin(x) * sin(m))", same},
		{"data x: binary[2]; param m: real; param s: positive; logp = m * x[1] + s * x[1] * x[2]",
			"data x: binary[2]; param m: real; param s: positive; logp = m * x[1]^2 + s * min(x)", same},
		{"data x: count; param m: real; param s: positive; logp = m * x - s * lgamma(x + 1)",
			"data x: count; param m: real; param s: positive; logp = log(m) * x - s * lgamma(x + 1)", refused},
		{"data x: simplex[3]; param m: real; param s: positive; logp = m * x[1] + s * x[2]",
			"data x: simplex[3]; param m: real; param s: positive; logp = m * x[1] + s * (1 - x[1] - x[3])", same},
	} {
		fit := &msd.Fit{Method: "sm", Model: msd.Source{Name: "before.msd", Text: c.before}, Estimate: msd.Values{"m": msd.Number(0.7), "s": msd.Number(1.9)}}
		model, err := msd.Compile("now.msd", c.now)
		require.NoError(t, err, c.now)
		options, changes, err := model.Replay(fit, msd.Options{})
		switch c.says {
		case refused:
			assert.ErrorContains(t, err, refused, c.now)
		case same:
			assert.NoError(t, err, c.now)
			assert.Empty(t, changes, c.now)
			assert.Equal(t, "sm", options.Method, c.now)
		default:
			assert.NoError(t, err, c.now)
			assert.Contains(t, strings.Join(changes, "\n"), c.says, c.now)
		}
	}
}
