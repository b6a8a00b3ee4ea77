package msd

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"msd/diag"
	"msd/internal/compare"
	"msd/internal/fit"
	"msd/internal/guard"
	"msd/internal/present"
	"msd/lang/syntax"
	"msd/runtime/data"
)

// A Comparison ranks models of the same observations.
type Comparison struct {
	Best   string `json:"best"`    // the name of a model
	PValue Real   `json:"p_value"` // of the best against the next
	// Discrepancy is the rule that scored all the models: "likelihood" or "contrast".
	Discrepancy string        `json:"discrepancy"`
	Models      []RankedModel `json:"models"` // best first
	N           int           `json:"n"`
	Warnings    []string      `json:"warnings"`
	Data        data.Summary  `json:"data"` // as the best model read it
}

// A RankedModel is a model's Score, which is lower for a better one, with its Difference from the best and the StdErr and PValue of that.
type RankedModel = present.RankedModel

// Compare fits each model to the data, and ranks them by one common discrepancy that allows for their parameters.
// Each of the data's bindings, and of the options' consts and starts, applies to the models that have its name.
func Compare(ctx context.Context, models []*Model, d Data, options Options) (_ *Comparison, err error) {
	defer guard.Recover(&err)
	if len(d.Files) > 0 && d.held == nil && !data.Rereadable(d.Files) {
		return nil, errors.New("each model reads the data, and standard input or a pipe can be read only once: save it to a file")
	}
	var requests []fit.Request
	for _, m := range models {
		own, settings := d, options
		own.Bind = forModel(d.Bind, m, models, func(m *Model, name string) bool { return m.declares(name, syntax.Data, syntax.Given) })
		settings.Start = forModel(options.Start, m, models, func(m *Model, name string) bool { return m.declares(name, syntax.Param) })
		settings.Set = forModel(options.Set, m, models, func(m *Model, name string) bool { return m.file.Settable(name) })
		request, err := m.newRequest(own, settings)
		if err != nil {
			return nil, diag.Errorf("%s: %w", m.name, err)
		}
		requests = append(requests, request)
	}
	ranking, err := compare.Run(ctx, requests)
	if err != nil {
		return nil, err
	}
	c := &Comparison{
		Discrepancy: string(ranking.Discrepancy), N: int(ranking.Input.Sample.Total()), Warnings: options.Spelling.Texts(ranking.Warnings), Data: ranking.Input.Summary,
	}
	for _, r := range ranking.Models {
		c.Models = append(c.Models, RankedModel{
			Model: models[r.Index].name, Method: r.Method, Parameters: r.Parameters, Effective: Real(r.Effective),
			Score: Real(r.Score), Difference: Real(r.Excess), StdErr: Real(r.StdErr), PValue: Real(r.PValue), Nested: r.Nested,
		})
	}
	c.Best, c.PValue = c.Models[0].Model, c.Models[1].PValue
	return c, nil
}

// forModel returns the settings without those that only other models take. One that none takes stays, to be refused.
func forModel(settings map[string]string, m *Model, all []*Model, takes func(m *Model, name string) bool) map[string]string {
	own := maps.Clone(settings)
	maps.DeleteFunc(own, func(name, _ string) bool {
		return !takes(m, name) && slices.ContainsFunc(all, func(other *Model) bool { return takes(other, name) })
	})
	return own
}

func (m *Model) declares(name string, keywords ...syntax.Keyword) bool {
	return slices.ContainsFunc(m.file.Statements, func(s *syntax.Statement) bool { return s.Name.Text == name && slices.Contains(keywords, s.Keyword) })
}

// String returns the ranking as a table.
func (c *Comparison) String() string {
	return strings.TrimSpace(c.Data.String()) + "\n" + present.Comparison(compare.Discrepancy(c.Discrepancy), c.Models)
}

// Table returns a row for each model.
func (c *Comparison) Table() Table { return present.ComparisonTable(c.Models) }
