package saved

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/internal/value"
)

func TestDamagedFitsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"estimate": {"a": 1}, "reports": [{"name": "r", "estimate": [1, 2], "stderr": 1}]}`: "the errors of r",
		`{"estimate": {"K": 1}, "parameters": [{"name": "K", "type": "spd"}]}`:                "K is not a matrix",
	} {
		_, _, err := ReadValues("at", text)
		assert.ErrorContains(t, err, want)
	}
}

func TestAParameterMayBeCalledEstimate(t *testing.T) {
	values, fit, err := ReadValues("at", `{"estimate": 1, "format": 2}`)
	require.NoError(t, err)
	assert.Nil(t, fit)
	assert.Equal(t, value.Values{"estimate": value.Number(1), "format": value.Number(2)}, values)
}

func BenchmarkRead(b *testing.B) {
	const size = 1900
	random, entries := rand.New(rand.NewPCG(1, 1)), make([]float64, size*size)
	for k := range entries {
		entries[k] = random.NormFloat64() / size
	}
	fit := Fit{Estimate: value.Values{"a": value.Vector(entries[:size]...)}, Covariance: value.Value{Shape: []int{size, size}, Data: entries}}
	var text bytes.Buffer
	require.NoError(b, fit.Write(&text))
	for b.Loop() {
		_, err := Read(bytes.NewReader(text.Bytes()))
		require.NoError(b, err)
	}
}
