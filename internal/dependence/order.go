package dependence

import (
	"cmp"
	"math"
	"slices"

	"msd/codegen"
	"msd/lang"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Sorting independent rows, by a response, a covariate or a group, also makes neighbours alike. But what it adds is a trend,
// and about a trend the next row differs as much as one a few rows on. In a correlated series the next row differs less.
// So the test is the ratio of the variogram at those two distances. A column that is itself sorted has nothing but
// its trend, and is told by its steps, which nearly all go one way. So do those of an observation that grows with time,
// but then a covariate goes one way too, as sorting by the observation would not make it.

const (
	// SerialRows is enough successive rows to show any correlation that would spoil an interval.
	SerialRows = 1000

	leastRows   = 40 // under which a trend is steep enough to show within a few rows
	fewRowsOn   = 4
	mostColumns = 8 // of the values, since more would cost time and add false alarms
	// A ratio of leastRatio is a lag-one correlation of 0.2, at which intervals cover 89%.
	// Its logarithm must also be leastScore standard errors, which independent rows reach once in a million.
	leastRatio, leastScore = 1.25, 5
	// A sign test must agree, since a few jumps between sorted groups can raise the ratio by themselves.
	leastSignScore = 3
	// A column is sorted if sortedShare of its steps go one way, as they do when it is sorted within groups of five rows.
	sortedShare = 0.75
)

// LooksSerial reports whether the values of some successive rows are plainly correlated, and the rows are not merely sorted.
func LooksSerial(model *lang.Model, rows codegen.Rows, values *mat.Dense) bool {
	_, width := values.Dims()
	if rows.N < leastRows {
		return false
	}
	serial := false
	for k := 0; k < width && !serial; k += 1 + (width-1)/mostColumns {
		column := mat.Col(nil, k, values)
		serial = neighboursAgree(bounded(column)) && !isSorted(column)
	}
	hasClock := func(z lang.Variable) bool { return slices.ContainsFunc(rows.Columns[z.Name], isClock) }
	return serial && (!slices.ContainsFunc(rows.Columns[model.Data.Name], isSorted) || slices.ContainsFunc(model.Given, hasClock))
}

// bounded draws in the tails of a column whose mean is about 0, so that no few rows decide the test.
func bounded(column []float64) []float64 {
	size, drawn := floats.Norm(column, 1)/float64(len(column)), make([]float64, len(column))
	for row, x := range column {
		drawn[row] = x / (size + math.Abs(x))
	}
	return drawn
}

func neighboursAgree(column []float64) bool {
	var near, far, fourths, balance, unequal float64
	for row := fewRowsOn; row < len(column); row++ {
		step, stride := column[row]-column[row-1], column[row]-column[row-fewRowsOn]
		near, far, fourths = near+step*step, far+stride*stride, fourths+stride*stride*stride*stride
		sign := float64(cmp.Compare(math.Abs(stride), math.Abs(step)))
		balance, unequal = balance+sign, unequal+sign*sign
	}
	// The logarithm has variance 2 / n, where n counts only the rows that vary. A normal's kurtosis is 3.
	rows := min(float64(len(column)), 3*far*far/fourths)
	return far > leastRatio*near && math.Log(far/near) > leastScore*math.Sqrt(2/rows) && balance > leastSignScore*math.Sqrt(unequal)
}

func isSorted(column []float64) bool {
	ups, downs := countSteps(column)
	return ups+downs > 0 && max(ups, downs) >= sortedShare*(ups+downs)
}

// isClock reports whether a column is sorted and moves at nearly every row, as the label of a group does not.
func isClock(column []float64) bool {
	ups, downs := countSteps(column)
	return max(ups, downs) >= sortedShare*float64(len(column))
}

func countSteps(column []float64) (ups, downs float64) {
	for row := 1; row < len(column); row++ {
		switch {
		case column[row] > column[row-1]:
			ups++
		case column[row] < column[row-1]:
			downs++
		}
	}
	return ups, downs
}
