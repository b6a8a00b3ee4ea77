package mcmc

import (
	"msd/lang"
	"msd/symbolic"
)

// InChart returns the coordinates u of a continuous space, the map that writes a formula of x as one of u, and the log-density of u.
func InChart(data lang.Variable, logp symbolic.Expr) (u *symbolic.Var, rewrite func(symbolic.Expr) symbolic.Expr, logDensity symbolic.Expr) {
	return position(data), func(e symbolic.Expr) symbolic.Expr { return inChart(data, e) }, logDensityInChart(data, logp)
}
