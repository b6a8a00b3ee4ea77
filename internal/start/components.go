package start

// A mixture is started from a partition of the rows. Each component is a model in its own right, whatever its family,
// so it is guessed and fitted to one group like any other. Its weight then follows from the size of that group.

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"msd/codegen"
	"msd/internal/descend"
	"msd/internal/mixture"
	"msd/internal/parallel"
	"msd/internal/search"
	"msd/internal/transform"
	"msd/lang"
	"msd/lang/stats"
	"msd/runtime/objective"
	"msd/runtime/stein"
	"msd/symbolic"
)

// A part is a problem in some of the entries of a larger one.
type part struct {
	*objective.Problem
	positions []int // of its entries in the larger θ
	theta     []float64
}

// A clustering fits the components of a mixture to groups of some rows.
type clustering struct {
	descend.Task
	given   []bool
	terms   []symbolic.Expr
	parts   []part // the components that take a group
	readers []int  // for each entry of θ, the number of components whose shape depends on it

	rows    objective.Sample
	columns [][]float64 // of those rows, in which to seek groups
	random  *rand.Rand
}

// fromClusters returns a start with each component of a mixture fitted to a cluster, and the given entries as they were.
// It returns nil if the model is no mixture, or its components have no parameters of their own, or their places are given.
func fromClusters(ctx context.Context, task descend.Task, given []bool) ([]float64, error) {
	c, err := newClustering(ctx, task, given)
	if c == nil || err != nil {
		return nil, err
	}
	groups := mixture.Partition(c.columns, c.rows.Weights(), len(c.parts), c.random)
	if len(groups) < len(c.parts) {
		return nil, nil
	}
	theta, err := c.fit(ctx, groups, nil)
	if err != nil || !task.Objective.Traits().Likelihood || len(c.parts) < len(c.terms) {
		return theta, err
	}
	return c.rearrange(ctx, theta)
}

func newClustering(ctx context.Context, task descend.Task, given []bool) (*clustering, error) {
	const leastRows, rowsPerParameter = 2000, 30
	if task.Model.Data.Space.Discrete || task.Model.SupportMoves() || !slices.Contains(given, false) || placesGiven(task.Problem, given) {
		return nil, nil
	}
	c := &clustering{Task: task, given: given, terms: mixture.Components(task.Model), readers: make([]int, len(given)), random: rand.New(rand.NewPCG(task.Seed, 3))}
	for _, term := range c.terms {
		p := restrict(task.Problem, term, symbolic.Gradient(term, task.Model.Data.Var)[0])
		c.parts = append(c.parts, p)
		for _, position := range p.positions {
			c.readers[position]++
		}
	}
	// A component with nothing of its own, such as a background, takes no group.
	c.parts = slices.DeleteFunc(c.parts, func(p part) bool {
		return !slices.ContainsFunc(p.positions, func(position int) bool { return c.readers[position] == 1 })
	})
	if len(c.parts) < 2 {
		return nil, nil
	}
	return c, c.takeRows(ctx, max(leastRows, rowsPerParameter*len(given)))
}

func (c *clustering) takeRows(ctx context.Context, rows int) (err error) {
	c.rows = c.Representative(rows)
	c.columns, err = clusteringColumns(ctx, c.Model.Data, c.rows)
	return err
}

// fit returns θ with each component fitted to its group, unless it has settled entries, which may be nil for all.
func (c *clustering) fit(ctx context.Context, groups [][]int, settled [][]float64) ([]float64, error) {
	for k, rows := range groups {
		c.parts[k].Sample = objective.Sample{Rows: c.rows.Pick(rows)}
	}
	err := parallel.For(ctx, len(c.parts), func(k int) error {
		if settled != nil && settled[k] != nil {
			c.parts[k].theta = settled[k]
			return nil
		}
		return c.parts[k].fitComponent(ctx, c.given, c.Nonsmooth == nil)
	})
	if err != nil {
		return nil, err
	}
	theta := combine(c.Problem, c.parts)
	if len(c.parts) < len(c.terms) {
		return theta, nil
	}
	return theta, fitWeights(ctx, c.Problem, theta, c.terms, c.parts, func(position int) bool { return c.readers[position] == 0 && !c.given[position] })
}

// placesGiven reports whether the model's starts say where some component lies, which a group might contradict.
func placesGiven(p *objective.Problem, given []bool) bool {
	if !slices.Contains(given, true) {
		return false
	}
	for _, r := range residuals(asWritten(p.Model), p.Model.Data.Var) {
		for _, param := range p.Model.Params {
			if param.HasStart && slices.ContainsFunc(r.centre, func(e symbolic.Expr) bool { return e.Uses(param.Var) }) {
				return true
			}
		}
	}
	return slices.ContainsFunc(p.Model.Params, func(param lang.Param) bool { return param.HasStart && param.Type.Compact })
}

// restrict returns the problem whose logp is the given one, in the entries that a formula reads. Other parameters are held at their starts.
func restrict(p *objective.Problem, logp symbolic.Expr, formula symbolic.Tensor) part {
	model, held := *p.Model, map[string]symbolic.Tensor{}
	model.Params, model.Penalty, model.Diffusion = nil, nil, nil
	var positions []int
	for k, param := range p.Model.Params {
		if !formula.Body.Uses(param.Var) {
			held[param.Name] = symbolic.Constant(param.Shape, param.Start)
			continue
		}
		param = readBy(param, formula)
		model.Params = append(model.Params, param)
		own := objective.NewLayout(param.Var)
		first := len(positions)
		positions = append(positions, make([]int, own.Size())...)
		for entry, position := range own.Entries(0) {
			positions[first+position] = p.Layout.Position(k, entry)
		}
	}
	model.LogP = symbolic.Substitution(held)(logp)
	restricted := *p
	restricted.Model, restricted.Layout = &model, objective.ModelLayout(&model)
	return part{Problem: &restricted, positions: positions}
}

