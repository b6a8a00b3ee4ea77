package msd_test

import (
	"context"
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"msd"
)

func Example() {
	model, err := msd.Compile("normal.msd", `
		data x: real
		param mu: real
		param sigma: positive
		logp = -(x - mu)^2 / (2 * sigma^2)`)
	if err != nil {
		log.Fatal(err)
	}
	x := mat.NewDense(4, 1, []float64{1, 2, 3, 6})
	fit, err := model.Fit(context.Background(), msd.FromMatrix(x), msd.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("mu = %.3f ± %.3f\n", fit.Estimate["mu"].Float(), fit.StdErr["mu"].Float())
	// Output: mu = 3.000 ± 0.935
}

func ExampleOpen() {
	model, err := msd.Open("examples/graphical.msd")
	if err != nil {
		log.Fatal(err)
	}
	fit, err := model.Fit(context.Background(), msd.Files("examples/graphical.csv"), msd.Options{StdErr: msd.No})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n%.2f\n", fit.Solver, mat.Formatted(fit.Estimate["K"].Dense()))
	// Output:
	// closed-form
	// ⎡ 1.22  -0.52   0.05  -0.05⎤
	// ⎢-0.52   1.22  -0.47   0.03⎥
	// ⎢ 0.05  -0.47   1.17  -0.42⎥
	// ⎣-0.05   0.03  -0.42   0.94⎦
}

func ExampleModel_Eval() {
	model, err := msd.Compile("rate.msd", "data x: positive\nparam rate: positive\nlogp = -rate * x")
	if err != nil {
		log.Fatal(err)
	}
	x := mat.NewDense(3, 1, []float64{1, 2, 3})
	at, err := model.Eval(context.Background(), msd.FromMatrix(x), msd.Values{"rate": msd.Number(3)}, msd.Options{})
	if err != nil {
		log.Fatal(err)
	}
	// The objective is the mean of rate · x - log(rate), the negative log-likelihood.
	fmt.Printf("%.3f %.3f\n", at.Objective, at.Gradient["rate"].Float())
	// Output: 4.901 1.667
}
