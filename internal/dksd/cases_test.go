package dksd_test

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/num/hyperdual"
	"gonum.org/v1/gonum/stat"

	"msd/internal/modeltest"
)

// An example is a model as text and as Go formulas, with a few rows.
type example struct {
	name, source string
	formulas
	theta   []float64
	columns [][]float64 // x, then z
}

const exampleRows = 8

const studentSource = `
param mu: real
param sigma: positive
let z = (x - mu) / sigma
logp = -3 * sum(log1p(z^2 / 5))
`

func studentTerm(x number, theta []float64) number {
	return plus(1, times(0.2/(theta[1]*theta[1]), square(plus(-theta[0], x))))
}

func student(d int) func(x []number, theta []float64) number {
	return func(x []number, theta []float64) (logp number) {
		for _, c := range x[:d] {
			logp = add(logp, times(-3, hyperdual.Log(studentTerm(c, theta))))
		}
		return logp
	}
}

func scalarKernel(k func(x, y []number) number) func(x, y []number, j, l int) number {
	return func(x, y []number, j, l int) number { return onDiagonal(j, l, k(x, y)) }
}

var imq2 = scalarKernel(func(x, y []number) number { return imq(x, y, 2) })

const imq2Source = "kernel(u, v) = imq(u, v, scale = 2)\n"

// tied returns rows with whole ties, ties in one coordinate, and a tie up to rounding.
func tied(d int) [][]float64 {
	columns := modeltest.Normal(2, d, exampleRows, 0, 1)
	for _, column := range columns {
		column[1], column[5] = column[0], math.Nextafter(column[4], 9)
	}
	columns[0][3] = columns[0][2]
	return columns
}

func onSphere(columns [][]float64) [][]float64 {
	for i, row := range rowsOf(columns) {
		for _, column := range columns {
			column[i] /= floats.Norm(row, 2)
		}
	}
	return columns
}

func rowsOf(columns [][]float64) [][]float64 {
	rows := make([][]float64, len(columns[0]))
	for i := range rows {
		for _, column := range columns {
			rows[i] = append(rows[i], column[i])
		}
	}
	return rows
}

func circle(x []number) (u []number) {
	for _, angle := range x {
		u = append(u, hyperdual.Cos(angle), hyperdual.Sin(angle))
	}
	return u
}

