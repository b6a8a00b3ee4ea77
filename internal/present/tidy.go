package present

import (
	"math"
	"slices"
	"strconv"

	"msd/internal/gof"
	"msd/internal/posterior"
	"msd/internal/saved"
	"msd/internal/table"
	"msd/internal/value"
	"msd/runtime/objective"
)

// Table returns a row for each entry of each parameter and report, and for each hypothesis, under the names that R's broom gives its columns.
func (f Fit) Table() table.Table {
	t, none := table.New("term", "estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high"), math.NaN()
	for _, name := range f.selectionHeader() {
		t = append(t, table.Column{Name: name})
	}
	if f.Hypotheses != nil {
		t = append(t, table.Column{Name: "df"})
	}
	for _, q := range f.quantities() {
		for k := range q.entries() {
			e := q.Entry(k)
			t.Add([]string{f.label(q, k)}, append([]float64{e.Estimate, e.StdErr, e.Z, e.PValue, e.Low, e.High}, f.selectionNumbers(e)...)...)
		}
	}
	for _, h := range f.Hypotheses {
		numbers := append([]float64{none, none, float64(h.Statistic), float64(h.PValue), none, none}, f.selectionNumbers(saved.Entry{Selected: none, Debiased: none})...)
		t.Add([]string{h.Name}, append(numbers, float64(h.DF))...)
	}
	if !f.Converged {
		t = withWarning(t, "not an estimate")
	}
	return t
}

// withWarning adds a column that says of every row what is wrong with it.
func withWarning(t table.Table, warning string) table.Table {
	return append(t, table.Column{Name: "warning", Text: slices.Repeat([]string{warning}, t.Len())})
}

// PosteriorTable returns a row for each entry of each parameter and report. The estimate is the mean, and std.error the standard deviation.
func PosteriorTable(p *posterior.Posterior) table.Table {
	t := table.New("term", "estimate", "std.error", "conf.low", "conf.high", "rhat", "ess.bulk", "ess.tail")
	for k, q := range p.Quantities {
		for entry := range q.Draws {
			if !declarationOf(p, k).Omits(q.Shape, entry) {
				t.Add([]string{q.Label(entry)}, q.Mean[entry], q.SD[entry], q.Low[entry], q.High[entry], q.RHat[entry], q.Bulk[entry], q.Tail[entry])
			}
		}
	}
	if p.Failure != nil {
		t = withWarning(t, "the chains have not mixed")
	}
	return t
}

// declarationOf returns the type of a posterior's k-th quantity, if that is a parameter.
func declarationOf(p *posterior.Posterior, k int) saved.Declaration {
	if k >= len(p.Model.Declared) {
		return saved.Declaration{}
	}
	return saved.Declaration{Type: p.Model.Declared[k].Type.Kind}
}

// ComparisonTable returns a row for each model.
func ComparisonTable(models []RankedModel) table.Table {
	t := table.New("model", "method", "nested", "parameters", "effective", "score", "difference", "std.error", "p.value")
	for _, m := range models {
		t.Add([]string{m.Model, m.Method, strconv.FormatBool(m.Nested)},
			float64(m.Parameters), float64(m.Effective), float64(m.Score), float64(m.Difference), float64(m.StdErr), float64(m.PValue))
	}
	return t
}

// GradientTable returns a row for each entry of a gradient, with the objective beside it.
func GradientTable(total value.Real, layout *objective.Layout, gradient value.Values) table.Table {
	t := table.New("term", "gradient", "objective")
	for _, v := range layout.Vars {
		for k, slope := range gradient.Of(v.Name).Data {
			t.Add([]string{layout.Names.Label(v.Name, v.Shape, k)}, slope, float64(total))
		}
	}
	return t
}

// TestTable returns a row for each part of a test of fit that is not nil, and one for the whole.
func TestTable(stein, draws *gof.Part, pValue value.Real) table.Table {
	t := table.New("part", "statistic", "p.value", "replicates")
	add := func(name string, part *gof.Part) {
		if part != nil {
			t.Add([]string{name}, float64(part.Statistic), float64(part.PValue), float64(part.Replicates))
		}
	}
	add("kernel Stein test", stein)
	add("comparison with draws", draws)
	t.Add([]string{"overall"}, math.NaN(), float64(pValue))
	return t
}
