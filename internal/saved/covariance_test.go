package saved

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/internal/value"
)

func TestCovarianceIsWrittenAndReadAsPackageJSONWould(t *testing.T) {
	const n = 150
	covariance := value.Value{Shape: []int{n, n}, Data: make([]float64, n*n)}
	for k := range covariance.Data {
		covariance.Data[k] = math.Log(float64(k) - 1.5) // NaN at first
	}
	namesake := value.Values{covarianceKey: {Data: []float64{1}}}
	fit := &Fit{Format: Format, Note: `"covariance":null`, Estimate: namesake, Covariance: covariance}
	want, err := json.Marshal(fit)
	require.NoError(t, err)
	var written, indented bytes.Buffer
	require.NoError(t, fit.Write(&written))
	require.Equal(t, string(want)+"\n", written.String())

	require.NoError(t, json.Indent(&indented, want, "", " "))
	for _, text := range []*bytes.Buffer{&written, &indented} {
		read, err := Read(text)
		require.NoError(t, err)
		assert.Equal(t, covariance.Shape, read.Covariance.Shape)
		assert.Equal(t, covariance.Data[2:], read.Covariance.Data[2:])
		assert.True(t, math.IsNaN(read.Covariance.Data[0]))
	}
}

func TestDamagedCovarianceIsRefused(t *testing.T) {
	for _, rest := range []string{"[[1,2],[3]]}", "[[1,2],[3,4]", "[[1,2],[3,4]]", "[[1,2],[3,x]]}", "[[1,2][3,4]]}", "[[1,2],[3,Inf]]}", "[[1,2],[3,4],]}"} {
		_, err := Read(strings.NewReader(`{"format":1,"estimate":{"a":1},"covariance":` + rest))
		assert.Error(t, err, rest)
	}
}

func TestAParameterMayBeCalledCovariance(t *testing.T) {
	values, fit, err := ReadValues("at", `{"covariance": [[2, 1], [1, 3]], "mu": 4}`)
	require.NoError(t, err)
	assert.Nil(t, fit)
	assert.Equal(t, value.Values{"covariance": {Shape: []int{2, 2}, Data: []float64{2, 1, 1, 3}}, "mu": {Data: []float64{4}}}, values)
}
