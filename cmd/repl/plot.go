package repl

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"
	"gonum.org/v1/gonum/floats"

	"msd"
	"msd/internal/float"
	"msd/internal/suggest"
	"msd/lang/syntax"
	"msd/runtime/view"
	"msd/symbolic"
)

const (
	maxCharts  = 4    // from one command
	lossPoints = 60   // on one loss curve
	plotDraws  = 4000 // from a model of several coordinates
)

type plotCommand struct {
	What []string `arg:"" optional:"" sep:"none" help:"Nothing or fit, for the density; a coordinate such as x[2]; loss; a parameter such as mu or loss K[2, 1], for its loss curve; or a formula in one variable."`
	From *float64 `placeholder:"A" help:"Where a loss curve or a formula begins."`
	To   *float64 `placeholder:"B" help:"Where it ends."`
}

func (c *plotCommand) Run(ctx context.Context, s *Session) error {
	if (c.From == nil) != (c.To == nil) || c.From != nil && !(*c.From < *c.To && float.Finite(*c.To-*c.From)) {
		return errors.New("give both --from and --to, the lower one first")
	}
	columns := 64
	width, _, _ := term.GetSize(int(os.Stdout.Fd()))
	if width > 0 {
		columns = min(max(width-16, 20), 100)
	}
	charts, err := c.charts(ctx, s, columns)
	for k, chart := range charts {
		fmt.Fprint(s.stdout, strings.Repeat("\n", min(k, 1)), chart.draw(columns))
	}
	return err
}

func (c *plotCommand) charts(ctx context.Context, s *Session, columns int) ([]chart, error) {
	words, loss := c.What, false
	if len(words) > 0 && (words[0] == "loss" || words[0] == "fit") {
		words, loss = words[1:], words[0] == "loss"
	}
	subject := strings.Join(strings.Fields(strings.Join(words, " ")), " ")
	name, indices, _ := strings.Cut(subject, "[")
	keyword := syntax.Bare
	k := slices.IndexFunc(s.statements(), func(d *syntax.Statement) bool { return d.Name.Text == name && d.Type != nil })
	if k >= 0 && s.picksEntry(name, indices) {
		keyword = s.statements()[k].Keyword
	}
	if !loss && subject != "" && keyword != syntax.Data && keyword != syntax.Param {
		return c.formula(s, subject, columns)
	}
	fit, err := s.lastFit()
	if err != nil {
		return nil, err
	}
	if !fit.Converged {
		fmt.Fprintln(s.stderr, "warning: the last fit found no estimate to trust; this is where its search stopped")
	}
	if loss || keyword == syntax.Param {
		return c.losses(ctx, s, fit, subject)
	}
	if c.From != nil {
		return nil, errors.New("a density is drawn over the range of the data: --from and --to are for a loss curve or a formula")
	}
	return densities(ctx, s, fit, subject, columns)
}

// picksEntry reports whether the text after a name and its bracket holds only numbers, and names along its axes in the last fit.
func (s *Session) picksEntry(name, indices string) bool {
	if fit, err := s.lastFit(); err == nil {
		names := slices.Concat(fit.Axes[name]...)
		slices.SortFunc(names, func(a, b string) int { return len(b) - len(a) }) // One may be part of another.
		for _, known := range names {
			indices = strings.ReplaceAll(indices, known, "")
		}
	}
	return strings.Trim(indices, `0123456789, "]`) == ""
}

// choose returns the places of the labels that a subject names, such as "K[2, 1]" or all of "K", or of all without one.
func (s *Session) choose(labels, numbered []string, subject string) (chosen []int, err error) {
	isSubject := func(label string) bool {
		return strings.ReplaceAll(label, " ", "") == strings.ReplaceAll(subject, " ", "")
	}
	for k, label := range labels {
		if subject == "" || strings.HasPrefix(label, subject+"[") || isSubject(label) || isSubject(numbered[k]) {
			chosen = append(chosen, k)
		}
	}
	switch {
	case chosen == nil:
		return nil, fmt.Errorf("%s cannot be plotted: choose from %s to %s%s", subject, labels[0], labels[len(labels)-1], suggest.Hint(subject, labels))
	case len(chosen) > maxCharts:
		fmt.Fprintf(s.stderr, "note: these are the first %d of %d; name another, as in plot %s\n", maxCharts, len(chosen), numbered[chosen[maxCharts]])
		return chosen[:maxCharts], nil
	}
	return chosen, nil
}

