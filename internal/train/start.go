package train

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/internal/descend"
	"msd/internal/start"
	"msd/lang/stats"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A draft is a start in the making, with the size of a step in each entry of θ.
//
// Layers are drawn one after another, and each is measured on a few rows before the next. A weight's size is
// 1 / (√fan-in · the spread of its input), and a bias cancels the mean of its unit. So every unit starts
// near 0 with a spread near 1, whatever the units and the offset of the data.
type draft struct {
	*objective.Problem // on a few rows
	random             *rand.Rand

	theta   []float64
	sizes   []float64 // 0 for an entry that belongs to no layer
	shifts  []shift
	outputs []unit // those whose own size the formula does not show
}

// A shift moves a bias along with a weight, so that the mean of their unit stays where it is.
type shift struct {
	bias, weight int
	factor       float64
}

const (
	// measuringRows are enough to know a spread within about a tenth.
	measuringRows = 128
	// A hidden unit's spread and mean are random and near 1, so that the bends of a layer cover the rows, tails included.
	hiddenNoise, biasNoise = 0.8, 1.2
	// A last layer starts smaller, since training has to undo it.
	outputNoise = 0.5
)

// newDraft draws the layers, and takes the guesses of an ordinary search for the other parameters.
func newDraft(ctx context.Context, task descend.Task) (*draft, error) {
	few := *task.Problem
	few.Sample = task.Representative(measuringRows)
	layers := findLayers(task.Model)
	d, err := drawLayers(ctx, &few, layers, task.Start())
	if err != nil {
		return nil, err
	}
	settled := task.Layout.Values(d.theta)
	for k, p := range task.Model.Params {
		from, to := task.Layout.Range(k)
		if !p.HasStart && floats.Sum(d.sizes[from:to]) == 0 {
			delete(settled, p.Name)
		}
	}
	if len(settled) == len(task.Model.Params) {
		return d, nil
	}
	rest := *task.Problem
	rest.Model = task.Model.StartingAt(settled)
	task.Problem = &rest
	var guess []float64
	for guess, err = range start.Guesses(ctx, task) {
		break
	}
	if err != nil {
		return nil, err
	}
	return drawLayers(ctx, &few, layers, guess) // whose inputs may depend on the guess
}

