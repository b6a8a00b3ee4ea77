package dependence

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/runtime/objective"
)

// Grouped reports whether the rows fall into groups: clusters, or the blocks of a series.
func (d Design) Grouped() bool { return d.blocks > 0 || d.Sample.Clusters() != nil }

// Numbers returns the number of the group of each row in memory. Independent rows are a group each.
// It returns nil for a streamed series, whose rows in memory have lost their places.
func (d Design) Numbers() []int {
	if d.blocks > 0 && d.Sample.Stream != nil {
		return nil
	}
	return d.numbers(d.Sample, 0)
}

// Clustered returns the rows in memory, with the given numbers for clusters.
func Clustered(sample objective.Sample, numbers []int) objective.Sample {
	column := make([]float64, sample.N)
	for row, number := range numbers {
		column[row] = float64(number)
	}
	rows := sample.Slice(0, sample.N)
	rows.Columns[objective.Cluster.Name] = [][]float64{column}
	return objective.Sample{Rows: rows}
}

// numbers serves rows that have so many before them.
func (d Design) numbers(rows objective.Sample, before int) []int {
	numbers, clusters, n := make([]int, rows.N), rows.Clusters(), d.Sample.Total()
	for row := range numbers {
		switch {
		case clusters != nil:
			numbers[row] = int(clusters[row])
		case d.blocks > 0:
			numbers[row] = int(float64(before+row) * float64(d.blocks) / n)
		default:
			numbers[row] = before + row
		}
	}
	return numbers
}

// Groups describe the groups that have rows, in the order of their numbers.
type Groups struct {
	Numbers []int
	Shares  []float64  // of the weight
	Totals  *mat.Dense // a row for each, which is its part of the mean of the values
}

// Groups adds up the values in each group.
func (d Design) Groups(ctx context.Context, values Values) (Groups, error) {
	var sums groupSums
	before := 0
	err := values(codegen.Tallying(ctx, &sums), func(rows objective.Sample, block *mat.Dense) error {
		_, sums.width = block.Dims()
		weights := rows.Weights()
		for row, number := range d.numbers(rows, before) {
			weight := 1.0
			if weights != nil {
				weight = weights[row]
			}
			total := sums.grownTo(number)
			sums.weights[number] += weight
			floats.AddScaled(total, weight, block.RawRowView(row))
		}
		before += rows.N
		return nil
	})
	if err != nil {
		return Groups{}, err
	}
	var g Groups
	whole := floats.Sum(sums.weights)
	for number, weight := range sums.weights {
		if weight > 0 {
			floats.ScaleTo(sums.total(len(g.Numbers)), 1/whole, sums.total(number))
			g.Numbers, g.Shares = append(g.Numbers, number), append(g.Shares, weight/whole)
		}
	}
	g.Totals = mat.NewDense(len(g.Numbers), sums.width, sums.totals[:len(g.Numbers)*sums.width])
	return g, nil
}

// groupSums is a codegen.Tally of each group's weight, and its weighted total of so many values.
type groupSums struct {
	width           int
	weights, totals []float64
}

func (s *groupSums) total(group int) []float64 { return s.totals[group*s.width:][:s.width] }

// grownTo makes room for a group, and returns its total.
func (s *groupSums) grownTo(group int) []float64 {
	more := max(0, group+1-len(s.weights))
	s.weights = append(s.weights, make([]float64, more)...)
	s.totals = append(s.totals, make([]float64, more*s.width)...)
	return s.total(group)
}

// Take gives the number, weight and total of only those groups that have rows, since a part may have few of them.
func (s *groupSums) Take() (taken []float64) {
	for group, weight := range s.weights {
		if weight > 0 {
			taken = append(taken, float64(group), weight)
			taken = append(taken, s.total(group)...)
		}
	}
	s.weights, s.totals = s.weights[:0], s.totals[:0]
	return taken
}

func (s *groupSums) Merge(taken []float64) {
	for record := range slices.Chunk(taken, 2+s.width) {
		group, weight, total := int(record[0]), record[1], record[2:]
		floats.Add(s.grownTo(group), total)
		s.weights[group] += weight
	}
}

// Effective returns the number of equal shares that would be as concentrated as these.
func Effective(shares []float64) float64 {
	return floats.Sum(shares) * floats.Sum(shares) / floats.Dot(shares, shares)
}

// Jackknife returns the standard error of an estimate, from what leaving out each group does to it, with the degrees of freedom
// of its Student's t. Those are the fewer of two counts: the groups that bear on the estimate, by their shares of its
// information (Bell and McCaffrey), and what the kurtosis of the changes leaves (Satterthwaite).
func Jackknife(changes, shares []float64) (stderr, freedom float64) {
	count, squares, fourths := float64(len(changes)), floats.Dot(changes, changes), 0.0
	freedom = min(count-1, Effective(shares))
	if squares == 0 {
		return 0, freedom
	}
	for _, change := range changes {
		share := change * change / squares
		fourths += share * share
	}
	return math.Sqrt(squares * (count - 1) / count), min(freedom, 2/max(0, fourths-1/count))
}

// Folds deals the rows in memory into at most so many folds, and returns each row's. Clusters stay whole, and a series is cut into stretches.
func Folds(p *objective.Problem, most int) []int {
	folds := Design{Sample: p.Sample}.Numbers()
	for row := range folds {
		folds[row] %= most
		if p.Lags != 0 {
			folds[row] = row * min(most, len(folds)) / len(folds)
		}
	}
	return folds
}

// Without returns the rows in memory that are not in one of their Folds.
func Without(sample objective.Sample, folds []int, fold int) objective.Sample {
	var others []int
	for row, own := range folds {
		if own != fold {
			others = append(others, row)
		}
	}
	return objective.Sample{Rows: sample.Pick(others)}
}