func examples() []example {
	normal := func(d int) [][]float64 { return modeltest.Normal(1, d, exampleRows, 0.3, 1) }
	theta := []float64{0.2, 1.3}
	mixing := [][]float64{{2, 0.5, 0}, {0.5, 1, -0.3}, {0, -0.3, 1.5}}
	mixingSource := "kernel(u, v) = [[2, 0.5, 0], [0.5, 1, -0.3], [0, -0.3, 1.5]] * imq(u, v, scale = 2) + diag([gaussian(u, v, scale = 1), 0, 0])\n"
	mixed := func(x, y []number, j, l int) number {
		return add(times(mixing[j][l], imq(x, y, 2)), onDiagonal(0, j+l, gaussian(x, y, 1)))
	}
	full := func(c func([]float64) float64) func([]number, []float64, int, int) number {
		return func(x []number, theta []float64, i, j int) number {
			return add(onDiagonal(i, j, num(2)), hyperdual.Sin(mul(x[i], plus(c(theta), x[j]))))
		}
	}
	decaying := func(x []number, _ []float64, i, j int) number {
		return onDiagonal(i, j, pow(plus(1, square(x[i])), -0.5))
	}
	growing := func(x []number, theta []float64, i, j int) number { return onDiagonal(i, j, studentTerm(x[i], theta)) }
	tanhSource := "data x: real[3]\nparam a: real[3]\nlogp = -dot(x, x) / 2 + dot(a, tanh(x))\ndiffusion = 1 / sqrt(1 + x^2)\n"
	tanh := func(x []number, a []float64) number {
		logp := times(-0.5, dot(x, x))
		for k := range x {
			logp = add(logp, times(a[k], hyperdual.Tanh(x[k])))
		}
		return logp
	}
	quadraticForm := func(x []number, K []float64) (logp number) {
		for r := range x {
			for c := range x {
				logp = add(logp, times(-K[max(r, c)*(max(r, c)+1)/2+min(r, c)]/2, mul(x[r], x[c])))
			}
		}
		return logp
	}
	precision := []float64{1.5, 0.2, 1, -0.3, 0.1, 2}
	vonMises := func(x []number, theta []float64) (logp number) {
		for _, angle := range x {
			logp = add(logp, times(theta[1], hyperdual.Cos(plus(-theta[0], angle))))
		}
		return logp
	}
	vonMisesSource := "param mu: real\nparam kappa: positive\nlogp = kappa * sum(cos(x - mu))\n" + imq2Source
	periodic := scalarKernel(func(x, y []number) number { return imq(circle(x), circle(y), 2) })
	shrink := func(x []number) []number { return []number{x[0], times(0.5, x[1]), times(0.25, x[2])} }
	outliers := tied(3)
	outliers[2][0], outliers[2][1] = 1e8, 1e8+1
	maternSource := "kernel(u, v) = (1 + norm(u - v)) * exp(-norm(u - v))\n"

	return []example{
		{"scalar diffusion with parameters", "data x: real" + studentSource + imq2Source + "diffusion = 1 + z^2 / 5",
			formulas{1, student(1), growing, imq2}, theta, normal(1)},
		{"diagonal diffusion with parameters", "data x: real[3]" + studentSource + imq2Source + "diffusion = 1 + z^2 / 5",
			formulas{3, student(3), growing, imq2}, theta, normal(3)},
		{"no diffusion", "data x: real[3]" + studentSource + imq2Source, formulas{3, student(3), nil, imq2}, theta, normal(3)},
		{"full diffusion, matrix kernel", "data x: real[3]" + studentSource + mixingSource + "diffusion = 2 * eye(3) + sin(outer(x, 1 + x))",
			formulas{3, student(3), full(func([]float64) float64 { return 1 }), mixed}, theta, normal(3)},
		{"full diffusion with parameters", "data x: real[3]" + studentSource + mixingSource + "diffusion = 2 * eye(3) + sin(outer(x, mu + x))",
			formulas{3, student(3), full(func(theta []float64) float64 { return theta[0] }), mixed}, theta, normal(3)},
		{"kernel that is not stationary", "data x: real[2]" + studentSource + "kernel(u, v) = imq(u, v, scale = 2) * (1 + dot(u, v))",
			formulas{2, student(2), nil, scalarKernel(func(x, y []number) number { return mul(imq(x, y, 2), plus(1, dot(x, y))) })}, theta, normal(2)},
		{"linear family", tanhSource + "kernel(u, v) = gaussian(u, v, scale = 2)",
			formulas{3, tanh, decaying, scalarKernel(func(x, y []number) number { return gaussian(x, y, 2) })}, []float64{0.5, -1, 0.2}, normal(3)},
		{"linear family, matrix kernel", tanhSource + mixingSource, formulas{3, tanh, decaying, mixed}, []float64{0.5, -1, 0.2}, normal(3)},
		{"symmetric parameter", "data x: real[3]\nparam K: symmetric[3]\nlogp = -dot(x, K @ x) / 2\n" + imq2Source,
			formulas{3, quadraticForm, nil, imq2}, precision, normal(3)},
		{"curved family", "data x: real\nparam mu: real\nparam sigma: positive\nlogp = -((x - mu) / sigma)^2 / 2\n" + imq2Source,
			formulas{1, func(x []number, theta []float64) number { return times(-2.5, studentTerm(x[0], theta)) }, nil, imq2}, theta, normal(1)},
		{"a scale for each column", "data x: real[3]" + studentSource + "kernel(u, v) = 3 * imq(u, v, scale = [1, 2, 4])\ndiffusion = 1 / sqrt(1 + x^2)",
			formulas{3, student(3), decaying, scalarKernel(func(x, y []number) number { return times(3, imq(shrink(x), shrink(y), 1)) })}, theta, normal(3)},
		{"tied outliers", "data x: real[3]" + studentSource + imq2Source, formulas{3, student(3), nil, imq2}, theta, outliers},
		{"sphere", "data x: sphere[3]\nparam K: symmetric[3]\nlogp = -dot(x, K @ x) / 2\n" + imq2Source,
			formulas{3, quadraticForm, func(x []number, _ []float64, i, j int) number {
				return add(onDiagonal(i, j, num(1)), times(-1, mul(x[i], x[j], pow(dot(x, x), -1))))
			}, imq2}, precision, onSphere(normal(3))},
		{"angle", "data x: angle\n" + vonMisesSource, formulas{1, vonMises, nil, periodic}, theta, normal(1)},
		{"torus", "data x: angle[3]\n" + vonMisesSource, formulas{3, vonMises, nil, periodic}, theta, normal(3)},
		{"ties under abs", "data x: real" + studentSource + maternSource, formulas{1, student(1), nil, scalarKernel(matern32)}, theta, tied(1)},
		{"ties under norm", "data x: real[3]" + studentSource + maternSource, formulas{3, student(3), nil, scalarKernel(matern32)}, theta, tied(3)},
		{"ties in a product", "data x: real[2]" + studentSource + "kernel(u, v) = prod(1 + abs(u - v)) * exp(-sum(abs(v - u)))",
			formulas{2, student(2), nil, scalarKernel(func(x, y []number) number { return mul(matern32(x[:1], y[:1]), matern32(x[1:], y[1:])) })}, theta, tied(2)},
	}
}

// regression returns an example with k covariates that vary and one that does not.
func regression(k int) example {
	columns := append(modeltest.Normal(3, 1+k, exampleRows, 1, 3), slices.Repeat([]float64{0.1}, exampleRows))
	standardised := func(row []number) (z []number) {
		for c := 1; c <= k; c++ {
			z = append(z, times(1/stat.StdDev(columns[c], nil), row[c]))
		}
		return z
	}
	var distances []float64
	for i, x := range rowsOf(columns) {
		for _, y := range rowsOf(columns)[:i] {
			distances = append(distances, math.Sqrt(squaredDistance(standardised(lift(x, -1, num(0))), standardised(lift(y, -1, num(0)))).Real))
		}
	}
	slices.Sort(distances)
	median := (distances[len(distances)/2-1] + distances[len(distances)/2]) / 2
	return example{
		source: "data x: real\ngiven z: real[k]\nparam a: real\nparam sigma: positive\nlogp = -3 * log1p((x - a * sum(z))^2 / (5 * sigma^2))\n" + imq2Source,
		formulas: formulas{1,
			func(x []number, theta []float64) number {
				return student(1)(x, []float64{theta[0] * add(x[1:]...).Real, theta[1]})
			}, nil,
			scalarKernel(func(x, y []number) number {
				return mul(imq(x[:1], y[:1], 2), imq(standardised(x), standardised(y), median))
			}),
		},
		theta: []float64{0.4, 2}, columns: columns,
	}
}
