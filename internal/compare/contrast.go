package compare

// A row x is given neighbours y = x ± step, in the chart of its space, and the loss log(1 + p(y) / p(x)) for each. That is the log loss
// of guessing which of the two was observed. A step is as likely as its reverse, so the true density has the least expected loss,
// and no normalising constant or derivative in x is needed.
//
// Steps are differences between two other rows, so they have the units of the columns. Most are along one coordinate, shortened until
// the models find the neighbour plausible. The rest are whole differences, which carry a row from one mode to another.
// Half of those end at draws from the models, so that a mode where no row lies counts too.

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/internal/float"
	"msd/internal/mcmc"
	"msd/lang"
	"msd/symbolic"
)

const (
	// A row takes a step along each coordinate, and at least leastSteps, and then so many jumps. The noise of so many is a small part of a score's.
	leastSteps, jumps = 32, 16
	// A step is halved until trialRows would take it with the chance leastChance. One between two equal modes has about 0.19.
	trialRows, leastChance, maxHalvings = 256, 0.15, 30
	// everyCoordinate stands for a jump.
	everyCoordinate = -1
	// A jump adds the spreads of three points, so in more than maxJumpSize coordinates it seldom lands on a mode, and draws are not worth their time.
	maxJumpSize, drawsEach = 16, 1024
)

type contrast struct {
	candidates []*candidate
	programs   []codegen.BoundMap
	random     *rand.Rand

	space       lang.Space   // that the models share, or else the whole line
	chart       *codegen.Map // x, then the logarithm of the Jacobian; nil in a discrete space
	u           [][]float64  // the rows in the chart
	draws       [][]float64  // from the models, in the chart; nil if there are none
	movedInside int
	lengths     []float64 // of the steps along each coordinate, as shares of a difference
}

const chartCoordinates = "chart coordinates"

func isBox(space lang.Space) bool { return space.Chart == nil && space.Period == 0 }

func newContrast(ctx context.Context, candidates []*candidate) (c *contrast, err error) {
	first := candidates[0]
	x := first.Model.Data
	c = &contrast{candidates: candidates, space: x.Space, random: rand.New(rand.NewPCG(first.Seed, 3))}
	for _, other := range candidates {
		program, err := other.compile()
		if err != nil {
			return nil, other.named(err)
		}
		c.programs = append(c.programs, program.Bind(other.Layout.Values(other.theta)))
		if other.Model.Data.Space.Name != x.Space.Name {
			c.space = lang.Space{Low: math.Inf(-1), High: math.Inf(1), Discrete: x.Space.Discrete, Step: x.Space.Spacing()}
		}
	}
	if !c.space.Discrete {
		chart, u := c.space.Coordinates(), (&symbolic.Var{Name: chartCoordinates, Shape: x.Shape, Role: symbolic.Row}).Tensor()
		if c.chart, err = codegen.CompileMap(chart.Point(u), symbolic.Scalar(chart.LogJacobian(u))); err != nil {
			return nil, err
		}
	}
	c.u, c.movedInside = c.inChart(first.rows().Columns[x.Name])
	if err := c.draw(ctx); err != nil {
		return nil, err
	}
	return c, c.chooseLengths(ctx)
}

// draw samples the models that have no covariates. The draws only aim jumps, so they need not mix, and a model that has none is left out.
func (c *contrast) draw(ctx context.Context) error {
	all := make([][]float64, len(c.u))
	for _, model := range c.candidates {
		if len(model.Model.Given) > 0 || len(c.u) > maxJumpSize {
			continue
		}
		draws, err := mcmc.Sample(ctx, model.Model, mcmc.Request{Values: model.Layout.Values(model.theta), Given: codegen.Rows{N: drawsEach}, Seed: model.Seed})
		for j := 0; j < len(all) && err == nil; j++ {
			all[j] = append(all[j], draws.Columns[j]...)
		}
	}
	if all[0] != nil {
		c.draws, _ = c.inChart(all)
	}
	return ctx.Err()
}

