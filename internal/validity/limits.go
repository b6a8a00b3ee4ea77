package validity

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"msd/codegen"
	"msd/diag"
	"msd/internal/float"
	"msd/lang"
	"msd/lang/stats"
	"msd/runtime/objective"
	"msd/symbolic"
)

// A StartError is the refusal of a row that is singular only because the parameters sit exactly on it,
// as a location that starts at the median may.
type StartError struct {
	error
	// Nearby is θ moved a little aside, where the row's terms are finite.
	Nearby []float64
}

// Unwrap returns the refusal.
func (e *StartError) Unwrap() error { return e.error }

// A movedRow remembers a row as it was before TakeLimits moved it.
type movedRow struct {
	row   codegen.Rows
	place string
}

// TakeLimits looks for rows whose terms, or their derivatives by the parameters, are not finite at theta.
// The model's formulas have been rid of all that cancels, so such a row lies on a true pole or root of logp.
// If they have a limit, as x² · (a / x) does at 0, it returns the sample with the row moved a negligible way, so that
// they take it, and a Checker whose After checks the limits again. Otherwise it names the row, and moves nothing.
func (c *Checker) TakeLimits(ctx context.Context, theta []float64, place func(row int) string) (objective.Sample, *Checker, error) {
	if c.model.Data.Space.Discrete {
		return c.sample, c, nil
	}
	l, err := c.newRowProbe(theta)
	if err != nil {
		return c.sample, c, err
	}
	result, err := l.moveRows(ctx, c.sample.Rows, place)
	if err != nil {
		return c.sample, c, err
	}
	next := *c
	next.sample.Rows = result.rows
	if len(result.moved) > 0 {
		next.moved, next.regular = slices.Concat(c.moved, result.moved), result.regular
	}
	if c.sample.Stream != nil {
		next.sample.Stream = movedSource{c.sample.Stream, l}
	}
	return next.sample, &next, nil
}

// LacksLimits reports whether TakeLimits would refuse a row of a stream, which takes a pass.
func (c *Checker) LacksLimits(ctx context.Context, theta []float64) (bool, error) {
	l, err := c.newRowProbe(theta)
	if err != nil {
		return false, err
	}
	refusals := codegen.Sums{0}
	err = c.sample.Batches(codegen.Tallying(ctx, &refusals), func(rows codegen.Rows) error {
		if _, err := l.moveRows(ctx, rows, strconv.Itoa); err != nil {
			refusals[0]++
		}
		return ctx.Err()
	})
	return refusals[0] > 0, err
}

// A movedSource takes the limits in each batch.
type movedSource struct {
	source   codegen.Source
	rowProbe *rowProbe
}

func (s movedSource) Batches(ctx context.Context, yield func(codegen.Rows) error) error {
	done := 0
	return s.source.Batches(ctx, func(rows codegen.Rows) error {
		done = objective.Sample{Rows: rows}.First(done)
		result, err := s.rowProbe.moveRows(ctx, rows, func(row int) string { return fmt.Sprint("row ", done+row+1) })
		if err != nil {
			return err
		}
		done += rows.N
		return yield(result.rows)
	})
}

// checkMoved fails if a limit that TakeLimits took does not exist at the estimate.
func (c *Checker) checkMoved(theta []float64) error {
	if len(c.moved) == 0 {
		return nil
	}
	l, err := c.newRowProbe(theta)
	if err != nil {
		return err
	}
	typical := l.typical(c.regular)
	for _, m := range c.moved {
		if l.singular(m.row) && l.limits(m.row, typical)[0] == nil {
			return l.refuse(m.row, m.place, "at the estimate")
		}
	}
	return nil
}

// A rowProbe evaluates three numbers in each row: a mixture of its terms, the derivative of that in a general
// direction, and a mixture of the parts that a fit forms on their own, the score and the second derivative.
// The first two must have a limit. A row moves for the third too, which would be 0 · ∞ on the spot.
type rowProbe struct {
	*Checker
	theta   []float64
	values  symbolic.Values
	program codegen.BoundMap
	units   []float64
}

func (c *Checker) newRowProbe(theta []float64) (*rowProbe, error) {
	terms, err := c.rowTerms()
	if err != nil {
		return nil, err
	}
	directions, along := c.problem.Layout.Directions()
	parts := along(along(terms))
	if c.method.integratesByParts() {
		parts = symbolic.Add(parts, mixEntries(c.operator().op().Score))
	}
	program, err := codegen.CompileMap(symbolic.Scalar(terms), symbolic.Scalar(along(terms)), symbolic.Scalar(parts))
	if err != nil {
		return nil, err
	}
	values := directions.Values(generic(directions.Size()))
	l := &rowProbe{Checker: c, values: values, program: codegen.BoundMap{Map: program}, units: c.domain().units}
	return l.at(theta), nil
}

