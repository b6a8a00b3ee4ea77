package path_test

import (
	"testing"

	"msd/internal/minimise"
	"msd/internal/path"

	"github.com/stretchr/testify/require"
)

func BenchmarkTruncatedGaussian(b *testing.B) {
	p := problem(b, truncated, positive(chain(1, 100, 10_000)))
	for b.Loop() {
		_, err := minimise.Run(b.Context(), task(p, matching(b, p)))
		require.NoError(b, err)
	}
}

func BenchmarkPath(b *testing.B) {
	source, x := truncated+lasso, positive(chain(1, 100, 1000))
	p := problem(b, source, x)
	for b.Loop() {
		follow(b, p, source, path.Path{})
	}
}
