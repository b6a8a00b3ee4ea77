package sparse_test

import (
	"context"
	"math"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"msd/internal/modeltest"
	"msd/internal/penalty"
	"msd/internal/search"
	"msd/internal/sparse"
	"msd/runtime/objective"
	"msd/runtime/stein"
)

// An iterationCounter counts the checks for cancellation, of which conjugate gradients make one in each iteration.
type iterationCounter struct {
	context.Context
	count atomic.Int64
}

func (c *iterationCounter) Err() error {
	c.count.Add(1)
	return c.Context.Err()
}

// After the first solve the gradient is only rounding, and twelve more digits of that take thousands of iterations.
func TestClosedFormDoesNotRefineRounding(t *testing.T) {
	const d, rho = 200, 0.999
	x := modeltest.Normal(1, d, 1000, 1, 1)
	for k := 1; k < d; k++ {
		floats.Scale(math.Sqrt(1-rho*rho), x[k])
		floats.AddScaled(x[k], rho, x[k-1])
	}
	p := modeltest.Problem(t, "data x: real[d]\nparam K: symmetric[d]\nparam eta: real[d]\nlogp = dot(eta, x) - dot(x, K @ x) / 2",
		map[string][][]float64{"x": x})
	obj, err := stein.ScoreMatching(t.Context(), p, stein.NewOperator(p.Model, true))
	require.NoError(t, err)
	q, err := sparse.NewQuadratic(t.Context(), p, obj.(objective.Linear), penalty.NoKinks(p.Layout.Size()))
	require.NoError(t, err)
	ctx := &iterationCounter{Context: t.Context()}
	trace, err := q.ClosedForm(ctx)
	require.NoError(t, err)
	require.Equal(t, search.None, trace.Defect.Kind)
	assert.Greater(t, ctx.count.Load(), int64(20), "the iterations are no longer counted")
	assert.Less(t, ctx.count.Load(), int64(1000))

	gradient := make([]float64, len(trace.Theta))
	_, err = obj.Evaluate(t.Context(), trace.Theta, gradient)
	require.NoError(t, err)
	assert.Less(t, floats.Norm(gradient, math.Inf(1)), 1e-9)
}
