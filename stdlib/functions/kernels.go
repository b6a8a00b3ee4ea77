package functions

import (
	"msd/lang"
	"msd/symbolic"
)

func kernels() []lang.Function {
	return []lang.Function{
		lang.RadialKernel("matern52", "The Matérn kernel (1 + t + t²/3) exp(-t), with t = √5 |u - v| / scale.",
			func(r2 expr) expr { return matern.Of(r2) }),
		{
			Name: "median_distance", Args: []string{"points"}, Statistic: true,
			Doc: "The median of the non-zero distances between the points in the data: a kernel's default scale.",
			Apply: func(c *lang.Call) (tensor, error) {
				distance, err := c.MedianDistance()
				return symbolic.Scalar(distance), err
			},
		},
	}
}

// The Matérn kernel is a function of r², whose first two derivatives are finite
// at 0. Differentiating its formula in r would give 0/0 at u = v.

func maternDistance(r2 expr) expr { return symbolic.Sqrt(symbolic.Scale(5, r2)) }

func maternDecay(r2 expr) expr { return symbolic.Exp(symbolic.Neg(maternDistance(r2))) }

func maternValue(r2 expr) expr {
	return symbolic.Mul(symbolic.Add(one, maternDistance(r2), symbolic.Scale(5.0/3, r2)), maternDecay(r2))
}

var matern = &symbolic.Primitive{
	Name: "matern52_of_r2", Arity: 1, NonNegative: true, Break: formula(identity),
	Expand: formula(maternValue), Display: formula(maternValue),
	Derivative: slope(func(r2 expr) expr { return symbolic.Scale(-5.0/6, maternSlope.Of(r2)) }),
}

// maternSlopeValue is (1 + t) exp(-t).
func maternSlopeValue(r2 expr) expr {
	return symbolic.Mul(plus(1, maternDistance(r2)), maternDecay(r2))
}

var maternSlope = &symbolic.Primitive{
	Name: "matern52_slope", Arity: 1, NonNegative: true, Break: formula(identity),
	Expand: formula(maternSlopeValue), Display: formula(maternSlopeValue),
	Derivative: slope(func(r2 expr) expr { return symbolic.Scale(-2.5, maternDecay(r2)) }),
}
