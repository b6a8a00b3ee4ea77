package present

import (
	"cmp"
	"fmt"

	"msd/internal/compare"
	"msd/internal/table"
	"msd/internal/value"
)

// A RankedModel is a line of a comparison.
type RankedModel struct {
	Model      string     `json:"model"`
	Method     string     `json:"method"` // that fitted it; empty if it has no parameters
	Parameters int        `json:"parameters"`
	Effective  value.Real `json:"effective_parameters"` // n times what was added to the score to allow for them
	Score      value.Real `json:"score"`
	Difference value.Real `json:"difference"`
	StdErr     value.Real `json:"stderr"`
	PValue     value.Real `json:"p_value"`
	Nested     bool       `json:"nested"` // whether the best model contains it
}

// Comparison returns the models as a table, best first, and the outcome in words.
func Comparison(discrepancy compare.Discrepancy, models []RankedModel) string {
	const level = 0.05
	rule := "the negative log-likelihood"
	if discrepancy == compare.Contrast {
		rule = "a contrast with its neighbours"
	}
	rows := [][]string{{"model", "method", "parameters", "effective", "score", "difference", "std. error", "p-value"}}
	for k, m := range models {
		row := []string{m.Model, cmp.Or(m.Method, "-"), fmt.Sprint(m.Parameters), fmt.Sprintf("%.1f", m.Effective), fmt.Sprintf("%.6g", m.Score)}
		if k > 0 {
			row = append(row, fmt.Sprintf("%.3g", m.Difference), fmt.Sprintf("%.3g", m.StdErr), formatPValue(float64(m.PValue)))
		}
		if m.Nested {
			row = append(row, "nested")
		}
		rows = append(rows, row)
	}
	outcome := "%s scores best, but at the 5%% level the data do not tell it from %s.\n"
	if models[1].PValue <= level {
		outcome = "At the 5%% level, %s is better than %s.\n"
	}
	return fmt.Sprintf("score of a row: %s, allowing for the parameters; lower is better\n\n%s\n", rule, table.Format(rows)) + fmt.Sprintf(outcome, models[0].Model, models[1].Model)
}
