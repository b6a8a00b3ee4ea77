package infer

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/diag"
	"msd/internal/dependence"
	"msd/runtime/objective"
)

// Rows dominate a parameter if three at most give it nearly all of its variance, or if
// more do, up to a twentieth of the sample, and stand well apart from the rest. The
// limits are set so that the long tails of a well-specified model seldom meet them.
const (
	leastObservations = 30
	mostOutliers      = 50
	shareOfThree      = 0.97
	shareOfGroup      = 0.92
	mostOfSample      = 0.05
	gap               = 4 // in influence, between the group and the next row

	// Chance alone does more in a small sample: the gap grows by smallGap / n, and three rows must leave under n / smallShare.
	smallGap, smallShare = 150, 1e4
)

// Dominance describes a few rows that decide an estimate.
type Dominance struct {
	Position int     // the entry of θ that they decide most
	Rows     []int   // counted from 0, the most influential first
	Share    float64 // of that entry's variance
}

// An outlier is a row with its influence on one entry of θ.
type outlier struct {
	row             int
	size, frequency float64
}

// Dominance returns nil unless a few rows dominate the fit. It takes the result of
// Sandwich, and passes over the whole sample only if a subsample fails to explain its variances.
func (a *Analysis) Dominance(ctx context.Context, u *Uncertainty) (*Dominance, error) {
	if a.count < leastObservations {
		return nil, nil
	}
	totals := make([]float64, len(a.Theta)) // of the squares of influence
	for k, stderr := range u.StdErr {
		totals[k] = stderr * stderr * a.count * a.count
	}
	if a.problem.Dependent() { // The errors are then no sums over rows.
		variances, err := dependence.Independent(a.problem.Sample).Variances(ctx, a.influences(a.basis))
		if err != nil {
			return nil, err
		}
		floats.ScaleTo(totals, a.count*a.count, variances)
	}
	if suspect, err := a.suspect(ctx, totals); err != nil || !suspect {
		return nil, err
	}
	largest := make(outliers, len(a.Theta))
	err := a.EachInfluence(codegen.Tallying(ctx, largest), func(first int, rows objective.Sample, influence *mat.Dense) error {
		largest.addBlock(first, rows, influence)
		return nil
	})
	var worst *Dominance
	for k, list := range largest {
		d := dominant(list, totals[k], a.count)
		if d != nil && (worst == nil || d.Share > worst.Share) {
			worst, d.Position = d, k
		}
	}
	return worst, err
}

// suspect reports whether some entry's variance is far more than the ordinary rows of a subsample account for.
func (a *Analysis) suspect(ctx context.Context, totals []float64) (bool, error) {
	const rows = 500 // which give an ordinary mean square to within a fifth, where a factor of 2 decides
	sample := a.problem.Sample
	if sample.N <= 4*rows || sample.Weights() != nil {
		return true, nil
	}
	influence, err := a.influence(ctx, a.obj.On(sample.Subsample(rows, a.problem.Seed)), nil)
	if err != nil {
		return false, err
	}
	// So many outliers, and hardly more, could be among these rows.
	expected := mostOutliers * rows / a.count
	trimmed := int(1 + expected + 3*math.Sqrt(expected))
	byEntry := codegen.NewBlock(len(totals), rows)
	byEntry.SetTransposed(vector.View(influence))
	for k, total := range totals {
		squares := floats.MulTo(byEntry.Row(k), byEntry.Row(k), byEntry.Row(k))
		ordinary := sumWithoutLargest(squares, trimmed) * a.count / rows
		if ordinary < 2*(1-shareOfGroup)*total {
			return true, nil
		}
	}
	return false, nil
}

// sumWithoutLargest returns the sum of all but so many of the numbers, which it reorders.
func sumWithoutLargest(x []float64, count int) (sum float64) {
	largest := x[:count]
	slices.Sort(largest)
	for _, next := range x[count:] {
		sum += min(next, largest[0])
		if next > largest[0] {
			place, _ := slices.BinarySearch(largest, next)
			copy(largest, largest[1:place])
			largest[place-1] = next
		}
	}
	return sum
}

// outliers lists each entry's most influential rows, the largest first.
type outliers [][]outlier

