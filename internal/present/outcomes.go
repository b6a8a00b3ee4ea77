package present

import (
	"fmt"
	"slices"

	"msd/internal/float"
	"msd/internal/gof"
	"msd/internal/saved"
	"msd/internal/table"
	"msd/internal/value"
	"msd/runtime/objective"
)

// Evaluation returns an objective's value, and its gradient as a table.
func Evaluation(method string, total value.Real, layout *objective.Layout, gradient value.Values) string {
	rows := [][]string{{"parameter", "gradient"}}
	t := GradientTable(total, layout, gradient)
	for k, slope := range t.Column("gradient").Numbers {
		rows = append(rows, []string{t.Column("term").Text[k], fmt.Sprintf("%.7g", slope)})
	}
	return fmt.Sprintf("%s objective %.10g\n\n%s", method, total, table.Format(rows))
}

// Test returns the outcome of a test of fit in words. The method is empty if the parameters were given, and one part may be nil.
func Test(method string, stein, draws *gof.Part, pValue value.Real) string {
	const level = 0.05
	parameters := "fixed"
	if method != "" {
		parameters = "estimated by " + method
	}
	rows := [][]string{{"part", "statistic", "p-value", "replicates"}}
	add := func(name string, part *gof.Part) {
		if part != nil {
			rows = append(rows, []string{name, fmt.Sprintf("%.6g", part.Statistic), fmt.Sprintf("%.3g", part.PValue), fmt.Sprint(part.Replicates)})
		}
	}
	add("kernel Stein test", stein)
	add("comparison with draws", draws)
	outcome := "does not reject"
	if pValue <= level {
		outcome = "rejects"
	}
	return fmt.Sprintf("test of fit, with the parameters %s\n\n%s\np-value    %.3g\n\nAt the 5%% level, the test %s the model.\n", parameters, table.Format(rows), pValue, outcome)
}

// pathTable returns a line for each step of a penalty's path.
func pathTable(path *saved.Path) string {
	rows, failure := [][]string{{path.Const, "non-zero", "objective", path.Criterion}}, ""
	for _, step := range path.Steps {
		row := []string{fmt.Sprintf("%.4g", step.Value), fmt.Sprint(step.NonZero), fmt.Sprintf("%.7g", step.Objective), "-"}
		switch {
		case step.Failure != "":
			row[1], row[2], failure = "-", "no fit", fmt.Sprintf("no fit at %s = %s: %s\n", path.Const, row[0], step.Failure)
		case float.Finite(float64(step.Score)):
			row[3] = fmt.Sprintf("%.7g", step.Score)
		}
		if row[3] != "-" && step.Value == path.Chosen {
			row = append(row, "<- chosen")
		}
		rows = append(rows, row)
	}
	if !slices.ContainsFunc(path.Steps, func(s saved.Step) bool { return s.NonZero > 0 }) {
		for k := range rows {
			rows[k] = slices.Delete(rows[k], 1, 2)
		}
	}
	return table.Format(rows) + failure
}
