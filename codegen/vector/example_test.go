package vector_test

import (
	"fmt"
	"log"
	"math"

	"msd/codegen/vector"
)

func Example() {
	hypot := &vector.Func{Eval: func(args []float64) float64 { return math.Hypot(args[0], args[1]) }}
	b := vector.NewBuilder()
	centred := b.Sub(b.Column(0), b.Uniform(0))
	b.Store(0, b.Add(centred, b.Call(hypot, centred, b.Const(12))))
	b.Sum(0, b.Mul(centred, centred))

	kernel, err := b.Compile(vector.Backends()[0])
	if err != nil {
		log.Fatal(err)
	}
	x, y, sums := []float64{6, 10, 17}, make([]float64, 3), []float64{0}
	kernel.NewRunner().Run(0, 3, [][]float64{x}, []float64{1}, [][]float64{y}, sums)
	fmt.Printf("%.1f %v\n", y, sums)
	// Output: [18.0 24.0 36.0] [362]
}
