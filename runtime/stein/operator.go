// Package stein builds the Stein operator S[g] = ∇·(p m g) / p of a model, and the score matching objective.
package stein

import (
	"msd/codegen"
	"msd/lang"
	"msd/symbolic"
)

// An Operator holds what the Stein operator needs of a model.
// A scalar observation counts as a vector of one entry.
type Operator struct {
	X         *symbolic.Var
	Score     symbolic.Tensor // s = ∇ log p
	Diffusion symbolic.Tensor // m: a scalar (times I), a diagonal or a matrix
	FromFile  bool            // whether m is the file's diffusion, and not the domain's own
}

// NewOperator returns the model's operator, with the file's diffusion if it has one
// and useDiffusion is set, and otherwise with the domain's own. Either is multiplied by the model's Taper.
func NewOperator(model *lang.Model, useDiffusion bool) Operator {
	x, space := model.Data.Var, model.Data.Space
	op := Operator{X: x, Score: symbolic.Gradient(model.LogP, x)[0].Vector(), Diffusion: symbolic.Scalar(symbolic.Num(1))}
	switch {
	case useDiffusion && model.Diffusion != nil:
		op.Diffusion, op.FromFile = *model.Diffusion, true
		if space.Adapt != nil {
			op.Diffusion = space.Adapt(x.Tensor(), op.Diffusion)
		}
	case space.Diffusion != nil:
		op.Diffusion = space.Diffusion(x.Tensor())
	}
	op.Diffusion = op.Diffusion.Map(func(m symbolic.Expr) symbolic.Expr { return symbolic.Mul(model.Taper, m) })
	return op
}

// Matrix returns m as a matrix.
func (op Operator) Matrix() symbolic.Tensor { return op.Diffusion.Matrix(op.X.Size()) }

// Residual returns mᵀs.
func (op Operator) Residual() symbolic.Tensor { return symbolic.MatMul(op.Score, op.Matrix()) }

// Drift returns b = mᵀs + ∇·m.
func (op Operator) Drift() symbolic.Tensor {
	return symbolic.Zip(symbolic.Add, op.Residual(), symbolic.Divergence(op.Matrix(), op.X))
}

// Flux returns m mᵀs.
func (op Operator) Flux() symbolic.Tensor { return symbolic.MatMul(op.Matrix(), op.Residual()) }

// Loss returns one row's term of diffusion score matching, ‖mᵀs‖² + 2 ∇·(m mᵀs).
func (op Operator) Loss() symbolic.Expr {
	r := op.Residual()
	return symbolic.Add(symbolic.Dot(r, r), symbolic.Scale(2, symbolic.Divergence(op.Flux(), op.X).Body))
}

// lossOf returns Loss for the log-density whose score op has. For a large one it is ‖mᵀs‖² + 2 s·∇·(m mᵀ) + 2 tr(mᵀ H m), which costs less.
// Loss itself leaves the simplifier more to cancel at singular points.
func (op Operator) lossOf(logp symbolic.Expr) symbolic.Expr {
	const large = 2000 // operations
	if instructions, products := codegen.Cost(symbolic.Scalar(logp)); instructions+products < large || op.Diffusion.Rank() == 2 || op.X.Size() == 1 {
		return op.Loss()
	}
	m, r := op.Matrix(), op.Residual()
	trace, ok := symbolic.WeightedLaplacian(logp, op.X, symbolic.Zip(symbolic.Mul, op.Diffusion, op.Diffusion))
	if !ok {
		return op.Loss()
	}
	spread := symbolic.Divergence(symbolic.MatMul(m, m.Transpose()), op.X)
	return symbolic.Add(symbolic.Dot(r, r), symbolic.Scale(2, symbolic.Add(symbolic.Dot(op.Score, spread), trace)))
}
