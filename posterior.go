package msd

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"msd/internal/guard"
	"msd/internal/posterior"
	"msd/internal/present"
	"msd/internal/table"
	"msd/lang"
	"msd/runtime/data"
)

// PosteriorOptions are the settings that only a posterior has.
type PosteriorOptions struct {
	// Beta makes the posterior exp(prior - Beta · n · objective). If it is 0, the loss is calibrated so that intervals cover.
	Beta float64
	// Draws is the least number to make; 4,000 by default.
	Draws int
}

// A Posterior is a generalised Bayesian posterior. Its Values hold the parameters and the reports.
type Posterior struct {
	Mean     Values  `json:"mean"`
	SD       Values  `json:"sd"`
	Interval Values  `json:"interval"` // a pair [low, high] in place of each entry, with equal tails
	Level    float64 `json:"level"`

	// Calibration is "none" if Beta was given. It is "curvature" if Beta is right on average, and the loss was stretched to be right
	// in each direction, and "normal" if the loss was replaced by a quadratic.
	Beta        Real   `json:"beta"`
	Calibration string `json:"calibration"`
	Method      string `json:"method"`
	Note        string `json:"note,omitempty"` // what the method did, if it had a choice
	N           int    `json:"n"`

	// Exact says that the draws are independent. They then need no R-hat or effective sizes, which are NaN.
	Exact   bool   `json:"exact"`
	RHat    Values `json:"r_hat"`
	BulkESS Values `json:"ess_bulk"`
	TailESS Values `json:"ess_tail"`

	// Axes are the names along the axes of the Values, as in a Fit.
	Axes Names `json:"axes,omitempty"`

	// Columns holds the draws of each entry, under Names such as K[2,1]. The Chains are equally long, and follow one another.
	Names   []string    `json:"-"`
	Columns [][]float64 `json:"-"`
	Chains  int         `json:"chains"`
	Draws   int         `json:"draws"`

	Warnings []string     `json:"warnings"`
	Data     data.Summary `json:"data"`

	found *posterior.Posterior
}

// Posterior combines the model's prior, which is flat if it has none, with the objective of a fit as the loss.
// Its error is ErrNoEstimate if the posterior is improper or cannot be calibrated. If it is ErrPoorMixing, the Posterior is there too.
func (m *Model) Posterior(ctx context.Context, d Data, settings PosteriorOptions, options Options) (_ *Posterior, err error) {
	defer guard.Recover(&err)
	request, err := m.newRequest(d, options)
	if err != nil {
		return nil, err
	}
	found, err := posterior.Run(ctx, request, posterior.Settings(settings))
	if err != nil {
		return nil, err
	}
	p := &Posterior{
		Mean: Values{}, SD: Values{}, Interval: Values{}, RHat: Values{}, BulkESS: Values{}, TailESS: Values{}, Level: found.Level(),
		Beta: Real(found.Beta), Calibration: string(found.Calibration), Method: found.Name, Note: found.Note, N: int(found.Sample.Total()),
		Exact: found.Exact, Chains: found.Chains, Draws: found.Draws(), Warnings: options.Spelling.Texts(found.Warnings), Data: found.Summary, Axes: found.Model.Names, found: found,
	}
	for _, q := range found.Quantities {
		shaped := func(entries []float64) Value { return Value{Shape: q.Shape, Data: entries} }
		p.Mean[q.Name], p.SD[q.Name], p.RHat[q.Name], p.BulkESS[q.Name], p.TailESS[q.Name] = shaped(q.Mean), shaped(q.SD), shaped(q.RHat), shaped(q.Bulk), shaped(q.Tail)
		interval := Value{Shape: slices.Concat(q.Shape, []int{2})}
		for entry, draws := range q.Draws {
			interval.Data = append(interval.Data, q.Low[entry], q.High[entry])
			p.Names, p.Columns = append(p.Names, strings.ReplaceAll(lang.Names{}.Label(q.Name, q.Shape, entry), " ", "")), append(p.Columns, draws)
		}
		p.Interval[q.Name] = interval
	}
	if found.Failure != nil {
		return p, fmt.Errorf("%w: %w", ErrPoorMixing, found.Failure)
	}
	return p, nil
}

// WriteCSV writes a row for each draw, after the columns .chain, .iteration and .draw of R's package posterior.
func (p *Posterior) WriteCSV(w io.Writer) error {
	numbers := make([][]float64, 3)
	for draw := range p.Draws {
		length := p.Draws / p.Chains
		for k, number := range []int{draw / length, draw % length, draw} {
			numbers[k] = append(numbers[k], float64(number+1))
		}
	}
	return table.WriteColumns(w, slices.Concat([]string{".chain", ".iteration", ".draw"}, p.Names), slices.Concat(numbers, p.Columns))
}

// String returns the posterior as a table, under a few lines on how it was made.
func (p *Posterior) String() string { return p.text(false) }

// WriteText writes what String returns, but with every entry.
func (p *Posterior) WriteText(w io.Writer) error {
	_, err := io.WriteString(w, p.text(true))
	return err
}

func (p *Posterior) text(whole bool) string {
	if p.found == nil {
		return ""
	}
	return strings.TrimSpace(p.Data.String()) + "\n" + present.Posterior(p.found, whole)
}

// Table returns a row for each entry, with the columns term, estimate (the mean), std.error (the standard deviation),
// conf.low, conf.high, rhat, ess.bulk and ess.tail.
func (p *Posterior) Table() Table {
	if p.found == nil {
		return nil
	}
	return present.PosteriorTable(p.found)
}