func drawLayers(ctx context.Context, few *objective.Problem, layers []*layer, theta []float64) (*draft, error) {
	d := &draft{Problem: few, random: rand.New(rand.NewPCG(few.Seed, startStream)), theta: theta, sizes: make([]float64, len(theta))}
	for _, l := range layers {
		if err := d.drawLayer(ctx, l); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// drawLayer leaves alone the entries that an earlier layer shares with it.
func (d *draft) drawLayer(ctx context.Context, l *layer) error {
	targets, err := d.measure(ctx, symbolic.Tensor{Axes: l.sum.Axes, Body: l.target})
	if err != nil {
		return err
	}
	units := d.newUnits(l, targets)
	for _, p := range l.products {
		if err := d.drawWeights(ctx, l, p, units); err != nil {
			return err
		}
	}
	if !l.hidden && !l.argument && !l.target.Varies {
		d.outputs = append(d.outputs, units...)
	}
	if l.bias == nil {
		return nil
	}
	return d.drawBiases(ctx, l, units)
}

// A unit is one entry of a layer.
type unit struct {
	size    float64 // the spread that it should have
	bias    int     // a position in θ, or -1 if there is none that this layer may move
	share   float64 // of that bias, which other units may have too
	weights []int
}

func (d *draft) newUnits(l *layer, targets []moments) []unit {
	units := make([]unit, len(targets))
	for k, target := range targets {
		units[k] = unit{size: cmp.Or(target.spread, 1), bias: -1}
	}
	if l.bias == nil {
		return units
	}
	entries, users := l.bias.entries(l.sum.Axes), map[int]float64{}
	for _, entry := range entries {
		users[entry]++
	}
	for k, entry := range entries {
		position := d.Layout.Position(l.bias.param, entry)
		if d.sizes[position] == 0 {
			units[k].bias, units[k].share = position, 1/users[entry]
		}
	}
	return units
}

func (d *draft) drawWeights(ctx context.Context, l *layer, p product, units []unit) error {
	inputs, err := d.measure(ctx, p.inputTensor())
	if err != nil {
		return err
	}
	if p.input.Parametric { // A unit that is idle now may not stay so.
		poolSpreads(inputs)
	}
	axes := slices.Concat(l.sum.Axes, p.bound)
	entries, columns := p.weight.entries(axes), p.inputColumns(axes)
	each := len(entries) / len(units)
	gain := math.Abs(p.weight.coefficient) * math.Sqrt(float64(each*len(l.products)))
	for k, entry := range entries {
		u, input, position := &units[k/each], inputs[columns[k]], d.Layout.Position(p.weight.param, entry)
		centred, uncentred := input.spread, cmp.Or(math.Hypot(input.mean, input.spread), 1)
		if u.bias >= 0 {
			d.shifts = append(d.shifts, shift{u.bias, position, -u.share * input.mean * p.weight.coefficient / l.bias.coefficient})
		}
		if d.sizes[position] != 0 {
			continue
		}
		if u.bias < 0 || centred == 0 {
			centred = uncentred
		}
		d.sizes[position], u.weights = u.size/(gain*centred), append(u.weights, position)
		switch {
		case d.Model.Params[p.weight.param].HasStart:
		case u.bias >= 0 && d.Model.Params[l.bias.param].HasStart: // which cannot then cancel the mean
			d.theta[position] = d.noise(l) * u.size / (gain * uncentred)
		default:
			d.theta[position] = d.noise(l) * d.sizes[position]
		}
	}
	return nil
}

func (d *draft) drawBiases(ctx context.Context, l *layer, units []unit) error {
	sums, err := d.measure(ctx, l.sum)
	if err != nil {
		return err
	}
	for k, u := range units {
		if u.bias < 0 {
			continue
		}
		d.sizes[u.bias] = u.size / math.Abs(l.bias.coefficient)
		if d.Model.Params[l.bias.param].HasStart {
			continue
		}
		mean := 0.0
		if l.hidden {
			mean = biasNoise * u.size * d.random.NormFloat64()
		}
		d.theta[u.bias] += u.share * (mean - sums[k].mean) / l.bias.coefficient
	}
	return nil
}

// noise returns a random start for a weight of size 1.
func (d *draft) noise(l *layer) float64 {
	if l.hidden {
		return hiddenNoise * d.random.NormFloat64()
	}
	return outputNoise * d.random.NormFloat64()
}

// The moments of a column are its mean and its standard deviation, which is 0 if only rounding makes it vary.
type moments struct{ mean, spread float64 }

func newMoments(column []float64) moments {
	const rounding = 1e-14
	m := moments{stats.Mean(column, nil), stats.SD(column, nil)}
	if !(m.spread > rounding*math.Abs(m.mean)) {
		m.spread = 0
	}
	return m
}

// measure returns the moments of each entry of a formula, over the rows.
func (d *draft) measure(ctx context.Context, t symbolic.Tensor) ([]moments, error) {
	all := make([]moments, t.Size())
	if !t.Body.Varies {
		return all, nil
	}
	program, err := codegen.CompileMap(t)
	if err != nil {
		return nil, err
	}
	columns, err := program.Run(ctx, d.Layout.Values(d.theta), d.Sample.Rows)
	for k, column := range columns {
		all[k] = newMoments(column)
	}
	return all, err
}

// poolSpreads gives all columns the root mean square of their spreads.
func poolSpreads(columns []moments) {
	variance := 0.0
	for _, m := range columns {
		variance += m.spread * m.spread / float64(len(columns))
	}
	for k := range columns {
		columns[k].spread = math.Sqrt(variance)
	}
}
