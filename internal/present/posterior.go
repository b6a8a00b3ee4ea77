package present

import (
	"fmt"
	"math"
	"strings"

	"msd/diag"
	"msd/internal/posterior"
	"msd/internal/table"
)

// Posterior returns a posterior as a table, under a few lines on how it was made. Unless it is to be whole, long lists are cut short.
func Posterior(p *posterior.Posterior, whole bool) string {
	var text strings.Builder
	prior := "the model's prior"
	if p.Model.Prior == nil {
		prior = "a flat prior"
	}
	fmt.Fprintf(&text, "posterior from %s and the loss of %s\n", prior, p.Name)
	if p.Note != "" {
		fmt.Fprintf(&text, "%s: %s\n", p.Name, p.Note)
	}
	switch {
	case p.Calibration == posterior.None:
		fmt.Fprintf(&text, "beta %.6g as given, so the intervals need not cover\n", p.Beta)
	case p.Calibration == posterior.Normal:
		text.WriteString("calibrated: the loss is replaced by the quadratic that has the estimate's covariance\n")
	case p.Layout.Size() == 1:
		fmt.Fprintf(&text, "calibrated: beta %.4g gives the loss the estimate's variance\n", p.Beta)
	default:
		fmt.Fprintf(&text, "calibrated: beta %.4g, with each direction stretched to give the loss the estimate's covariance\n", p.Beta)
	}
	header := []string{"parameter", "mean", "sd", percent((1 - p.Level()) / 2), percent((1 + p.Level()) / 2)}
	if p.Exact {
		fmt.Fprintf(&text, "exact, with %d independent draws\n", p.Draws())
	} else {
		fmt.Fprintf(&text, "%d draws from %d chains\n", p.Draws(), p.Chains)
		header = append(header, "R-hat", "bulk ESS", "tail ESS")
	}
	if p.Failure != nil {
		text.WriteString("NOT THE POSTERIOR: the chains have not mixed\n")
	}
	rows, omitted := [][]string{header}, 0
	for k, q := range p.Quantities {
		if k == len(p.Model.Declared) {
			rows = append(rows, nil, []string{"report"})
		}
		full := len(rows) + maxPrinted
		for entry := range q.Draws {
			switch {
			case declarationOf(p, k).Omits(q.Shape, entry):
			case len(rows) == full && !whole:
				omitted++
			default:
				rows = append(rows, posteriorRow(q, entry))
			}
		}
	}
	text.WriteString("\n" + table.Format(rows))
	if omitted > 0 {
		text.WriteString(p.Options.Spelling.Text(diag.Errorf("... and %d more entries, which %v gives\n", omitted, diag.Option("json"))))
	}
	return text.String()
}

func posteriorRow(q posterior.Quantity, entry int) []string {
	row := []string{q.Label(entry)}
	for _, x := range []float64{q.Mean[entry], q.SD[entry], q.Low[entry], q.High[entry]} {
		row = append(row, formatBeside(x, q.SD[entry]))
	}
	if math.IsNaN(q.RHat[entry]) {
		return row
	}
	return append(row, fmt.Sprintf("%.3f", q.RHat[entry]), fmt.Sprintf("%.0f", q.Bulk[entry]), fmt.Sprintf("%.0f", q.Tail[entry]))
}