// readBy returns a parameter without the entries that a formula does not read, if its type allows that.
func readBy(p lang.Param, formula symbolic.Tensor) lang.Param {
	if !p.Type.Entrywise || p.Size() == 1 {
		return p
	}
	unread := symbolic.Unread([]symbolic.Tensor{formula}, []*symbolic.Var{p.Var})[p.Name]
	for entry := range min(len(unread), len(p.Unread)) {
		unread[entry] = unread[entry] || p.Unread[entry]
	}
	if slices.Contains(unread, true) && slices.Contains(unread, false) {
		p.Var = new(*p.Var)
		p.Unread = unread
		if !admits(p.Type, 0) {
			p.Fixed = p.Type.FirstGuess
		}
	}
	return p
}

// clusteringColumns returns the rows in coordinates in which clusters are likely to be round:
// angles on their circles, and positive numbers by their logarithms.
func clusteringColumns(ctx context.Context, x lang.Variable, sample objective.Sample) ([][]float64, error) {
	columns := sample.Columns[x.Name]
	hasZero := slices.ContainsFunc(columns, func(column []float64) bool { return slices.Contains(column, 0) })
	var points symbolic.Tensor
	switch {
	case x.Space.Embed != nil:
		points = x.Space.Embed(x.Tensor())
	case x.Space.Low == 0 && math.IsInf(x.Space.High, 1) && !hasZero:
		points = x.Tensor().Map(symbolic.Log)
	default:
		return columns, nil
	}
	program, err := codegen.CompileMap(points)
	if err != nil {
		return nil, err
	}
	return program.Run(ctx, nil, sample.Rows)
}

// fitComponent guesses the part's entries, and if its logp is smooth improves on that by score matching.
func (p *part) fitComponent(ctx context.Context, givenInWhole []bool, smooth bool) error {
	const rounds = 20 // A component that needs more is running away.
	given := make([]bool, len(p.positions))
	for j, position := range p.positions {
		given[j] = givenInWhole[position]
	}
	op := stein.NewOperator(p.Model, false)
	task := descend.Task{Problem: p.Problem, Objective: objective.Mean(p.Problem, op.Loss(), op.Residual()), Optimizer: gaussNewton, Frozen: given, MaxRounds: rounds}
	g, err := newGuesser(ctx, task, given)
	if err != nil {
		return err
	}
	if p.theta, err = g.guess(0); err != nil || !smooth {
		return err
	}
	trace, err := descend.Within(ctx, task, p.theta, descend.Roughly)
	if errors.Is(err, search.ErrNoValue) {
		return nil
	}
	if err == nil && trace.Minimum() {
		p.theta = trace.Theta
	}
	return err
}

// combine returns θ with the entries of each part. Where parts share an entry it takes their median,
// or if that would leave the type, the value from the most rows.
func combine(whole *objective.Problem, parts []part) []float64 {
	theta := whole.Start()
	found := make([][]float64, len(theta))
	for _, p := range slices.SortedStableFunc(slices.Values(parts), func(a, b part) int { return cmp.Compare(a.Sample.Count(), b.Sample.Count()) }) {
		for j, position := range p.positions {
			theta[position], found[position] = p.theta[j], append(found[position], p.theta[j])
		}
	}
	for position, values := range found {
		if len(values) > 1 && whole.Model.Params[whole.Layout.Owner(position)].Type.Entrywise {
			theta[position] = stats.Median(values, nil)
		}
	}
	return theta
}

// fitWeights sets the parameters that only weigh the components, so that those are weighed as their groups are.
// It takes their first guess to mean equal weights, so a component need not be normalised.
func fitWeights(ctx context.Context, whole *objective.Problem, theta []float64, terms []symbolic.Expr, parts []part, onlyWeighs func(position int) bool) error {
	const rows = 200
	values := whole.Layout.Values(theta)
	all, others := map[string]symbolic.Tensor{}, map[string]symbolic.Tensor{}
	for k, param := range whole.Model.Params {
		all[param.Name] = symbolic.Constant(param.Shape, values[param.Name])
		for _, position := range whole.Layout.Entries(k) {
			if !onlyWeighs(position) {
				others[param.Name] = all[param.Name]
			}
		}
	}
	if len(others) == len(all) {
		return nil
	}
	logRatios := make([]symbolic.Tensor, len(terms)) // of each weight to its group's size
	for k, term := range terms {
		gain := symbolic.Sub(symbolic.Substitution(others)(term), symbolic.Substitution(all)(term))
		logRatios[k] = symbolic.Scalar(symbolic.Sub(gain, symbolic.Num(math.Log(max(1, parts[k].Sample.Count())))))
	}
	ratios := symbolic.List(logRatios...)
	mean := symbolic.Scale(1/float64(len(terms)), ratios.Sum())
	misses := ratios.Map(func(e symbolic.Expr) symbolic.Expr { return symbolic.Sub(e, mean) })
	p := restrict(whole, symbolic.Dot(misses, misses), misses)
	if p.positions == nil {
		return nil
	}
	p.Sample = whole.Sample.Subsample(rows, whole.Seed)
	task := descend.Task{Problem: p.Problem, Objective: objective.Mean(p.Problem, p.Model.LogP, misses), Optimizer: gaussNewton}
	trace, err := descend.Within(ctx, task, p.Start(), descend.Roughly)
	if errors.Is(err, search.ErrNoValue) {
		return nil
	}
	if err == nil && transform.Inside(p.Model.Params, p.Layout, trace.Theta) {
		for j, position := range p.positions {
			theta[position] = trace.Theta[j]
		}
	}
	return err
}
