package main

import (
	"fmt"
	"math"

	"msd/lang"
	"msd/symbolic"
)

// above holds values past a threshold. Its diffusion vanishes there, so integration by parts leaves no boundary term.
var above = lang.Domain{
	Name: "above", Args: []string{"a"}, Doc: "Numbers from a up. Its own diffusion is x - a.",
	New: func(args []float64, _ []int) (lang.Space, error) {
		excess := func(x symbolic.Expr) symbolic.Expr { return symbolic.Sub(x, symbolic.Num(args[0])) }
		return lang.Space{
			Name: fmt.Sprintf("above(%g)", args[0]), Low: args[0], High: math.Inf(1),
			Diffusion: func(x symbolic.Tensor) symbolic.Tensor { return x.Map(excess) },
		}, nil
	},
}
