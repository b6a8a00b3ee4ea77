package stats

import (
	"math"
	"math/rand/v2"
	"slices"
)

// subsampleSize is the number of rows up to which every pair is used.
const subsampleSize = 1000

// Points returns the coordinates, by column, of the given rows, or of all rows for nil.
type Points func(rows []int) [][]float64

// MedianDistance returns the median of the non-zero distances between n points,
// or 0 if they all coincide. Past 1,000 rows it uses a fixed subsample.
// A point that fills over half the rows is counted exactly, and the others are drawn.
func MedianDistance(n int, weights []float64, points Points) float64 {
	if total(n, weights) <= subsampleSize {
		var rows []int
		var kept []float64
		for row := range n {
			if weights == nil {
				rows = append(rows, row)
			} else if weights[row] > 0 {
				rows, kept = append(rows, row), append(kept, weights[row])
			}
		}
		if len(rows) <= subsampleSize { // as it must be, unless weights are fractions
			return medianOfPairs(points(rows), kept)
		}
	}
	sample := points(subsample(n, weights))
	if commonest, ok := majority(sample); ok {
		return medianAmongTies(points(nil), weights, commonest)
	}
	return medianOfPairs(sample, nil)
}

// subsample draws one row from each of subsampleSize runs of equal weight. The
// runs cover sorted data evenly, and the draws keep out of step with periodic data.
func subsample(n int, weights []float64) []int {
	random := rand.New(rand.NewPCG(1, 1))
	run := total(n, weights) / subsampleSize
	rows := make([]int, subsampleSize)
	row, passed := 0, 0.0
	for i := range rows {
		position := (float64(i) + random.Float64()) * run
		for row < n-1 && passed+weightAt(weights, row) <= position {
			row, passed = row+1, passed+weightAt(weights, row)
		}
		rows[i] = row
	}
	return rows
}

// majority returns the point, if there is one, that fills over half of the rows.
func majority(columns [][]float64) (point []float64, ok bool) {
	for _, column := range columns {
		point = append(point, Median(column, nil))
	}
	count := 0
	for row := range columns[0] {
		if isAt(columns, row, point) {
			count++
		}
	}
	return point, 2*count > len(columns[0])
}

func isAt(columns [][]float64, row int, point []float64) bool {
	for c, column := range columns {
		if column[row] != point[c] {
			return false
		}
	}
	return true
}

// medianAmongTies counts the commonest point exactly and subsamples only the
// others, of which a plain subsample might hold few or none.
func medianAmongTies(columns [][]float64, weights, commonest []float64) float64 {
	var others []int
	var otherWeights []float64
	tied := 0.0
	for row := range columns[0] {
		if isAt(columns, row, commonest) {
			tied += weightAt(weights, row)
		} else if weightAt(weights, row) > 0 {
			others, otherWeights = append(others, row), append(otherWeights, weightAt(weights, row))
		}
	}
	sum := total(len(others), otherWeights)
	if max(sum, float64(len(others))) > subsampleSize {
		drawn := subsample(len(others), otherWeights)
		for i, other := range drawn {
			drawn[i] = others[other]
		}
		others, otherWeights = drawn, slices.Repeat([]float64{1}, subsampleSize)
		tied = math.Round(tied * subsampleSize / sum)
	}
	sample := Rows(columns, others)
	for c := range sample {
		sample[c] = append(sample[c], commonest[c])
	}
	return medianOfPairs(sample, append(otherWeights, tied))
}

// Rows returns a copy of some rows of the columns.
func Rows(columns [][]float64, rows []int) [][]float64 {
	picked := make([][]float64, len(columns))
	for c, column := range columns {
		picked[c] = make([]float64, len(rows))
		for i, row := range rows {
			picked[c][i] = column[row]
		}
	}
	return picked
}

func medianOfPairs(columns [][]float64, weights []float64) float64 {
	n := len(columns[0])
	distances := make([]float64, 0, n*(n-1)/2)
	var pairWeights []float64
	squares := make([]float64, n)
	for i := range n {
		squares := squares[:i]
		clear(squares)
		for _, column := range columns {
			here := column[i]
			for j, there := range column[:len(squares)] {
				squares[j] += (here - there) * (here - there)
			}
		}
		for j, square := range squares {
			if square > 0 {
				distances = append(distances, math.Sqrt(square))
				if weights != nil {
					pairWeights = append(pairWeights, weights[i]*weights[j])
				}
			}
		}
	}
	if len(distances) == 0 {
		return 0
	}
	return Median(distances, pairWeights)
}
