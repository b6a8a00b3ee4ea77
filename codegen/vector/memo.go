package vector

import (
	"math"

	"msd/internal/float"
)

// A memo holds recent values of functions of one argument. Counts have few values, so most calls of lgamma(y + r) repeat one.
type memo []remembered

type remembered struct {
	f        *Func
	argument uint64
	value    float64
}

func (m *memo) eval(f *Func, args []float64) float64 {
	const bits = 10 // of a place, so that all fit in the fastest cache
	if len(args) != 1 {
		return f.Eval(args)
	}
	if *m == nil {
		*m = make(memo, 1<<bits)
	}
	argument := math.Float64bits(args[0])
	place := &(*m)[argument*float.Golden>>(64-bits)]
	if place.f != f || place.argument != argument {
		*place = remembered{f, argument, f.Eval(args)}
	}
	return place.value
}