// rowTerms returns one number that is finite only if all that the estimator takes from a row is.
func (c *Checker) rowTerms() (symbolic.Expr, error) {
	if !c.method.integratesByParts() {
		return c.model.LogP, nil
	}
	op, x := c.operator().op(), c.model.Data.Var
	if !c.method.usesKernel() {
		return op.Loss(), nil
	}
	terms := symbolic.Add(mixEntries(op.Drift()), mixEntries(op.Diffusion))
	if !c.model.HasKernel {
		return terms, nil
	}
	kernel, err := c.model.Kernel()
	if err != nil {
		return terms, err
	}
	value := mixEntries(c.kernelBetween(kernel, x.Tensor(), symbolic.Constant(x.Shape, c.domain().testPoints[0].x)))
	// The pair sum forms m and the kernel's slope apart. Adding 1 keeps them from cancelling here.
	slope := symbolic.Zip(symbolic.Add, symbolic.Gradient(value, x)[0].Vector(), symbolic.Scalar(symbolic.Num(1)))
	return symbolic.Add(terms, value, mixEntries(symbolic.MatMul(slope, op.Matrix()))), nil
}

// at returns the rowProbe for other parameters.
func (l rowProbe) at(theta []float64) *rowProbe {
	values := l.problem.Layout.Values(theta)
	for name, value := range l.values {
		if values[name] == nil {
			values[name] = value
		}
	}
	l.theta, l.program = slices.Clone(theta), l.program.Bind(values)
	return &l
}

func (l *rowProbe) terms(rows codegen.Rows) [][]float64 {
	out := codegen.NewColumns(3, rows.N)
	l.program.RunRange(rows, 0, rows.N, out)
	return out
}

// singular reports whether a term of the first row is not finite.
func (l *rowProbe) singular(rows codegen.Rows) bool {
	terms := l.terms(rows)
	return !float.Finite(terms[0][0] + terms[1][0])
}

// typical returns the usual size of each term in the rows.
func (l *rowProbe) typical(rows codegen.Rows) (sizes [2]float64) {
	if rows.N == 0 {
		return sizes
	}
	for k, column := range l.terms(rows)[:2] {
		for row, term := range column {
			column[row] = math.Abs(term)
		}
		column = slices.DeleteFunc(column, func(term float64) bool { return !float.Finite(term) })
		if len(column) > 0 {
			sizes[k] = stats.Median(column, nil)
		}
	}
	return sizes
}

// kept is how many rows of each kind are kept for a second look at the estimate.
const kept = 32

// movedRows are a set of rows in which those that needed it have moved.
type movedRows struct {
	rows    codegen.Rows
	moved   []movedRow   // a few of those, as they were
	regular codegen.Rows // a few of the others
}

// moveRows moves the rows that need it, in a copy of the data's columns.
func (l *rowProbe) moveRows(ctx context.Context, rows codegen.Rows, place func(int) string) (movedRows, error) {
	terms := codegen.NewColumns(3, rows.N)
	if err := l.program.RunAll(ctx, rows, terms); err != nil {
		return movedRows{}, err
	}
	var singular, finite []int
	for row := range rows.N {
		if !float.Finite(terms[0][row] + terms[1][row] + terms[2][row]) {
			singular = append(singular, row)
		} else if len(finite) < kept {
			finite = append(finite, row)
		}
	}
	if len(singular) == 0 {
		return movedRows{rows: rows}, nil
	}
	picked, regular := rows.Pick(singular), rows.Pick(finite)
	points := l.limits(picked, l.typical(regular))
	for k, row := range singular {
		if points[k] == nil && !float.Finite(terms[0][row]+terms[1][row]) {
			return movedRows{}, l.refuseStart(picked.Slice(k, k+1), place(row))
		}
	}
	if slices.ContainsFunc(points, func(x []float64) bool { return x != nil }) {
		rows = l.withOwnData(rows)
	}
	for k, row := range singular {
		if points[k] != nil {
			writeRow(rows.Columns[l.model.Data.Name], row, points[k])
		}
	}
	var moved []movedRow
	for _, k := range spaced(len(singular), kept) {
		moved = append(moved, movedRow{picked.Slice(k, k+1), place(singular[k])})
	}
	return movedRows{rows, moved, regular}, nil
}

