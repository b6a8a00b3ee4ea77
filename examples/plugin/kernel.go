package main

import (
	"msd/lang"
	"msd/symbolic"
)

// inverseLog is positive definite in every dimension, since its profile is completely monotone.
var inverseLog = lang.RadialKernel("inverse_log", "1 / (1 + log(1 + r² / scale²)), which decays more slowly than any imq.",
	func(r2 symbolic.Expr) symbolic.Expr {
		return symbolic.Pow(symbolic.Add(symbolic.Num(1), symbolic.Log1p(r2)), -1)
	})
