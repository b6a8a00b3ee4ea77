package infer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/stat/distuv"
)

func TestMarginsCoverForEveryBiasUpToTheBound(t *testing.T) {
	const stderr = 2
	for _, shift := range []float64{0, 0.1, -1, 3, -50} {
		below, above := pivot{scale: stderr, bound: shift}.margins(0.95)
		coverage := func(share float64) float64 {
			errors := distuv.Normal{Mu: -share * shift, Sigma: stderr}
			return errors.CDF(below) - errors.CDF(-above)
		}
		assert.InDelta(t, 0.95, coverage(0), 1e-9)
		assert.InDelta(t, 0.95, coverage(1), 1e-9)
		assert.GreaterOrEqual(t, coverage(0.5), 0.95-1e-9)
	}
}
