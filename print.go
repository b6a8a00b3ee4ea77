package msd

import (
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"

	"msd/internal/float"
	"msd/internal/table"
	"msd/lang"
	"msd/runtime/objective"
)

// maxPrinted is the most entries of one value that a table shows.
const maxPrinted = 120

// String returns the fit as a table, under a few lines on how it was found.
func (f *Fit) String() string {
	var text strings.Builder
	fmt.Fprintln(&text, strings.TrimSpace(f.Data.String()))
	fmt.Fprintf(&text, "%s, objective %.7g\n", f.how(), f.Objective)
	if f.Path != nil {
		text.WriteString("\n" + f.Path.String())
	}
	if !f.Converged {
		text.WriteString("NOT AN ESTIMATE: these are only the values that the search reached\n")
	}
	rows, omitted := f.table()
	text.WriteString("\n" + table.Format(rows))
	if omitted > 0 {
		fmt.Fprintf(&text, "... and %d more entries, which --json gives\n", omitted)
	}
	return text.String()
}

// table returns the estimates under a header, and the number of entries that it leaves out.
func (f *Fit) table() (rows [][]string, omitted int) {
	rows = [][]string{{"parameter", "estimate"}}
	if f.StdErr != nil {
		rows[0] = append(rows[0], "std. error", "2.5%", "97.5%")
	}
	add := func(name string, symmetric bool, estimate, stderr, interval Value) {
		shown := 0
		for label, k := range estimate.entries(name) {
			if symmetric && k%estimate.Shape[0] > k/estimate.Shape[0] {
				continue
			}
			if shown++; shown > maxPrinted {
				omitted++
			} else if stderr.Data == nil {
				rows = append(rows, []string{label, formatBeside(estimate.Data[k], math.NaN())})
			} else {
				se := stderr.Data[k]
				rows = append(rows, []string{label, formatBeside(estimate.Data[k], se), formatBeside(se, se),
					formatBeside(interval.Data[2*k], se), formatBeside(interval.Data[2*k+1], se)})
			}
		}
	}
	for _, p := range f.Parameters {
		kind := lang.ParamKind(p.Type)
		add(p.Name, kind == lang.Symmetric || kind == lang.SPD, f.Estimate[p.Name], f.StdErr[p.Name], f.Interval[p.Name])
	}
	for k, r := range f.Reports {
		if k == 0 {
			rows = append(rows, nil, []string{"report"})
		}
		add(r.Name, false, r.Estimate, r.StdErr, r.Interval)
	}
	return rows, omitted
}

// how names the method, its settings and the solver.
func (f *Fit) how() string {
	parts := []string{"method " + f.Method}
	if f.Settings.Statistic != "" {
		parts = append(parts, string(f.Settings.Statistic)+"-statistic")
	}
	for _, scale := range f.Settings.KernelScales {
		parts = append(parts, fmt.Sprintf("kernel scale %.4g", scale))
	}
	return strings.Join(append(parts, "solver "+f.Solver), ", ")
}

// formatBeside writes x down to the fourth significant digit of its standard error, or to 7 digits without one.
func formatBeside(x, stderr float64) string {
	switch {
	case math.IsNaN(x):
		return "-"
	case x == 0 || !float.Finite(x) || !float.Finite(stderr) || stderr <= 0:
		if size := math.Abs(x); size >= 1e5 && size < 1e13 {
			return strconv.FormatFloat(x, 'f', 2, 64)
		}
		return strconv.FormatFloat(x, 'g', 7, 64)
	}
	last := int(math.Floor(math.Log10(stderr))) - 3 // the power of ten of the last digit
	first := int(math.Floor(math.Log10(math.Abs(x))))
	if last < -9 || last > 6 {
		return strconv.FormatFloat(x, 'e', min(max(first-last, 1), 16), 64)
	}
	return strconv.FormatFloat(x, 'f', max(-last, 0), 64)
}

// entries yields the label of each entry, such as "K[2, 1]", with its place in Data.
func (v Value) entries(name string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for k := range v.Data {
			if !yield(objective.EntryLabel(name, v.Shape, k), k) {
				return
			}
		}
	}
}
