package study

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"msd/internal/table"
)

// String returns the result as a table.
func (r *Result) String() string {
	rows := [][]string{slices.Concat([]string{"parameter"}, r.Swept,
		[]string{"method", "truth", "bias", "sd", "RMSE", "median error", "median |error|", "coverage", "failed"})}
	for _, name := range r.targets() {
		for _, c := range r.Cells {
			if s, ok := c.find(name); ok {
				coverage := "-"
				if s.Intervals > 0 {
					coverage = fmt.Sprintf("%.1f%%", 100*s.Coverage)
				}
				rows = append(rows, slices.Concat([]string{name}, c.values(), []string{
					c.Method, number(float64(s.Truth)), short(s.Bias), short(s.SD), short(s.RMSE), short(s.MedianError), short(s.MedianAbsError), coverage, strconv.Itoa(c.Failed),
				}))
			}
		}
	}
	size := ""
	if n := r.Cells[0].N; !slices.ContainsFunc(r.Cells, func(c Cell) bool { return c.N != n }) {
		size = fmt.Sprintf(", each of %d rows", n)
	}
	return fmt.Sprintf("replicates: %d%s, seed %d\n\n%s", r.Design.Replicates, size, r.Seed, table.Format(rows))
}

// targets returns the names of all that was estimated, at any setting.
func (r *Result) targets() (names []string) {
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

func (r *Result) methods() (methods []string) {
	for _, c := range r.Cells {
		if !slices.Contains(methods, c.Method) {
			methods = append(methods, c.Method)
		}
	}
	return methods
}

func (c Cell) find(name string) (Summary, bool) {
	for _, s := range c.Summary {
		if s.Name == name {
			return s, true
		}
	}
	return Summary{}, false
}

func (c Cell) values() (values []string) {
	for _, value := range c.setting.values {
		values = append(values, number(value))
	}
	return values
}

func number(x float64) string { return strconv.FormatFloat(x, 'g', 10, 64) }

// short writes three significant digits.
func short(x Real) string {
	switch size := math.Abs(float64(x)); {
	case math.IsNaN(size):
		return "-"
	case size < 1e-4 || size >= 1e6:
		return strconv.FormatFloat(float64(x), 'g', 3, 64)
	default:
		return strconv.FormatFloat(float64(x), 'f', max(0, 2-int(math.Floor(math.Log10(size)))), 64)
	}
}

// Notes says, once for each method, what the table cannot: refusals, the causes of failures, and warnings.
func (r *Result) Notes() (notes []string) {
	for _, method := range r.methods() {
		cells := slices.DeleteFunc(slices.Clone(r.Cells), func(c Cell) bool { return c.Method != method })
		notes = slices.Concat(notes, refusalNote(cells), tallyNotes(cells))
	}
	return notes
}

func refusalNote(cells []Cell) []string {
	refused := slices.DeleteFunc(slices.Clone(cells), func(c Cell) bool { return c.Refused == "" })
	if len(refused) == 0 {
		return nil
	}
	where := ""
	if len(refused) < len(cells) {
		where = fmt.Sprintf(" at %d of %d settings, the first being %s", len(refused), len(cells), refused[0].setting)
	}
	return []string{fmt.Sprintf("%s is invalid and was not run%s (--no-checks runs it anyway): %s", cells[0].Method, where, refused[0].Refused)}
}

// tallyNotes adds up each cause over one method's settings.
func tallyNotes(cells []Cell) (notes []string) {
	var totals []Tally
	fits := 0
	for _, c := range cells {
		if c.Refused == "" {
			fits += len(c.outcomes)
		}
		tallies := c.Failures
		if c.Warned != nil {
			tallies = append(slices.Clone(tallies), *c.Warned)
		}
		for _, t := range tallies {
			if k := slices.IndexFunc(totals, func(total Tally) bool { return total.Cause == t.Cause }); k >= 0 {
				totals[k].Count += t.Count
				continue
			}
			t.Message = prefix(c.setting.String(), fmt.Sprintf("replicate %d", t.Replicate)) + t.Message
			totals = append(totals, t)
		}
	}
	for _, t := range totals {
		what := "gave a warning"
		if t.Cause != "" {
			what = fmt.Sprintf("failed (%s) and are left out", t.Cause)
		}
		notes = append(notes, fmt.Sprintf("%d of %d %s fits %s; the first was at %s", t.Count, fits, cells[0].Method, what, t.Message))
	}
	return notes
}

// WriteCSV writes a line for each setting, method and parameter, and one for each refusal.
func (r *Result) WriteCSV(w io.Writer) error {
	out := table.NewCSV(w)
	out.Text(r.Swept...).Text("method", "parameter", "rows", "truth", "bias", "sd", "rmse", "median_error", "median_abs_error",
		"error_5", "error_95", "mean_stderr", "coverage", "intervals", "replicates", "failed", "why").End()
	for _, c := range r.Cells {
		if c.Refused != "" {
			out.Numbers(c.setting.values...).Text(c.Method, "").Numbers(float64(c.N)).Text(make([]string, 10)...).Numbers(0, 0, 0).Text("invalid: " + c.Refused).End()
		}
		var why []string
		for _, t := range c.Failures {
			why = append(why, fmt.Sprintf("%s: %d", t.Cause, t.Count))
		}
		for _, s := range c.Summary {
			out.Numbers(c.setting.values...).Text(c.Method, s.Name).Numbers(float64(c.N))
			for _, x := range []Real{s.Truth, s.Bias, s.SD, s.RMSE, s.MedianError, s.MedianAbsError, s.LowError, s.HighError, s.MeanStdErr, s.Coverage} {
				out.Numbers(float64(x))
			}
			out.Numbers(float64(s.Intervals), float64(len(c.outcomes)), float64(c.Failed)).Text(strings.Join(why, "; ")).End()
		}
	}
	return out.Flush()
}

// WriteEstimates writes CSV with a line for each estimate of each replicate.
func (r *Result) WriteEstimates(w io.Writer) error {
	out, none := table.NewCSV(w), math.NaN()
	out.Text(r.Swept...).Text("method", "replicate", "parameter", "truth", "estimate", "stderr", "low", "high", "failure").End()
	for _, c := range r.Cells {
		for replicate, outcome := range c.outcomes {
			for k, s := range c.Summary {
				e := Entry{none, none, none, none}
				if outcome.Entries != nil {
					e = outcome.Entries[k]
				}
				out.Numbers(c.setting.values...).Text(c.Method).Numbers(float64(replicate + 1)).Text(s.Name)
				out.Numbers(float64(s.Truth), e.Estimate, e.StdErr, e.Low, e.High).Text(outcome.Cause).End()
			}
		}
	}
	return out.Flush()
}
