package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd"
)

// A sparse model has a penalised parameter b, of which most entries are 0.
type sparse struct {
	name, model   string
	rows, columns int
	draw          func(random *rand.Rand, rows, columns int) (data msd.Data, truth []float64)
}

var sparseModels = []sparse{
	{"regression", "lasso", 200, 20, regression(normal)},
	{"regression", "lasso", 100, 200, regression(normal)},
	{"logistic regression", "logistic", 400, 40, regression(coin)},
	{"Gaussian graph", "network", 400, 10, network},
	{"Gaussian graph", "network", 200, 30, network},
	{"Gaussian graph", "network", 40, 45, network},
}

// chain fills x with standard normals, of which neighbours have a correlation of 1/2.
func chain(random *rand.Rand, x []float64) {
	x[0] = random.NormFloat64()
	for k := 1; k < len(x); k++ {
		x[k] = (x[k-1] + math.Sqrt(3)*random.NormFloat64()) / 2
	}
}

// network draws rows of a chain. The truth is its precision matrix, with NaN on the diagonal, which has no penalty.
func network(random *rand.Rand, rows, columns int) (msd.Data, []float64) {
	x, truth := mat.NewDense(rows, columns, nil), mat.NewDense(columns, columns, nil)
	for row := range rows {
		chain(random, x.RawRowView(row))
	}
	for k := range columns {
		truth.Set(k, k, math.NaN())
		if k > 0 {
			truth.Set(k, k-1, -2.0/3)
			truth.Set(k-1, k, -2.0/3)
		}
	}
	return msd.FromMatrix(x), truth.RawMatrix().Data
}

func normal(random *rand.Rand, predictor float64) float64 { return predictor + random.NormFloat64() }

func coin(random *rand.Rand, logOdds float64) float64 {
	return math.Floor(random.Float64() + 1/(1+math.Exp(-logOdds)))
}

// regression takes a chain for the covariates. Five have an effect, from strong to too weak to be selected.
func regression(respond func(*rand.Rand, float64) float64) func(*rand.Rand, int, int) (msd.Data, []float64) {
	return func(random *rand.Rand, rows, columns int) (msd.Data, []float64) {
		table, truth, names := mat.NewDense(rows, 1+columns, nil), make([]float64, columns), []string{"y"}
		copy(truth, []float64{1, 0.5, 0, 0, -1, 0, 0.3, 0, 0, 0.15})
		for k := range columns {
			names = append(names, fmt.Sprint("z", k+1))
		}
		for row := range rows {
			z := table.RawRowView(row)[1:]
			chain(random, z)
			table.Set(row, 0, respond(random, floats.Dot(truth, z)))
		}
		return msd.FromMatrix(table, names...), truth
	}
}

// debiased prints how often the intervals after a path cover the entries that are 0, and the others.
func debiased(w io.Writer, replicates int, criterion msd.Criterion) error {
	const entriesEach = 20 // A model with more that are not 0 needs fewer samples.
	fmt.Fprintln(w, "| model | rows | columns | samples | entries that are 0 | the others |\n|---|--:|--:|--:|--:|--:|")
	for k, s := range sparseModels {
		model, err := compile(s.model)
		if err != nil {
			return err
		}
		var zeros, others tally
		random, samples := rand.New(rand.NewPCG(3, uint64(k))), 0
		for ; samples < replicates && others.trials < entriesEach*replicates; samples++ {
			data, truth := s.draw(random, s.rows, s.columns)
			fit, err := model.Fit(context.Background(), data, msd.Options{Path: "lambda", Select: criterion, Debias: true})
			if err != nil {
				return err
			}
			if fit.Interval == nil {
				return fmt.Errorf("%s: %v", s.name, fit.Warnings)
			}
			for entry, value := range truth {
				limits := fit.Interval["b"].Data[2*entry:]
				covered := limits[0] <= value && value <= limits[1]
				switch {
				case value == 0:
					zeros.add(covered)
				case !math.IsNaN(value):
					others.add(covered)
				}
			}
		}
		fmt.Fprintf(w, "| %s | %d | %d | %d |%v%v\n", s.name, s.rows, s.columns, samples, &zeros, &others)
	}
	return nil
}