// withOwnData returns the rows with a copy of the data's columns.
func (l *rowProbe) withOwnData(rows codegen.Rows) codegen.Rows {
	var copied [][]float64
	for _, column := range rows.Columns[l.model.Data.Name] {
		copied = append(copied, slices.Clone(column))
	}
	rows.Columns = maps.Clone(rows.Columns)
	rows.Columns[l.model.Data.Name] = copied
	return rows
}

// nudges are pairs of distances from 0, in spreads. The second serves high powers, which overflow at the first.
var nudges = [...][2]float64{{1e-60, 1e-45}, {1e-18, 1e-14}}

const (
	// closerUlps and furtherUlps are the distances from any other number.
	closerUlps, furtherUlps = 2, 16
	// agreement is the relative difference within which the terms at two distances have one limit.
	agreement = 1e-4
)

// limits returns for each row a point beside it at which the terms have their limit, or nil.
// They have one if they agree at two distances, and in value on both sides where the domain has two.
func (l *rowProbe) limits(rows codegen.Rows, typical [2]float64) [][]float64 {
	points := make([][]float64, rows.N)
	for _, pair := range nudges {
		closer := l.nudged(rows, pair[0], closerUlps)
		terms, further, across := l.terms(closer), l.terms(l.nudged(rows, pair[1], furtherUlps)), l.terms(l.nudged(rows, -pair[1], -furtherUlps))
		for row := range points {
			agrees := func(other [][]float64, k int) bool {
				return float.Finite(terms[k][row]) && math.Abs(terms[k][row]-other[k][row]) <= agreement*(math.Abs(terms[k][row])+typical[k])
			}
			if points[row] == nil && agrees(further, 0) && agrees(further, 1) && agrees(across, 0) {
				points[row] = readRow(make([]float64, len(l.units)), closer.Columns[l.model.Data.Name], row)
			}
		}
	}
	return points
}

// nudged returns the rows with each 0 moved by so many spreads and every other number
// by so many ulps, in the direction of their sign unless that leaves the domain.
func (l *rowProbe) nudged(rows codegen.Rows, spreads, ulps float64) codegen.Rows {
	data := l.model.Data
	rows = l.withOwnData(rows)
	for k, column := range rows.Columns[data.Name] {
		low, high := data.Space.Bounds(k)
		for row, x := range column {
			step := ulps * (math.Nextafter(math.Abs(x), math.Inf(1)) - math.Abs(x))
			if x == 0 {
				step = spreads * l.units[k]
			}
			step *= float64(1 + k%3) // so that equal coordinates part
			column[row] = x + step
			if column[row] <= low || column[row] >= high {
				column[row] = x - step
			}
		}
	}
	return rows
}

// refuseStart names a row without a limit, and offers other parameters if those are to blame.
func (l *rowProbe) refuseStart(row codegen.Rows, place string) error {
	err := l.refuse(row, place, "for these parameter values")
	const aside = 1e-3 // of the data's spread, or of the distance to a bound
	nearby, random := slices.Clone(l.theta), rand.New(rand.NewPCG(0, 7))
	for position, x := range nearby {
		t := l.model.Params[l.problem.Layout.Owner(position)].Type
		if t.Entrywise {
			length := min(slices.Min(l.units)+furtherUlps*epsilon*math.Abs(x)/aside, x-t.Low, t.High-x)
			nearby[position] += signed(random) * aside * length
		}
	}
	if !l.at(nearby).singular(row) {
		return &StartError{err, nearby}
	}
	return err
}

func (l *rowProbe) refuse(row codegen.Rows, place, when string) error {
	data, remedy := l.model.Data, diag.Errorf("leave such rows out with %v", diag.Option("where"))
	if l.method.integratesByParts() {
		remedy = diag.Errorf("%v, or use %s with a diffusion that falls to 0 fast enough there", remedy, l.anyOf(method.takesDiffusion))
	}
	var values []string
	for _, v := range append([]lang.Variable{data}, l.model.Given...) {
		values = append(values, describe(v.Var, readRow(make([]float64, v.Size()), row.Columns[v.Name], 0)))
	}
	if len(values) > 1 {
		remedy = diag.Errorf("check that logp exists for these covariates, or %v", remedy)
	}
	return diag.Errorf("%s: at %s the terms of %s are not finite and have no limit %s: %v", place, join(values), l.method.name, when, remedy)
}
