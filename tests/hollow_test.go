package tests

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"msd"
)

// A matrix without its diagonal, beside a vector for that diagonal, is the same model as one whole matrix.
func TestMatrixReadThroughOffdiag(t *testing.T) {
	const head, d = "data x: real[d]\nparam K: symmetric[d]\n", 4
	for _, method := range []string{"sm", "ksd", "cd"} {
		data, options := msd.Files("../examples/graphical.csv"), msd.Options{Method: method}
		whole := fitText(t, head+"logp = -dot(x, K @ x) / 2", data, options)
		split := fitText(t, head+"param b: real[d] = 1\nlogp = -dot(x, offdiag(K) @ x) / 2 - dot(b, x^2) / 2", data, options)
		assert.Equal(t, []string{"K[2, 1]", "K[3, 1]", "K[3, 2]", "K[4, 1]", "K[4, 2]", "K[4, 3]", "b[1]"}, split.Labels[:7])
		for _, values := range [][2]msd.Values{{whole.Estimate, split.Estimate}, {whole.StdErr, split.StdErr}} {
			joined := values[1]["K"].Dense()
			for k := range d {
				assert.Zero(t, joined.At(k, k))
				joined.Set(k, k, values[1]["b"].Data[k])
			}
			assert.InDeltaSlice(t, values[0]["K"].Data, joined.RawMatrix().Data, 1e-5, method)
		}
	}
}