func (o outliers) addBlock(first int, rows objective.Sample, influence *mat.Dense) {
	weights, sampling := rows.Frequencies(), rows.SamplingWeights()
	for row := range rows.N {
		for k, x := range influence.RawRowView(row) {
			size := math.Abs(x) * weightOf(sampling, row)
			if len(o[k]) <= mostOutliers || size > o[k][mostOutliers].size {
				o.insert(k, outlier{first + row, size, weightOf(weights, row)})
			}
		}
	}
}

func (o outliers) insert(k int, c outlier) {
	at, _ := slices.BinarySearchFunc(o[k], c, func(a, b outlier) int { return cmp.Compare(b.size, a.size) })
	o[k] = slices.Insert(o[k], at, c)[:min(len(o[k]), mostOutliers)+1]
}

// Take implements codegen.Tally. A short list is filled with rows that never occur.
func (o outliers) Take() (taken []float64) {
	for _, list := range o {
		for _, c := range append(list, make([]outlier, mostOutliers+1-len(list))...) {
			taken = append(taken, float64(c.row), c.size, c.frequency)
		}
	}
	clear(o)
	return taken
}

// Merge implements codegen.Tally.
func (o outliers) Merge(taken []float64) {
	for place, c := range slices.Collect(slices.Chunk(taken, 3)) {
		if c[2] > 0 {
			o.insert(place/(mostOutliers+1), outlier{int(c[0]), c[1], c[2]})
		}
	}
}

// dominant returns the fewest of the outliers that dominate, or nil.
func dominant(outliers []outlier, total, count float64) *Dominance {
	d, observations := &Dominance{}, 0.0
	for k, c := range outliers[:max(0, len(outliers)-1)] {
		d.Rows, d.Share = append(d.Rows, c.row), min(1, d.Share+c.frequency*c.size*c.size/total)
		observations += c.frequency
		if observations > mostOfSample*count {
			break
		}
		apart := c.size >= (gap+smallGap/count)*outliers[k+1].size
		if observations <= 3 && d.Share >= max(shareOfThree, 1-count/smallShare) || apart && d.Share >= shareOfGroup {
			return d
		}
	}
	return nil
}

// warnOf puts a finding in words, with a remedy.
func (a *Analysis) warnOf(d *Dominance, place func(row int) string) *diag.Message {
	var places []string
	for _, row := range d.Rows[:min(3, len(d.Rows))] {
		places = append(places, place(row))
	}
	more := len(d.Rows) - len(places)
	if more > 0 {
		places = append(places, fmt.Sprintf("%d more", more))
	}
	subject := fmt.Sprintf("%d rows give", len(d.Rows))
	if len(d.Rows) == 1 {
		subject = "one row gives"
	}
	return diag.Errorf("a few rows dominate this fit: %s %d%% of the variance of %s (%s). Check them; %v",
		subject, int(100*d.Share), a.problem.Layout.Label(d.Position), strings.Join(places, "; "), a.remedy())
}

func (a *Analysis) remedy() *diag.Message {
	model := a.problem.Model
	if model.Diffusion == nil && !a.obj.Traits().Pairs && !a.problem.Robust {
		return diag.Errorf("to discount those that the model cannot explain, use %v", diag.Option("robust"))
	}
	return diag.Errorf("%s", a.diffusionRemedy())
}

func (a *Analysis) diffusionRemedy() string {
	x, space, kernel := a.problem.Model.Data.Name, a.problem.Model.Data.Space, ""
	if a.obj.Traits().Pairs {
		kernel = "kernel(u, v) = gaussian(u, v) and "
	}
	own, power := "1", ""
	switch {
	case space.Discrete || space.Period > 0 || space.Chart != nil || !math.IsInf(space.High, 1) || len(a.problem.Model.Given) > 0:
		return "to bound their influence, use " + kernel + "a diffusion that is small at such rows"
	case space.Low == 0:
		own, power = x+"^2", "^2"
	}
	return fmt.Sprintf("to bound their influence, use %sa diffusion that decays, such as "+
		"`const centre = median(%s)`, `const width = 3 * mad(%[2]s)`, `diffusion = %s / (1 + sum(((%[2]s - centre) / width)^2))%[4]s`", kernel, x, own, power)
}
