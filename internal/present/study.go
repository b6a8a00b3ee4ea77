package present

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"msd/diag"
	"msd/internal/saved"
	"msd/internal/table"
	"msd/internal/value"
	"msd/runtime/study"
)

// A Study is the result of a simulation study, as tables and a figure.
type Study struct {
	*study.Result
	Spelling diag.Spelling `json:"-"`
}

// Notes says, once for each method, what the table cannot: refusals, the causes of failures, and warnings.
func (r *Study) Notes() []string { return r.Spelling.Texts(r.Result.Notes()) }

// String returns the result as a table.
func (r *Study) String() string {
	rows := [][]string{slices.Concat([]string{"parameter"}, r.Swept,
		[]string{"method", "truth", "bias", "sd", "RMSE", "median error", "median |error|", "coverage", "failed"})}
	for _, name := range r.targets() {
		for _, c := range r.Cells {
			if s, ok := find(c, name); ok {
				rows = append(rows, summaryRow(c, s))
			}
		}
	}
	n := r.Cells[0].N
	size := fmt.Sprintf(", each of %d rows", n)
	if slices.ContainsFunc(r.Cells, func(c study.Cell) bool { return c.N != n }) {
		size = ""
	}
	return fmt.Sprintf("replicates: %d%s, seed %d\n\n%s", r.Design.Replicates, size, r.Seed, table.Format(rows))
}

func summaryRow(c study.Cell, s study.Summary) []string {
	row := []string{s.Name}
	for _, x := range c.Values {
		row = append(row, fmt.Sprintf("%.10g", x))
	}
	coverage := "-"
	if s.Intervals > 0 {
		coverage = fmt.Sprintf("%.1f%%", 100*s.Coverage)
	}
	return append(row, c.Method, fmt.Sprintf("%.10g", s.Truth),
		short(s.Bias), short(s.SD), short(s.RMSE), short(s.MedianError), short(s.MedianAbsError), coverage, strconv.Itoa(c.Failed))
}

// targets returns the names of all that was estimated, at any setting.
func (r *Study) targets() (names []string) {
	seen := map[string]bool{}
	for _, c := range r.Cells {
		for _, s := range c.Summary {
			if !seen[s.Name] {
				seen[s.Name], names = true, append(names, s.Name)
			}
		}
	}
	return names
}

func find(c study.Cell, name string) (study.Summary, bool) {
	for _, s := range c.Summary {
		if s.Name == name {
			return s, true
		}
	}
	return study.Summary{}, false
}

// short writes three significant digits.
func short(x value.Real) string {
	const tiny, large = 1e-4, 1e6 // beyond these, an exponent is shorter
	size := math.Abs(float64(x))
	switch {
	case math.IsNaN(size):
		return "-"
	case size < tiny || size >= large:
		return strconv.FormatFloat(float64(x), 'g', 3, 64)
	}
	return strconv.FormatFloat(float64(x), 'f', max(0, 2-exponent(size)), 64)
}

// Table returns a row for each setting, method and parameter, and one for each refusal.
func (r *Study) Table() table.Table {
	t := table.New("method", "parameter", "rows", "truth", "bias", "sd", "rmse", "median_error", "median_abs_error",
		"error_5", "error_95", "mean_stderr", "coverage", "intervals", "replicates", "failed")
	swept, why := table.New(r.Swept...), table.New("why")
	add := func(c study.Cell, parameter, reason string, measures []float64, counts ...float64) {
		swept.Add(nil, c.Values...)
		t.Add([]string{c.Method, parameter}, slices.Concat([]float64{float64(c.N)}, measures, counts)...)
		why.Add([]string{reason})
	}
	for _, c := range r.Cells {
		if c.Refused != "" {
			add(c, "", "invalid: "+c.Refused, slices.Repeat([]float64{math.NaN()}, len(measures(study.Summary{}))), 0, 0, 0)
		}
		var causes []string
		for _, t := range c.Failures {
			causes = append(causes, fmt.Sprintf("%s: %d", t.Cause, t.Count))
		}
		for _, s := range c.Summary {
			add(c, s.Name, strings.Join(causes, "; "), measures(s), float64(s.Intervals), float64(len(c.Outcomes)), float64(c.Failed))
		}
	}
	return slices.Concat(swept, t, why)
}

func measures(s study.Summary) (all []float64) {
	for _, x := range []value.Real{s.Truth, s.Bias, s.SD, s.RMSE, s.MedianError, s.MedianAbsError, s.LowError, s.HighError, s.MeanStdErr, s.Coverage} {
		all = append(all, float64(x))
	}
	return all
}

// WriteCSV writes the Table.
func (r *Study) WriteCSV(w io.Writer) error { return r.Table().WriteCSV(w) }

// WriteEstimates writes CSV with a line for each estimate of each replicate.
func (r *Study) WriteEstimates(w io.Writer) error {
	out, none := table.NewCSV(w), math.NaN()
	out.Text(r.Swept...).Text("method", "replicate", "parameter", "truth", "estimate", "stderr", "low", "high", "failure").End()
	for _, c := range r.Cells {
		for replicate, outcome := range c.Outcomes {
			for k, s := range c.Summary {
				e := saved.Entry{Estimate: none, StdErr: none, Low: none, High: none}
				if outcome.Entries != nil {
					e = outcome.Entries[k]
				}
				out.Numbers(c.Values...).Text(c.Method).Numbers(float64(replicate + 1)).Text(s.Name)
				out.Numbers(float64(s.Truth), e.Estimate, e.StdErr, e.Low, e.High).Text(outcome.Cause).End()
			}
		}
	}
	return out.Flush()
}
