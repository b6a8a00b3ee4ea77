package suggest

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestClosest(t *testing.T) {
	names := []string{"mu", "sigma", "sigmoid", "μ", "K", "logsumexp"}
	for name, want := range map[string]string{
		"sigam": "sigma", "Sigma": "sigma", "sigmod": "sigmoid", "k": "K", "\u00b5": "μ",
		"log_sum_exp": "logsumexp", "y": "", "nu": "", "variance": "", "mu": "",
	} {
		got, ok := Closest(name, names)
		assert.Equal(t, want, got, name)
		assert.Equal(t, want != "", ok, name)
	}
}

func TestHint(t *testing.T) {
	assert.Equal(t, `; did you mean "dksd"?`, Hint("dkds", []string{"dsm", "dksd"}))
	assert.Empty(t, Hint("mle", []string{"dsm", "dksd"}))
}
