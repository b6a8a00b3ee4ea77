package estimators_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"msd/internal/modeltest"
	"msd/runtime/objective"
	"msd/stdlib/estimators"
)

func TestTheFirstOffer(t *testing.T) {
	const normal = "data x: real; param a: positive; logp = -a * x^2"
	for source, want := range map[string]string{
		normal: "dsm",
		normal + "; kernel(u, v) = imq(u, v, scale = 1)": "dksd",
		"data x: binary; param a: real; logp = a * x":    "",
	} {
		model := modeltest.Problem(t, source, nil).Model
		first, highest := "", 0
		for _, p := range estimators.Plugins() {
			est := p.(objective.Estimator)
			if est.Default == nil {
				continue
			}
			if rank, _ := est.Default(model); rank > highest {
				first, highest = est.Name, rank
			}
		}
		assert.Equal(t, want, first, source)
	}
}
