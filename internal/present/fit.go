// Package present words and lays out results: as tables for a terminal, CSV, JSON, figures and reports.
package present

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"msd/diag"
	"msd/internal/float"
	"msd/internal/saved"
	"msd/internal/table"
)

// A Fit is the record of a fit, with the parts that have already been put into words.
type Fit struct {
	*saved.Fit
	DataText string // the rows and columns that were used
	Spelling diag.Spelling
}

// String returns the fit as a table, under a few lines on how it was found.
func (f Fit) String() string { return f.text(f.atAGlance()) }

// Whole is String with a row for every entry.
func (f Fit) Whole() string { return f.text(f.everyEntry()) }

func (f Fit) text(estimates estimates) string {
	var text strings.Builder
	fmt.Fprintln(&text, f.heading())
	if f.Note != "" {
		fmt.Fprintf(&text, "%s: %s\n", f.Method, f.Note)
	}
	if t := f.Training; t != nil {
		fmt.Fprintf(&text, "trained for %d steps of %d rows: objective %.7g on %d rows held out\n", t.Steps, t.Batch, t.HeldOut, t.HeldRows)
	}
	if f.Settings.Robust {
		fmt.Fprintln(&text, f.discounted())
	}
	if f.Path != nil {
		text.WriteString("\n" + pathTable(f.Path))
	}
	if !f.Converged {
		text.WriteString("NOT AN ESTIMATE: these are only the values that the search reached\n")
	}
	text.WriteString(estimates.text())
	if estimates.omitted > 0 {
		text.WriteString(f.sprintf("... and %d more entries, which %v gives\n", estimates.omitted, diag.Option("json")))
	}
	if f.Hypotheses != nil {
		text.WriteString("\n" + table.Format(f.hypotheses()))
	}
	return text.String()
}

// sprintf is fmt.Sprintf for text that names settings.
func (f Fit) sprintf(format string, args ...any) string {
	return f.Spelling.Text(diag.Errorf(format, args...))
}

func (f Fit) heading() string { return fmt.Sprintf("%s, objective %.7g", f.how(), f.Objective) }

// discounted lists the rows that a robust fit left out.
func (f Fit) discounted() string {
	if len(f.Discounted) == 0 {
		return "no row was discounted"
	}
	places, first := slices.Clone(f.Discounted), f.Discounted[0]
	for k := 1; k < len(places); k++ { // The file is named once.
		places[k] = strings.TrimPrefix(places[k], first[:strings.LastIndex(first, " ")+1])
	}
	return fmt.Sprintf("discounted %d of the rows: %s", len(places), diag.List("and", places))
}

// how names the data, and on the last line the method, its settings and the solver.
func (f Fit) how() string {
	parts := []string{"method " + f.Method}
	if f.Settings.Statistic != "" {
		parts = append(parts, f.Settings.Statistic+"-statistic")
	}
	for _, scale := range f.Settings.KernelScales {
		parts = append(parts, fmt.Sprintf("kernel scale %.4g", scale))
	}
	if f.Lags > 0 {
		parts = append(parts, fmt.Sprintf("lags %d", f.Lags))
	}
	parts = append(parts, "solver "+f.Solver)
	return strings.TrimSpace(f.DataText) + "\n" + strings.Join(parts, ", ")
}

func percent(share float64) string { return fmt.Sprintf("%.6g%%", 100*share) }

// formatPValue writes two digits, down to where the approximations behind any p-value mean nothing.
func formatPValue(p float64) string {
	const least = 1e-16
	switch {
	case math.IsNaN(p):
		return "-"
	case p < least:
		return fmt.Sprintf("<%g", least)
	}
	return fmt.Sprintf("%#.2g", p)
}

// hypotheses returns their table, under a header.
func (f Fit) hypotheses() [][]string {
	rows := [][]string{{"hypothesis", "Wald", "df", "p"}}
	for _, h := range f.Hypotheses {
		statistic := strings.Replace(fmt.Sprintf("%.2f", h.Statistic), "NaN", "-", 1)
		rows = append(rows, []string{h.Name, statistic, strconv.Itoa(h.DF), formatPValue(float64(h.PValue))})
	}
	return rows
}

// formatBeside writes x down to the fourth significant digit of its standard error, or to 7 digits without one.
func formatBeside(x, stderr float64) string {
	const (
		large, huge       = 1e5, 1e13 // between these, 7 digits would drop the hundredths or need an exponent
		finest, coarsest  = -9, 6     // a last digit beyond these powers of ten means a long run of zeros
		precisionOfDouble = 16
	)
	size := math.Abs(x)
	plain := x == 0 || !float.Finite(x) || !float.Finite(stderr) || stderr <= 0
	switch {
	case math.IsNaN(x):
		return "-"
	case plain && large <= size && size < huge:
		return strconv.FormatFloat(x, 'f', 2, 64)
	case plain:
		return strconv.FormatFloat(x, 'g', 7, 64)
	}
	first, last := exponent(size), exponent(stderr)-3
	if last < finest || last > coarsest {
		return strconv.FormatFloat(x, 'e', min(max(first-last, 1), precisionOfDouble), 64)
	}
	return strconv.FormatFloat(x, 'f', max(-last, 0), 64)
}

// exponent returns the power of ten of the first digit of a positive number.
func exponent(x float64) int { return int(math.Floor(math.Log10(x))) }
