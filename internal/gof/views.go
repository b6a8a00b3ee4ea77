package gof

import (
	"math/rand/v2"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/lang"
)

const (
	// The data and the covariates each have at most maxAxes, and there are at most maxViews. More would cost time, and dilute the rest.
	maxAxes, maxViews = 32, 128
	// landmarks is the number of points among which others are ranked. It places the outer cuts to within a third.
	landmarks = 512
)

// views returns ways to give each point a number, none of which depends on a column's units: logp, the ranks along each
// axis of the data, their sum, and the sum and difference of two axes, which show how they depend on each other.
// Axes that are neighbours come first, as in a chain.
func views(model *lang.Model, points codegen.Rows, logp []float64) (all []func() []float64) {
	var covariates [][]float64
	for _, z := range model.Given {
		covariates = append(covariates, points.Columns[z.Name]...)
	}
	data := axes(points.Columns[model.Data.Name])
	both := slices.Concat(data, axes(covariates))
	singles := append([][]float64{logp}, data...)
	if len(data) > 2 {
		singles = append(singles, sum(data))
	}
	for _, numbers := range singles {
		all = append(all, func() []float64 { return numbers })
	}
	for gap := 1; gap < len(both); gap++ {
		for j := range min(len(data), len(both)-gap) {
			for _, sign := range []float64{1, -1} {
				all = append(all, func() []float64 { return floats.AddScaledTo(make([]float64, points.N), both[j], sign, both[j+gap]) })
			}
		}
	}
	return all[:min(len(all), maxViews)]
}

// axes returns the ranks in each column, or if there are too many their sums over runs of columns.
func axes(columns [][]float64) (all [][]float64) {
	for run := range slices.Chunk(columns, 1+len(columns)/(maxAxes+1)) {
		ranked := make([][]float64, len(run))
		for j, column := range run {
			ranked[j] = ranks(column)
		}
		all = append(all, sum(ranked))
	}
	return all
}

func sum(columns [][]float64) []float64 {
	total := make([]float64, len(columns[0]))
	for _, column := range columns {
		floats.Add(total, column)
	}
	return total
}

// ranks returns about the share of the numbers that lie under each, with ties counted as half.
func ranks(numbers []float64) []float64 {
	marks, random := make([]float64, landmarks), rand.New(rand.NewPCG(0, 0))
	for k := range marks {
		marks[k] = numbers[random.IntN(len(numbers))]
	}
	slices.Sort(marks)
	shares := make([]float64, len(numbers))
	for k, x := range numbers {
		under, tied := slices.BinarySearch(marks, x)
		upTo := under
		if tied {
			upTo = sort.Search(landmarks, func(m int) bool { return marks[m] > x })
		}
		shares[k] = float64(under+upTo) / (2 * landmarks)
	}
	return shares
}
