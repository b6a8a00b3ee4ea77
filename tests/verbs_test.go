package tests

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd"
)

var (
	columnClaim    = regexp.MustCompile(`^near\(r\['columns'\]\[r\['names'\]\.index\('(\w+)'\)\], (.*)\)$`)
	posteriorClaim = regexp.MustCompile(`^near\(r\['(mean|sd)'\]\['(\w+)'\], (.*), (.*)\)$`)
)

func number(t *testing.T, text string) float64 {
	x, err := strconv.ParseFloat(text, 64)
	require.NoError(t, err)
	return x
}

// checkVerb runs a reference case of a command other than fit.
func (r run) checkVerb(t *testing.T, folder string) {
	var models []*msd.Model
	for _, path := range paths(t, folder, r.Model, "model.msd") {
		model, err := msd.Open(path)
		require.NoError(t, err)
		models = append(models, model)
	}
	data, options := msd.Files(paths(t, folder, r.Data, "data.csv")...), msd.Options{Method: r.Method}
	switch r.Verb {
	case "predict":
		at, _, err := msd.ReadValues(r.Args[1])
		require.NoError(t, err)
		prediction, err := models[0].Predict(t.Context(), data, at, options)
		require.NoError(t, err)
		for _, claim := range r.Holds {
			var want []float64
			parts := columnClaim.FindStringSubmatch(claim)
			require.NoError(t, json.Unmarshal([]byte(parts[2]), &want))
			agree(t, parts[1], want, prediction.Column(parts[1]), 1e-10, 0)
		}
	case "compare":
		comparison, err := msd.Compare(t.Context(), models, data, options)
		require.NoError(t, err)
		assert.Equal(t, r.Holds[0], fmt.Sprintf("r['best'] == '%s'", filepath.Base(comparison.Best)))
		var level float64
		_, err = fmt.Sscanf(r.Holds[1], "r['p_value'] < %g", &level)
		require.NoError(t, err)
		assert.Less(t, float64(comparison.PValue), level)
	default:
		require.Equal(t, "posterior", r.Verb)
		var settings msd.PosteriorOptions
		if r.Args != nil {
			settings.Beta = number(t, r.Args[1])
		}
		p, err := models[0].Posterior(t.Context(), data, settings, options)
		require.NoError(t, err)
		for _, claim := range r.Holds {
			parts := posteriorClaim.FindStringSubmatch(claim)
			assert.InEpsilon(t, number(t, parts[3]), map[string]msd.Values{"mean": p.Mean, "sd": p.SD}[parts[1]][parts[2]].Float(), number(t, parts[4]), claim)
		}
	}
}
