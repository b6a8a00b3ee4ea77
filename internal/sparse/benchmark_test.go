package sparse_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"msd/internal/sparse"
)

func BenchmarkTruncatedGaussian(b *testing.B) {
	p := problem(b, truncated, positive(chain(1, 100, 10_000)))
	for b.Loop() {
		_, err := sparse.Minimise(b.Context(), p, matching(b, p), options)
		require.NoError(b, err)
	}
}

func BenchmarkPath(b *testing.B) {
	source, x := truncated+lasso, positive(chain(1, 100, 1000))
	p := problem(b, source, x)
	for b.Loop() {
		follow(b, p, source, sparse.Path{})
	}
}
