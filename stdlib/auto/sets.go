package auto

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"msd/codegen"
	"msd/codegen/vector"
	"msd/runtime/objective"
)

// sets are those of some rows, one after another, or the one that all rows share.
type sets struct {
	size      int
	points    [][]float64 // a column for each coordinate
	logWeight []float64
	far       [2]int    // how many members at each end of a shared set lie next to infinity
	kept      []float64 // the share of each row that a robust fit counts, or nil
}

func newSets(dimension, count, size int) *sets {
	return &sets{size: size, points: codegen.NewColumns(dimension, count*size), logWeight: make([]float64, count*size)}
}

// of returns the sets of rows from, ..., to-1, without copying.
func (s *sets) of(from, to int) *sets {
	part := &sets{size: s.size, logWeight: s.logWeight[from*s.size : to*s.size]}
	for _, column := range s.points {
		part.points = append(part.points, column[from*s.size:to*s.size])
	}
	return part
}

// randomFor returns a generator for each of the rows from, ..., to-1. It depends on the row's number among all the
// observations, and so not on how they are cut into parts, batches or chunks.
func randomFor(rows codegen.Rows, seed uint64, from, to int) []rand.Rand {
	first := objective.Sample{Rows: rows}.FirstObservation() + from
	sources, generators := make([]rand.PCG, to-from), make([]rand.Rand, to-from)
	for k := range sources {
		sources[k] = objective.Randomness(seed, first+k)
		generators[k] = *rand.New(&sources[k])
	}
	return generators
}

// chunkPoints is the number of points that are evaluated together: few enough to stay in a core's cache.
const chunkPoints = 4096

// A worker holds the memory for one chunk of rows. What its methods return lasts until their next call.
type worker struct {
	*programs
	covariates, atMembers, probabilities, summaries, atRows, ofRows vector.Matrix
}

// reuse returns a block of the given shape, in the memory of m if that is large enough.
func reuse(m *vector.Matrix, width, n int) vector.Matrix {
	if m.Rows < width || m.Cols < n {
		*m = codegen.NewBlock(max(m.Rows, width), max(m.Cols, n))
	}
	return m.Part(0, 0, width, n)
}

// asRows returns the members of the sets, each with the covariates of its row.
func (w *worker) asRows(s *sets, owners codegen.Rows) codegen.Rows {
	rows, width := rowsOf(w.model.Data.Var, s.points...), 0
	for _, z := range w.model.Given {
		width += z.Size()
	}
	spare := codegen.RowsOf(reuse(&w.covariates, width, rows.N))
	for _, z := range w.model.Given {
		rows.Columns[z.Name], spare = spare[:z.Size()], spare[z.Size():]
		for j, repeated := range rows.Columns[z.Name] {
			for owner, value := range owners.Columns[z.Name][j] {
				fill(repeated[owner*s.size:][:s.size], value)
			}
		}
	}
	return rows
}

func fill(values []float64, x float64) {
	for k := range values {
		values[k] = x
	}
}

// run returns logp at the rows, and its derivatives by θ if the program has them, in a row for each.
func run(program codegen.BoundMap, rows codegen.Rows, memory *vector.Matrix) (logp []float64, gradient vector.Matrix) {
	out := reuse(memory, program.Width, rows.N)
	program.RunRange(rows, 0, rows.N, codegen.RowsOf(out))
	if program.Width > 1 {
		gradient = out.Part(1, 0, program.Width-1, rows.N)
	}
	return out.Row(0), gradient
}

// members are some sets under one value of the parameters.
type members struct {
	size        int
	rows        codegen.Rows
	logp        []float64
	gradient    vector.Matrix // of logp
	probability []float64     // of each within its set

	// For each set:
	logSum   []float64     // log Σ w p
	expected vector.Matrix // the mean of the gradient, under the probabilities
}

// evaluate normalises each set. A member at which logp does not exist has no probability.
func (w *worker) evaluate(program codegen.BoundMap, s *sets, owners codegen.Rows) members {
	m := members{size: s.size, rows: w.asRows(s, owners)}
	m.logp, m.gradient = run(program, m.rows, &w.atMembers)
	m.probability = floats.AddTo(reuse(&w.probabilities, 1, m.rows.N).Row(0), m.logp, s.logWeight)
	summaries := reuse(&w.summaries, program.Width, m.rows.N/s.size)
	m.logSum = summaries.Row(0)
	for set := range m.logSum {
		m.logSum[set] = subtractLargest(m.in(set, m.probability))
	}
	w.exp.RunRange(rowsOf(argument, m.probability), 0, m.rows.N, [][]float64{m.probability})
	for set := range m.logSum {
		sum := floats.Sum(m.in(set, m.probability))
		floats.Scale(1/max(sum, 1), m.in(set, m.probability)) // The sum is under 1 only if it is 0, as in the set of a far outlier.
		m.logSum[set] += math.Log(sum)
	}
	if floats.Sum(m.probability[:s.far[0]])+floats.Sum(m.probability[m.rows.N-s.far[1]:]) > 0.5 {
		m.logSum[0] = math.Inf(1) // The density does not fall off, so it has no sum.
	}
	if m.gradient.Rows > 0 {
		m.expected = summaries.Part(1, 0, m.gradient.Rows, summaries.Cols)
	}
	for j := range m.gradient.Rows {
		m.average(m.expected.Row(j), m.gradient.Row(j))
	}
	return m
}

// in returns one set's part of a column.
func (m members) in(set int, values []float64) []float64 { return values[set*m.size:][:m.size] }

// subtractLargest shifts logarithms so that none overflows, and returns the shift. It puts -Inf for NaN, and
// for those too small to matter, since logp may be about to underflow there, with derivatives that overflow.
func subtractLargest(logs []float64) float64 {
	const negligible = -100
	largest := math.Inf(-1)
	for _, x := range logs {
		if x > largest {
			largest = x
		}
	}
	for k := range logs {
		logs[k] -= largest
		if !(logs[k] > negligible) {
			logs[k] = math.Inf(-1)
		}
	}
	return largest
}

// average sets the mean of the values in each set. It clears any that is not finite at a member without probability.
func (m members) average(means, values []float64) {
	for set := range means {
		probability, own := m.in(set, m.probability), m.in(set, values)
		means[set] = floats.Dot(probability, own)
		if !math.IsNaN(means[set]) {
			continue
		}
		for k, p := range probability {
			if p == 0 {
				own[k] = 0
			}
		}
		means[set] = floats.Dot(probability, own)
	}
}

// addCovariance adds to a lower triangle the covariance of the gradient in each set, times its weight. It spoils the gradient.
func (w *worker) addCovariance(sum vector.Matrix, m members, weights []float64) {
	roots := m.coefficients(weights)
	for k, c := range roots {
		roots[k] = math.Sqrt(c)
	}
	for j := range m.gradient.Rows {
		for set, mean := range m.expected.Row(j) {
			floats.AddConst(-mean, m.in(set, m.gradient.Row(j)))
		}
		floats.Mul(m.gradient.Row(j), roots)
	}
	w.backend.GramAdd(sum, m.gradient)
}

// coefficients returns each member's probability times the weight of its set.
func (m members) coefficients(weights []float64) []float64 {
	coefficients := make([]float64, len(m.probability))
	for set, weight := range weights {
		floats.ScaleTo(m.in(set, coefficients), weight, m.in(set, m.probability))
	}
	return coefficients
}