// inChart returns the coordinates of some points. One on the boundary, which is infinite, gets the most extreme finite one.
func (c *contrast) inChart(x [][]float64) (u [][]float64, movedInside int) {
	if c.space.Discrete {
		return x, 0
	}
	chart, point, free := c.space.Coordinates(), make([]float64, len(x)), make([]float64, len(x))
	u = codegen.NewColumns(len(x), len(x[0]))
	for row := range x[0] {
		for j, column := range x {
			point[j] = column[row]
		}
		chart.Free(free, point)
		for j, column := range u {
			column[row] = free[j]
		}
	}
	for _, column := range u {
		finite := append(slices.DeleteFunc(slices.Clone(column), func(value float64) bool { return !float.Finite(value) }), 0)
		low, high := floats.Min(finite), floats.Max(finite)
		for row, value := range column {
			if !float.Finite(value) {
				column[row] = min(max(value, low), high)
				movedInside++
			}
		}
	}
	for row := 0; row < len(x[0]) && chart.DrawSpare != nil; row++ {
		for j, column := range u {
			free[j] = column[row]
		}
		chart.DrawSpare(free, c.random)
		for j, column := range u {
			column[row] = free[j]
		}
	}
	return u, movedInside
}

// neighbours returns the first n rows, each moved both ways by a step along one coordinate or by a jump.
// The step leads from another row to yet another, or else to one of the ends.
func (c *contrast) neighbours(n, coordinate int, ends [][]float64) (both [2][][]float64) {
	total := len(c.u[0])
	from, to := make([]int, n), make([]int, n)
	for row := range n {
		from[row], to[row] = (row+1+c.random.IntN(total-1))%total, (row+1+c.random.IntN(total-1))%total
		if ends != nil {
			to[row] = c.random.IntN(len(ends[0]))
		}
	}
	if ends == nil {
		ends = c.u
	}
	for side, sign := range []float64{1, -1} {
		for j, column := range c.u {
			moved := column[:n]
			if j == coordinate || coordinate == everyCoordinate {
				moved = make([]float64, n)
				for row := range moved {
					moved[row] = c.move(column[row], sign, ends[j][to[row]]-column[from[row]], coordinate)
				}
			}
			both[side] = append(both[side], moved)
		}
	}
	return both
}

func (c *contrast) move(u, sign, difference float64, coordinate int) float64 {
	space := c.space
	if space.Period > 0 {
		difference = math.Remainder(difference, space.Period)
	}
	if coordinate != everyCoordinate {
		difference *= c.lengths[coordinate]
		if space.Discrete {
			difference = space.Spacing() * max(1, math.Round(math.Abs(difference)/space.Spacing()))
		}
	}
	u += sign * difference
	if space.Discrete && float.Finite(space.High) { // A finite range wraps round.
		turn := space.Levels() * space.Spacing()
		u = space.Nearest(u - turn*math.Floor((u-space.Low)/turn+0.5/space.Levels()))
	}
	return u
}

// evaluate returns, for each model, the log-density of some points in the chart and then its slopes. The points have the covariates of the first rows.
func (c *contrast) evaluate(ctx context.Context, u [][]float64) (results [][][]float64, err error) {
	n := len(u[0])
	x, logJacobian := u, make([]float64, n)
	if c.chart != nil {
		if x, err = c.chart.Run(ctx, nil, codegen.Rows{N: n, Columns: map[string][][]float64{chartCoordinates: u}}); err != nil {
			return nil, err
		}
		x, logJacobian = x[:len(u)], x[len(u)]
	}
	for k, model := range c.candidates {
		rows, out := model.rows().Slice(0, n), codegen.NewColumns(c.programs[k].Width, n)
		rows.Columns[model.Model.Data.Name] = x
		if err := c.programs[k].RunAll(ctx, rows, out); err != nil {
			return nil, err
		}
		floats.Add(out[0], logJacobian)
		for j, column := range x {
			low, high := model.Model.Data.Space.Bounds(j)
			for row, value := range column {
				if !(low <= value && value <= high && out[0][row] <= math.MaxFloat64) {
					out[0][row] = math.Inf(-1)
				}
			}
		}
		results = append(results, out)
	}
	return results, nil
}

