package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd"
	"msd/internal/chart"
	"msd/internal/table"
	"msd/lang/stats"
	"msd/runtime/study"
	"msd/runtime/view"
)

const studentDraw = "25 + 10 * t(5)"

// A part is one of the two Student-t models with a single parameter.
type part struct {
	model, parameter string
	truth, low, high float64
}

// tails is experiment 2.
func (l lab) tails() error {
	losses := chart.Figure{Columns: 3}
	for _, p := range []part{{"location", "mu", 25, -50, 100}, {"scale", "sigma", 10, 4, 40}} {
		design := study.Design{
			Replicates: 1, Rows: "300", Methods: []string{"sm", "ksd", "dksd"},
			Truth: []string{fmt.Sprintf("%s=%g", p.parameter, p.truth)}, Generate: []string{studentDraw},
		}
		panels, err := l.losses(p, design)
		if err != nil {
			return err
		}
		losses.Panels, design.Sweep = append(losses.Panels, panels...), []string{"bandwidth=[1, 3, 10, 30]"}
		if err := l.study(p.model, msd.Options{}, design); err != nil {
			return err
		}
	}
	if err := l.save("losses", losses); err != nil {
		return err
	}
	return l.race()
}

// losses returns a panel for each method, on the first replicate's data. Curves are scaled to a common height.
func (l lab) losses(p part, design study.Design) (panels []chart.Panel, err error) {
	model, err := open(p.model)
	if err != nil {
		return nil, err
	}
	draws, err := model.StudySample(l.ctx, nil, design, msd.Options{Seed: seed}, 1)
	if err != nil {
		return nil, err
	}
	for _, method := range design.Methods {
		panel := chart.Panel{Title: method, X: chart.Axis{Label: p.parameter}, Y: chart.Axis{Label: "objective / its range"}}
		panel.Layers = []chart.Layer{{Kind: chart.Rules, Name: "truth", Color: chart.Grey, X: []float64{p.truth}}}
		for k, bandwidth := range []string{"1", "10"} {
			problem, err := model.Prepare(l.ctx, draws.Data(), msd.Options{Method: method, Set: map[string]string{"bandwidth": bandwidth}})
			if err != nil {
				return nil, err
			}
			loss, err := view.NewLoss(l.ctx, problem.Problem, problem.Estimator, problem.Objective, []float64{p.truth})
			if err != nil {
				return nil, err
			}
			curve, err := loss.Along(l.ctx, 0, p.low, p.high, 121)
			if err != nil {
				return nil, err
			}
			floats.Scale(1/(floats.Max(curve.Y)-floats.Min(curve.Y)), curve.Y)
			if !problem.Objective.Traits().Pairs {
				panel.Layers = append(panel.Layers, chart.Layer{Name: "no kernel", Color: chart.Color(2), X: curve.X, Y: curve.Y})
				break
			}
			panel.Layers = append(panel.Layers, chart.Layer{Name: "bandwidth " + bandwidth, Color: chart.Color(k), X: curve.X, Y: curve.Y})
		}
		panels = append(panels, panel)
	}
	return panels, nil
}

// The race of natural gradient against SGD is at n = 1,000.
const (
	batch    = 50
	maxHeats = 11 // data sets
)

// A runner is an optimiser, with its results.
type runner struct {
	options msd.Options
	steps   []float64 // to arrive, in each heat
	first   []float64 // its distances in the first heat
}

func (r runner) median() float64 { return stats.Median(r.steps, nil) }

// race compares natural gradient with SGD at constant step sizes.
func (l lab) race() error {
	var figure chart.Figure
	fmt.Fprintln(l.out, "Minibatch steps until both parameters are first within a standard error of the full-data estimate")
	for _, method := range []string{"sm", "ksd"} {
		runners := []runner{{options: msd.Options{Optimizer: "natural"}}}
		for step := 10.0; step < 1000; step *= 2 {
			runners = append(runners, runner{options: msd.Options{Optimizer: "sgd", Step: step}})
		}
		for heat := range min(l.replicates, maxHeats) {
			if err := l.heat(method, heat, runners); err != nil {
				return err
			}
		}
		rows := [][]string{{method, "median steps", "arrived"}}
		for _, r := range runners {
			arrived := floats.Count(func(steps float64) bool { return steps < never }, r.steps)
			rows = append(rows, []string{name(r.options), "never", fmt.Sprintf("%d of %d", arrived, len(r.steps))})
			if 2*arrived > len(r.steps) {
				rows[len(rows)-1][1] = fmt.Sprint(r.median())
			}
		}
		fmt.Fprint(l.out, "\n", table.Format(rows))
		best := slices.MinFunc(runners[1:], func(a, b runner) int { return cmp.Compare(a.median(), b.median()) })
		figure.Panels = append(figure.Panels, chart.Panel{
			Title: method + ", " + name(best.options), X: chart.Axis{Label: "step", Log: true}, Y: chart.Axis{Label: "distance, in standard errors", Log: true},
			Layers: []chart.Layer{
				{Kind: chart.Rules, Color: chart.Grey, Y: []float64{1}},
				pathLayer("natural gradient", 0, runners[0].first), pathLayer("SGD at its best step size", 1, best.first),
			},
		})
	}
	return l.save("descent", figure)
}

// heat runs every optimiser on one data set, with the same batches.
func (l lab) heat(method string, number int, runners []runner) error {
	model, err := open("student")
	if err != nil {
		return err
	}
	design := study.Design{Replicates: 1, Rows: "1000", Truth: []string{"mu=25", "sigma=10"}, Generate: []string{studentDraw}}
	draws, err := model.StudySample(l.ctx, nil, design, msd.Options{Seed: seed}, number+1)
	if err != nil {
		return err
	}
	full, err := model.Fit(l.ctx, draws.Data(), msd.Options{Method: method})
	if err != nil {
		return err
	}
	for k := range runners {
		r := &runners[k]
		r.options.Method, r.options.Batch, r.options.Seed, r.options.StdErr = method, batch, uint64(number), msd.No
		fit, err := model.Fit(l.ctx, draws.Data(), r.options)
		if fit == nil {
			return err
		}
		path := distances(fit, full)
		r.steps = append(r.steps, arrival(path))
		if number == 0 {
			r.first = path
		}
	}
	return nil
}

func name(options msd.Options) string {
	if options.Step == 0 {
		return options.Optimizer
	}
	return fmt.Sprintf("%s %g", options.Optimizer, options.Step)
}

// distances returns, for the start and each minibatch step, the largest distance of a parameter from the full fit, in standard errors.
func distances(fit, full *msd.Fit) (path []float64) {
	for _, step := range fit.Search.Path {
		if step.Rows != batch {
			continue
		}
		distance := 0.0
		for k, p := range full.Parameters {
			distance = max(distance, math.Abs(step.Theta[k]-full.Estimate[p.Name].Float())/full.StdErr[p.Name].Float())
		}
		path = append(path, distance)
	}
	return path
}

// never stands for a search that did not arrive.
const never = 1e9

func arrival(path []float64) float64 {
	k := slices.IndexFunc(path, func(distance float64) bool { return distance <= 1 })
	if k >= 0 {
		return float64(k)
	}
	return never
}

// pathLayer plots steps that are evenly spaced on a logarithmic axis.
func pathLayer(name string, color int, path []float64) chart.Layer {
	layer := chart.Layer{Name: name, Color: chart.Color(color)}
	for k := 1; k < len(path); k += 1 + k/15 {
		layer.X, layer.Y = append(layer.X, float64(k)), append(layer.Y, path[k])
	}
	return layer
}
