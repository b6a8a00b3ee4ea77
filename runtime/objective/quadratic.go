package objective

import (
	"context"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/internal/factor"
)

// A Quadratic is θᵀAθ + Linear·θ + Constant, with A a sum of blocks. A model in
// which each coordinate's score touches few parameters needs no dense A.
type Quadratic struct {
	Blocks   []Block
	Linear   []float64
	Constant float64
}

// A Block adds the symmetric matrix A, stored in full, to the rows and columns of θ
// that Index lists, each at most once. Blocks may share one matrix.
type Block struct {
	Index []int
	A     *mat.Dense
}

// NewBlock returns the block for a matrix whose index may list a position more than once.
func NewBlock(index []int, a *mat.Dense) Block {
	var block Block
	place := make(map[int]int, len(index))
	for _, k := range index {
		if _, ok := place[k]; !ok {
			place[k] = len(block.Index)
			block.Index = append(block.Index, k)
		}
	}
	block.A = a
	if len(block.Index) < len(index) {
		block.A = mat.NewDense(len(block.Index), len(block.Index), nil)
		for r, row := range index {
			for c, column := range index {
				block.A.RawRowView(place[row])[place[column]] += a.At(r, c)
			}
		}
	}
	return block
}

// Linear is an Objective that is quadratic in the declared parameters, as that of a
// linear exponential family is. Its stationary point is θ = -A⁻¹ Linear / 2.
type Linear interface {
	Objective
	Quadratic(ctx context.Context) (*Quadratic, error)
}

// MulVec sets out = A θ.
func (q *Quadratic) MulVec(out, theta []float64) {
	clear(out)
	for blocks := q.Blocks; len(blocks) > 0; {
		sharing := 1
		for sharing < len(blocks) && blocks[sharing].A == blocks[0].A {
			sharing++
		}
		addProducts(out, theta, blocks[:sharing])
		blocks = blocks[sharing:]
	}
}

// addProducts adds A θ for blocks that share their matrix, as one product of matrices.
func addProducts(out, theta []float64, blocks []Block) {
	size := len(blocks[0].Index)
	both := mat.NewDense(2*len(blocks), size, nil)
	parts, images := vector.View(both).Part(0, 0, len(blocks), size), vector.View(both).Part(len(blocks), 0, len(blocks), size)
	for b, block := range blocks {
		part := parts.Row(b)
		for r, k := range block.Index {
			part[r] = theta[k]
		}
	}
	factor.Mul(factor.Backend(), images, parts, vector.View(blocks[0].A))
	for b, block := range blocks {
		for r, image := range images.Row(b) {
			out[block.Index[r]] += image
		}
	}
}

// Evaluate returns the value at θ, and fills gradient.
func (q *Quadratic) Evaluate(theta, gradient []float64) float64 {
	q.MulVec(gradient, theta)
	value := floats.Dot(theta, gradient) + floats.Dot(theta, q.Linear) + q.Constant
	floats.AddScaledTo(gradient, q.Linear, 2, gradient)
	return value
}

// Dense returns A.
func (q *Quadratic) Dense() *mat.SymDense {
	a := codegen.NewDense(len(q.Linear), len(q.Linear))
	for _, block := range q.Blocks {
		for r, row := range block.Index {
			sums := a.RawRowView(row)
			for c, x := range block.A.RawRowView(r) {
				sums[block.Index[c]] += x
			}
		}
	}
	return mat.NewSymDense(len(q.Linear), a.RawMatrix().Data)
}

// OnePass is an Objective that sums its data once, as that of an exponential family does.
// Its values and curvatures then cost nothing, and a subsample would save nothing.
type OnePass interface {
	Objective
	// Direct returns the same objective, summed afresh at each θ, which is quicker for a single value.
	Direct() Objective
}

// Direct returns the objective without any preparation that pays only over many values.
func Direct(obj Objective) Objective {
	if onePass, ok := obj.(OnePass); ok {
		return onePass.Direct()
	}
	return obj
}