// logistic returns log(1 + exp(t)) and its slope.
func logistic(t float64) (loss, chance float64) {
	small := math.Exp(-math.Abs(t))
	if t > 0 {
		return t + math.Log1p(small), 1 / (1 + small)
	}
	return math.Log1p(small), small / (1 + small)
}

func (c *contrast) chooseLengths(ctx context.Context) error {
	n := min(trialRows, len(c.u[0]))
	c.lengths = slices.Repeat([]float64{1}, len(c.u))
	var trial [][]float64
	for _, column := range c.u {
		trial = append(trial, column[:n])
	}
	own, err := c.evaluate(ctx, trial)
	for j := 0; j < len(c.u) && err == nil; j++ {
		span := floats.Max(c.u[j]) - floats.Min(c.u[j])
		for range maxHalvings {
			moved, err := c.evaluate(ctx, c.neighbours(n, j, nil)[0])
			if err != nil {
				return err
			}
			least := 1.0
			for k := range moved {
				mean := 0.0
				for row, height := range moved[k][0] {
					_, chance := logistic(height - own[k][0][row])
					mean += chance / float64(n)
				}
				least = min(least, mean)
			}
			if !(least < leastChance) || c.space.Discrete && c.lengths[j]*span <= c.space.Spacing() {
				break
			}
			c.lengths[j] /= 2
		}
	}
	return err
}

// score gives each row its mean loss over a coordinate's neighbours, times the number of coordinates.
func (c *contrast) score(ctx context.Context) error {
	own, err := c.evaluate(ctx, c.u)
	if err != nil {
		return err
	}
	n, d := len(c.u[0]), len(c.u)
	sums := make([][][]float64, len(own)) // for each model: the loss, then its gradient
	for k, model := range c.candidates {
		if err := model.checkFinite(own[k]); err != nil {
			return err
		}
		sums[k] = codegen.NewColumns(len(own[k]), n)
	}
	steps := (leastSteps + d - 1) / d * d
	share := float64(d) / float64(2*(steps+jumps))
	for move := range steps + jumps {
		var ends [][]float64
		coordinate := move % d
		if move >= steps {
			coordinate = everyCoordinate
		}
		if move >= steps+jumps/2 {
			ends = c.draws
		}
		for _, u := range c.neighbours(n, coordinate, ends) {
			moved, err := c.evaluate(ctx, u)
			if err != nil {
				return err
			}
			for k := range sums {
				addLosses(sums[k], own[k], moved[k], share)
			}
		}
	}
	for k, model := range c.candidates {
		if err := model.checkFinite(sums[k]); err != nil {
			return err
		}
		model.losses, model.gradient = sums[k][0], model.perRow()
		for j, column := range sums[k][1:] {
			model.gradient.SetCol(j, column)
		}
	}
	return nil
}

// addLosses adds a share of each row's loss against one neighbour, and of its gradient.
func addLosses(sums, own, moved [][]float64, share float64) {
	chances := make([]float64, len(own[0]))
	for row, height := range moved[0] {
		var loss float64
		loss, chances[row] = logistic(height - own[0][row])
		sums[0][row] += share * loss
	}
	for j := 1; j < len(sums); j++ {
		sum, from, to := sums[j], own[j], moved[j]
		for row, chance := range chances {
			if chance > 0 { // Where the density is 0, its slopes need not exist.
				sum[row] += share * chance * (to[row] - from[row])
			}
		}
	}
}
