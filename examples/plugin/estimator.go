package main

import (
	"context"

	"msd/runtime/objective"
	"msd/runtime/stein"
	"msd/symbolic"
)

// huber compares the model's r = mᵀ∇log p with the data's by the Bregman divergence of
// φ = √(1 + ‖r‖²), where score matching has ‖r‖². Integration by parts leaves the mean of
//
//	2 (1 - 1/φ + ∇·(m r / φ)),
//
// which is score matching's loss where r is small, and stays bounded where it is large.
var huber = objective.Estimator{
	Name: "huber", Doc: "Diffusion score matching with a pseudo-Huber loss, which resists outliers.",
	Stein: true, UsesDiffusion: true,
	Objective: func(_ context.Context, p *objective.Problem) (objective.Objective, error) {
		op := stein.NewOperator(p.Model, true)
		r, one := op.Residual(), symbolic.Num(1)
		overPhi := symbolic.Pow(symbolic.Add(one, symbolic.Dot(r, r)), -0.5)
		flux := op.Flux().Map(func(entry symbolic.Expr) symbolic.Expr { return symbolic.Mul(entry, overPhi) })
		loss := symbolic.Add(symbolic.Sub(one, overPhi), symbolic.Divergence(flux, op.X).Body)
		return objective.Mean(p, symbolic.Scale(2, loss), r), nil
	},
}
