// Package noisy holds the forms of score matching that trade the Laplacian, whose cost grows
// with the dimension, for some random numbers in each row.
package noisy

import (
	"context"
	"math"
	"math/bits"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/diag"
	"msd/internal/float"
	"msd/plugin"
	"msd/runtime/objective"
	"msd/symbolic"
)

// Plugins returns sliced and denoising.
func Plugins() []plugin.Plugin { return []plugin.Plugin{sliced, denoising} }

// A noise is a variable with the shape of an observation, whose entries are independent draws.
type noise struct {
	*symbolic.Var
	draw func(*rand.Rand) float64
	data string // the name of the observation
	seed uint64
}

func newNoise(p *objective.Problem, draw func(*rand.Rand) float64) noise {
	x := p.Model.Data
	return noise{&symbolic.Var{Name: "row noise", Shape: x.Shape, Role: symbolic.Row}, draw, x.Name, p.Seed}
}

// columns draws the noise of some rows. A row's depends on the seed, its values and its number.
// So it is the same however a sample is cut into batches, while each minibatch gets its own.
func (n noise) columns(rows objective.Sample) [][]float64 {
	source, observed := &rand.PCG{}, rows.Columns[n.data]
	random, columns := rand.New(source), codegen.NewColumns(n.Size(), rows.N)
	for row, number := range rows.Numbers() {
		hash := uint64(number) * float.Golden
		for _, column := range observed {
			hash = bits.RotateLeft64(hash^math.Float64bits(column[row]), 29) * float.Golden
		}
		source.Seed(n.seed, hash)
		for _, column := range columns {
			column[row] = n.draw(random)
		}
	}
	return columns
}

// A mean is that of a loss which reads the noise. The rows' gradients include their noise, and so do the standard errors.
type mean struct {
	objective.Objective
	noise noise
	note  string
}

func newMean(p *objective.Problem, n noise, loss symbolic.Expr, residual symbolic.Tensor, note string) (objective.Objective, error) {
	if p.Sample.Frequencies() != nil {
		return nil, diag.Errorf("this method draws noise for each observation, and the repeats that %v counts would share theirs: "+
			"write them out as rows, or use %v", diag.Option("weights"), diag.Set("method", "dsm"))
	}
	return mean{objective.Mean(p, loss, residual), n, note}.On(p.Sample), nil
}

func (m mean) On(sample objective.Sample) objective.Objective {
	m.Objective = m.Objective.On(sample.Extended(m.noise.Var, m.noise.columns))
	return m
}

func (m mean) RowGradients(ctx context.Context, theta []float64, points *objective.Sample) (*mat.Dense, error) {
	if points != nil {
		points = new(points.Extended(m.noise.Var, m.noise.columns))
	}
	return m.Objective.RowGradients(ctx, theta, points)
}

func (m mean) Traits() objective.Traits { return objective.Traits{Note: m.note} }