// densities draws each coordinate of the data under the fitted density, which for a vector is estimated from draws.
func densities(ctx context.Context, s *Session, fit *msd.Fit, subject string, columns int) (charts []chart, err error) {
	problem, theta, err := s.problemOf(ctx, fit)
	if err != nil {
		return nil, err
	}
	p, x := problem.Problem, problem.Model.Data
	var labels, numbered []string
	for k := range x.Size() {
		labels, numbered = append(labels, p.Model.Names.Label(x.Name, x.Shape, k)), append(numbered, msd.Names{}.Label(x.Name, x.Shape, k))
	}
	chosen, err := s.choose(labels, numbered, subject)
	if err != nil {
		return nil, err
	}
	if x.Size() == 1 {
		density, err := view.NewDensity(ctx, p, theta, dotsAcross*columns)
		if err != nil {
			return nil, err
		}
		title := x.Name + ": the fitted density over the data"
		if density.Improper {
			title = x.Name + ": the fitted density, which cannot be normalised, over the data"
		}
		return []chart{{title: title + outside(density.Histogram), curve: density.Curve, bars: density.Histogram}}, nil
	}
	comparison, err := view.Compare(ctx, p, theta, plotDraws)
	if err != nil {
		return nil, err
	}
	if comparison.Draws == nil {
		return nil, errors.New(strings.Join(comparison.Warnings, "\n"))
	}
	for _, warning := range comparison.Warnings {
		fmt.Fprintln(s.stderr, "warning:", warning)
	}
	for _, k := range chosen {
		bars, curve := comparison.Marginal(k)
		charts = append(charts, chart{title: labels[k] + ": draws from the fitted model over the data" + outside(bars), curve: curve, bars: bars})
	}
	return charts, nil
}

func outside(h view.Histogram) string {
	const rounding = 1e-9 // in a sum of shares
	if h.Outside < rounding {
		return ""
	}
	return fmt.Sprintf(" (%.2g%% lies further out)", 100*h.Outside)
}

// losses draws the objective along each parameter, with the others held at the estimate.
func (c *plotCommand) losses(ctx context.Context, s *Session, fit *msd.Fit, subject string) (charts []chart, err error) {
	p, theta, err := s.problemOf(ctx, fit)
	if err != nil {
		return nil, err
	}
	var labels, numbered []string
	for k := range theta {
		labels, numbered = append(labels, p.Layout.Label(k)), append(numbered, p.Layout.LabelBy(nil, k))
	}
	chosen, err := s.choose(labels, numbered, subject)
	if err != nil {
		return nil, err
	}
	loss, err := view.NewLoss(ctx, p.Problem, p.Estimator, p.Objective, theta)
	if err != nil {
		return nil, err
	}
	for _, k := range chosen {
		var curve view.Curve
		if c.From == nil {
			curve, err = loss.Around(ctx, k, lossPoints)
		} else {
			curve, err = loss.Along(ctx, k, *c.From, *c.To, lossPoints)
		}
		if err != nil {
			return nil, err
		}
		title := fmt.Sprintf("%s: the %s objective; ┴ marks %s", labels[k], fit.Method, formatNumber(theta[k], estimateDigits))
		if loss.Rows < p.Sample.N {
			title += fmt.Sprintf(" (its shape is from %d rows)", loss.Rows)
		}
		if !slices.ContainsFunc(curve.Y, float.Finite) {
			return charts, fmt.Errorf("the objective does not exist for those values of %s: choose others", labels[k])
		}
		charts = append(charts, chart{title: title, curve: curve, mark: &theta[k]})
	}
	return charts, nil
}

// formula draws a function of one variable, with any parameters at the estimate.
func (c *plotCommand) formula(s *Session, text string, columns int) ([]chart, error) {
	x, err := syntax.ParseExpr(typed, text)
	if err != nil {
		return nil, unplaced(err)
	}
	q := query{file: s.model.File(), inputs: s.inputs(), x: x}
	if fit, err := s.estimate(); err == nil {
		q.inputs, q.fit = s.inputsOf(fit), fit
	}
	t, err := q.value(q.inputs)
	if err != nil {
		return nil, unplaced(err)
	}
	free := t.Body.Vars
	if t.Size() != 1 || len(free) != 1 || free[0].Size() != 1 {
		return nil, errors.New("to be plotted, a formula must be one number that depends on one number; after a fit, the parameters are at the estimate")
	}
	var low, high float64
	v := free[0]
	switch {
	case c.From != nil:
		low, high = *c.From, *c.To
	case q.inputs.Columns[v.Name] != nil:
		low, high = view.Range(q.inputs.Columns[v.Name][0], q.inputs.Weights)
	default:
		return nil, fmt.Errorf("no data gives the range of %s: add one, as in --from 0 --to 5", v.Name)
	}
	evaluator := symbolic.NewEvaluator(t)
	curve := view.Curve{X: floats.Span(make([]float64, dotsAcross*columns), low, high)}
	for _, at := range curve.X {
		y := math.NaN()
		if at >= 0 || !v.NonNegative {
			y = evaluator.Run(symbolic.Values{v.Name: {at}})[0][0]
		}
		curve.Y = append(curve.Y, y)
	}
	if !slices.ContainsFunc(curve.Y, float.Finite) {
		return nil, fmt.Errorf("%s does not exist from %g to %g: choose another range with --from and --to", text, low, high)
	}
	return []chart{{title: text + " against " + v.Name, curve: curve}}, nil
}
