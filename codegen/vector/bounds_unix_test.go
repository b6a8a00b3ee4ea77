//go:build unix

package vector

import (
	"os"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// fenced returns a page of ones between two pages that fault when touched.
func fenced(t *testing.T) []float64 {
	t.Helper()
	size := os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, 3*size, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(memory)) })
	require.NoError(t, unix.Mprotect(memory[size:2*size], unix.PROT_READ|unix.PROT_WRITE))
	page := unsafe.Slice((*float64)(unsafe.Pointer(&memory[size])), size/8)
	for i := range page {
		page[i] = 1
	}
	return page
}

func TestNothingIsTouchedOutsideTheSlices(t *testing.T) {
	b := NewBuilder()
	b.AddTo(0, b.Mul(b.Column(0), b.Uniform(0)))
	b.Sum(0, b.Column(0))
	ones, out, sums := fenced(t), fenced(t), fenced(t)
	first := func(page []float64, n int) []float64 { return page[:n] }
	last := func(page []float64, n int) []float64 { return page[len(page)-n:] }
	forEachBackend(t, func(t *testing.T, backend Backend) {
		runner := newRunner(t, b, backend)
		for n := 1; n <= 70; n++ {
			for _, edge := range []func([]float64, int) []float64{first, last} {
				clear(out)
				clear(sums)
				runner.Run(0, n, [][]float64{edge(ones, n)}, edge(ones, 1), [][]float64{edge(out, n)}, edge(sums, 1))
				require.Equal(t, edge(ones, n), edge(out, n))

				matrix := func(page []float64, rows, cols int) Matrix { return Matrix{edge(page, rows*cols), rows, cols, cols} }
				backend.MulAdd(matrix(out, 1, n), matrix(ones, 1, 3), matrix(ones, 3, n))
				require.Equal(t, slices.Repeat([]float64{4}, n), edge(out, n))
				backend.MulAddNT(matrix(sums, 1, 1), matrix(ones, 1, n), matrix(ones, 1, n))
				require.Equal(t, []float64{float64(2 * n)}, edge(sums, 1))
			}
		}
	})
}
