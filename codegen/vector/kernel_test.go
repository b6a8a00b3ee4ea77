package vector

import (
	"io"
	"math/rand/v2"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDefaultObeysTheEnvironment(t *testing.T) {
	choose := func(name string) (Backend, error) {
		t.Setenv("MSD_BACKEND", name)
		return Default()
	}
	backend, err := choose("")
	require.NoError(t, err)
	assert.Equal(t, Backends()[0], backend)
	for _, want := range []Backend{Portable, AVX2, AVX512, NEON} {
		backend, err = choose(want.String())
		if slices.Contains(Backends(), want) {
			require.NoError(t, err)
			assert.Equal(t, want, backend)
			continue
		}
		require.ErrorContains(t, err, "cannot run on this machine")
		_, err = NewBuilder().Compile(want)
		require.ErrorContains(t, err, "cannot run on this machine")
	}
	_, err = choose("sse")
	assert.ErrorContains(t, err, `MSD_BACKEND="sse" names no back end`)
}

func TestRunRefusesShortSlices(t *testing.T) {
	b := NewBuilder()
	b.AddTo(0, b.Column(0))
	b.Sum(1, b.Uniform(1))
	long, short := [][]float64{make([]float64, 2)}, [][]float64{make([]float64, 1)}
	forEachBackend(t, func(t *testing.T, backend Backend) {
		r := newRunner(t, b, backend)
		assert.PanicsWithValue(t, "vector: input column 0 is missing or has fewer than 2 rows",
			func() { r.Run(0, 2, short, long[0], long, long[0]) })
		assert.Panics(t, func() { r.Run(0, 2, long, long[0], nil, long[0]) })
		assert.Panics(t, func() { r.Run(0, 2, long, short[0], long, long[0]) })
		assert.Panics(t, func() { r.Run(0, 2, long, long[0], long, short[0]) })
		assert.Panics(t, func() { r.Run(-1, 2, long, long[0], long, long[0]) })
	})
}

// Lanes beyond the last row hold zeros, whose reciprocals would make a sum infinite.
func TestSumsCoverExactlyTheRange(t *testing.T) {
	b := NewBuilder()
	const sums = 40 // more than fit in registers
	for k := range sums {
		b.Sum(k, b.Div(b.Const(float64(k)), b.Column(0)))
	}
	halves := [][]float64{slices.Repeat([]float64{0.5}, 10_000)}
	forEachBackend(t, func(t *testing.T, backend Backend) {
		runner := newRunner(t, b, backend)
		for _, rows := range append(rand.New(rand.NewPCG(6, 6)).Perm(140), 9_997) {
			got := make([]float64, sums)
			runner.Run(3, 3+rows, halves, nil, nil, got)
			for k := range got {
				require.InDelta(t, float64(2*k*rows), got[k], 0, "sum %d over %d rows", k, rows)
			}
		}
	})
}

type workload struct {
	builder  *Builder
	inputs   [][]float64
	uniforms []float64
}

func newWorkload(b *Builder, rows, columns int) workload {
	rng := rand.New(rand.NewPCG(7, 7))
	w := workload{builder: b, uniforms: randomNumbers(rng, 2*columns*columns+50)}
	w.uniforms[3] = 0.5
	for range columns {
		w.inputs = append(w.inputs, randomNumbers(rng, rows))
	}
	return w
}

// run returns the sums and then the outputs.
func (w workload) run(r *Runner) []float64 {
	rows, outputs, sums := len(w.inputs[0]), make([][]float64, 12), make([]float64, len(w.uniforms))
	for k := range outputs {
		outputs[k] = make([]float64, rows)
	}
	r.Run(0, rows, w.inputs, w.uniforms, outputs, sums)
	return append(sums, slices.Concat(outputs...)...)
}

func built(build func(*Builder)) *Builder {
	b := NewBuilder()
	build(b)
	return b
}

// manyLive keeps every one of n values live until all are computed.
func manyLive(n int) *Builder {
	b := NewBuilder()
	values := []Value{b.Column(0)}
	for i := range n {
		values = append(values, b.Sub(b.Mul(values[i], b.Column(1)), b.Uniform(i%50)))
	}
	for i, v := range values {
		b.Sum(i%3, b.Mul(v, values[n]))
	}
	return b
}

func TestBackendsAgreeOnTypicalAndHugePrograms(t *testing.T) {
	for name, w := range map[string]workload{
		"imq":      newWorkload(built(imqPairs), 1001, 3),
		"gaussian": newWorkload(built(gaussianPairs), 1001, 18),
		"mixture":  newWorkload(built(mixture), 1001, 1),
		"narrow":   newWorkload(built(layers(5)), 1001, 5),
		"wide":     newWorkload(built(layers(101)), 301, 101),
		"spills":   newWorkload(manyLive(500), 77, 2),
		"huge":     newWorkload(manyLive(60_000), 11, 2),
	} {
		want := w.run(newRunner(t, w.builder, Portable))
		for _, backend := range Backends() {
			requireClose(t, want, w.run(newRunner(t, w.builder, backend)), 1e-9, name+" on "+backend.String())
		}
	}
}

// Profiling and preemption send signals that land in machine code, while the collector frees other kernels.
func TestRunnersSurviveSignalsAndGiveTheSameBits(t *testing.T) {
	if pprof.StartCPUProfile(io.Discard) == nil {
		defer pprof.StopCPUProfile()
	}
	w := newWorkload(built(layers(16)), 2001, 16)
	kernel, err := w.builder.Compile(Backends()[0])
	require.NoError(t, err)
	want := w.run(kernel.NewRunner())
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for range 20 {
				runner := kernel.NewRunner()
				for range 5 {
					assert.True(t, slices.Equal(want, w.run(runner)))
				}
				_, err := w.builder.Compile(Backends()[0])
				assert.NoError(t, err)
				runtime.GC()
			}
		})
	}
	workers.Wait()
}
