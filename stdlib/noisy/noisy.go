// Package noisy holds the forms of score matching that trade the Laplacian, whose cost grows
// with the dimension, for some random numbers in each row.
package noisy

import (
	"context"
	"encoding/binary"
	"hash/fnv"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/diag"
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

// addTo returns the rows with a draw of noise. That depends on the seed and on the first few rows,
// so the same rows always get the same noise, and each minibatch gets its own.
func (n noise) addTo(rows codegen.Rows) codegen.Rows {
	const hashedRows = 16
	digest := fnv.New64a()
	for _, column := range rows.Columns[n.data] {
		_ = binary.Write(digest, binary.LittleEndian, column[:min(hashedRows, rows.N)]) // A hash takes any bytes.
	}
	random, columns := rand.New(rand.NewPCG(n.seed, digest.Sum64())), codegen.NewColumns(n.Size(), rows.N)
	for _, column := range columns {
		for row := range column {
			column[row] = n.draw(random)
		}
	}
	rows = rows.Slice(0, rows.N)
	rows.Columns[n.Name] = columns
	return rows
}

func (n noise) addToSample(sample objective.Sample) objective.Sample {
	sample.Rows = n.addTo(sample.Rows)
	if sample.Stream != nil {
		sample.Stream = &stream{sample.Stream, n}
	}
	return sample
}

// A stream adds noise to each batch of another.
type stream struct {
	source codegen.Source
	noise  noise
}

func (s *stream) Batches(ctx context.Context, yield func(codegen.Rows) error) error {
	return s.source.Batches(ctx, func(rows codegen.Rows) error { return yield(s.noise.addTo(rows)) })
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
	m.Objective = m.Objective.On(m.noise.addToSample(sample))
	return m
}

func (m mean) RowGradients(ctx context.Context, theta []float64, points *objective.Sample) (*mat.Dense, error) {
	if points != nil {
		points = new(m.noise.addToSample(*points))
	}
	return m.Objective.RowGradients(ctx, theta, points)
}

func (m mean) Traits() objective.Traits { return objective.Traits{Note: m.note} }
