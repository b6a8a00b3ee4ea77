package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"msd"
)

// A contest is two models, and data that favour neither unless its name says so.
type contest struct {
	name, first, second string
	source
}

func regression(slopes, mean string) string {
	return "data y: real; given z: real[5]; param a: real; param s: positive; " + slopes + "logp = -(y - " + mean + ")^2 / (2 * s^2)"
}

var (
	constant = regression("", "a")
	onFirst  = regression("param b: real; ", "a - b * z[1]")
	onSecond = regression("param b: real; ", "a - b * z[2]")
	onAll    = regression("param b: real[5]; ", "a - dot(b, z)")
)

// linear has Student errors, so that every regression above is wrong.
func linear(first, second float64) source {
	return source{columns: "z1 z2 z3 z4 z5 y", rows: 200, row: func(r *rand.Rand, _ []float64) []float64 {
		z := normals(r, 5)
		return append(z, first*z[0]+second*z[1]+distuv.StudentsT{Sigma: 1, Nu: 6, Src: r}.Rand())
	}}
}

// clustered gives the error and the first two covariates a part that is their cluster's. Those two have the same slope.
func clustered(slope float64) source {
	return source{columns: "z1 z2 z3 z4 z5 y", rows: 200, clustered: true, row: func(r *rand.Rand, shared []float64) []float64 {
		row := normals(r, 6)
		floats.Add(row[:2], shared[:2])
		row[5] += shared[2] + slope*(row[0]+row[1])
		return row
	}}
}

func graph(edge string) string {
	return "data x: real[3]; param k: positive[3]; " + edge + " - dot(k, x^2) / 2"
}

// star joins the first coordinate to each of the others, and gives the last other units.
func star(slope float64) source {
	return source{columns: "x1 x2 x3", rows: 200, row: func(r *rand.Rand, _ []float64) []float64 {
		x := normals(r, 3)
		return []float64{x[0], x[1] + slope*x[0], 1000 * (x[2] + slope*x[0])}
	}}
}

const (
	poisson  = "data x: count; param a: real; logp = a * x - lgamma(x + 1)"
	location = "data x: real; param m: real; param s: positive; let z = (x - m) / s; logp = "
)

var contests = []contest{
	{"nested regressions, 1 needless slope", constant, onFirst, linear(0, 0)},
	{"nested regressions, 5 needless slopes", constant, onAll, linear(0, 0)},
	{"nested, Poisson within Conway-Maxwell, which `dfd` fits", poisson, "data x: count; param a: real; param nu: real; method = dfd; logp = a * x - nu * lgamma(x + 1)",
		source{columns: "x", rows: 200, row: func(r *rand.Rand, _ []float64) []float64 { return []float64{distuv.Poisson{Lambda: 4, Src: r}.Rand()} }}},
	{"nested regressions, 20 clusters", constant, onFirst, clustered(0)},
	{"nested graphs, 1 needless edge", graph("logp = 0"), graph("param e: real; logp = e * x[1] * x[2]"), star(0)},
	{"regressions on two needless covariates", onFirst, onSecond, linear(0, 0)},
	{"regressions on two equally good covariates", onFirst, onSecond, linear(0.5, 0.5)},
	{"the same, in 20 clusters", onFirst, onSecond, clustered(0.5)},
	{"the same, without clusters, fitted by `ksd`", onFirst + "; method = ksd", onSecond + "; method = ksd", linear(0.5, 0.5)},
	{"Gumbel and its mirror image, on normal data", location + "-z - exp(-z)", location + "z - exp(z)",
		source{columns: "x", rows: 200, row: func(r *rand.Rand, _ []float64) []float64 { return normals(r, 1) }}},
	{"graphs with two equally good edges", graph("param e: real; logp = e * x[1] * x[2]"), graph("param e: real; logp = e * x[1] * x[3]"), star(0.5)},
	{"power: a slope of 3 standard errors", constant, onFirst, linear(3*math.Sqrt(1.5/200), 0)},
	{"power: normal and Student's, with 3% of outliers", location + "-z^2 / 2", location + "-2.5 * log(1 + z^2 / 4)",
		source{columns: "x", rows: 200, row: func(r *rand.Rand, _ []float64) []float64 {
			return []float64{r.NormFloat64() + 15*math.Floor(r.Float64()+0.03)}
		}}},
}

// levels prints a Markdown table.
func levels(w io.Writer, replicates int) error {
	fmt.Fprintln(w, "| models | p ≤ 0.05 | p ≤ 0.01 |\n|---|--:|--:|")
	for _, c := range contests {
		first, err := compile("first", c.first)
		second, other := compile("second", c.second)
		if err := errors.Join(err, other); err != nil {
			return err
		}
		var atFive, atOne float64
		for replicate := range replicates {
			comparison, err := msd.Compare(context.Background(), []*msd.Model{first, second}, c.sample(replicate), msd.Options{})
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			if comparison.PValue <= 0.05 {
				atFive += 100 / float64(replicates)
			}
			if comparison.PValue <= 0.01 {
				atOne += 100 / float64(replicates)
			}
		}
		fmt.Fprintf(w, "| %s | %.1f%% | %.1f%% |\n", c.name, atFive, atOne)
	}
	return nil
}
