package vector

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// term is a Value together with what it should be on each row, worked out in plain Go.
type term struct {
	v    Value
	want []float64
}

// randomProgram builds a program and, beside it, the outputs and sums that it should give.
type randomProgram struct {
	*Builder
	rng            *rand.Rand
	rows           int
	terms          []term
	reach          int // how far back arguments are taken from
	inputs, wanted [][]float64
	uniforms       []float64
	summands       [][]float64 // of each sum, on each row
}

const randomWidth = 14 // columns of each kind

var mean = &Func{Eval: func(args []float64) float64 { return (args[0] + 2*args[1]) / 3 }}

func newRandomProgram(seed uint64, size, rows int) *randomProgram {
	p := &randomProgram{Builder: NewBuilder(), rng: rand.New(rand.NewPCG(seed, 1)), rows: rows}
	p.reach = 2 + p.rng.IntN(1+size/2)
	p.uniforms = randomNumbers(p.rng, 4*randomWidth*randomWidth)
	for range randomWidth {
		p.inputs = append(p.inputs, randomNumbers(p.rng, rows))
		p.wanted = append(p.wanted, make([]float64, rows))
	}
	for range 2 * randomWidth * randomWidth {
		p.summands = append(p.summands, make([]float64, rows))
	}
	p.terms = append(p.terms, p.leaf())
	hasSteps := seed%3 == 0
	for range size {
		p.terms = append(p.terms, p.operation(hasSteps))
		if p.rng.IntN(6) == 0 {
			p.randomEffect(hasSteps)
		}
	}
	p.randomEffect(hasSteps)
	return p
}

func randomNumbers(rng *rand.Rand, n int) []float64 {
	numbers := make([]float64, n)
	for i := range numbers {
		numbers[i] = 2*rng.Float64() - 1
	}
	return numbers
}

func (p *randomProgram) term(v Value, want func(row int) float64) term {
	t := term{v, make([]float64, p.rows)}
	for row := range t.want {
		t.want[row] = want(row)
	}
	return t
}

func (p *randomProgram) leaf() term {
	k := p.rng.IntN(randomWidth)
	switch p.rng.IntN(4) {
	case 0:
		c := []float64{0, 1, -1, 0.5, 2, -0.3}[k%6]
		return p.term(p.Const(c), func(int) float64 { return c })
	case 1:
		return p.term(p.Uniform(k), func(int) float64 { return p.uniforms[k] })
	}
	return term{p.Column(k), p.inputs[k]}
}

func (p *randomProgram) pick() term {
	if p.rng.IntN(5) == 0 {
		return p.leaf()
	}
	return p.terms[len(p.terms)-1-p.rng.IntN(min(p.reach, len(p.terms)))]
}

func (p *randomProgram) pickMany() (values []Value, terms []term) {
	for range 1 + p.rng.IntN(randomWidth) {
		t := p.pick()
		values, terms = append(values, t.v), append(terms, t)
	}
	return values, terms
}

// operation keeps values moderate and well conditioned, and compares only leaves, which have no rounding error.
func (p *randomProgram) operation(hasSteps bool) term {
	s, t, u, l, m := p.pick(), p.pick(), p.pick(), p.leaf(), p.leaf()
	x, y, z := s.want, t.want, u.want
	positive := p.Add(p.Mul(s.v, s.v), p.Const(1))
	choose := func(test Value, holds func(a, b float64) bool) term {
		return p.term(p.Select(test, s.v, t.v), func(i int) float64 {
			if holds(l.want[i], m.want[i]) {
				return x[i]
			}
			return y[i]
		})
	}
	switch n := p.rng.IntN(26); {
	case n == 0:
		return p.term(p.Div(t.v, positive), func(i int) float64 { return y[i] / (x[i]*x[i] + 1) })
	case n == 1:
		return p.term(p.Min(s.v, t.v), func(i int) float64 { return min(x[i], y[i]) })
	case n == 2:
		return p.term(p.Max(s.v, t.v), func(i int) float64 { return max(x[i], y[i]) })
	case n == 3:
		return choose(p.Less(l.v, m.v), func(a, b float64) bool { return a < b })
	case n == 4:
		return choose(p.LessEq(l.v, m.v), func(a, b float64) bool { return a <= b })
	case n == 5:
		return choose(p.Sub(p.Const(1), p.Equal(l.v, m.v)), func(a, b float64) bool { return a != b })
	case n == 6:
		return p.term(function(p.Builder, "rsqrt", positive), func(i int) float64 { return 1 / math.Sqrt(x[i]*x[i]+1) })
	case n == 7:
		return p.term(function(p.Builder, "log", positive), func(i int) float64 { return math.Log(x[i]*x[i] + 1) })
	case n == 8:
		return p.term(function(p.Builder, "exp", p.Neg(function(p.Builder, "abs", s.v))), func(i int) float64 { return math.Exp(-math.Abs(x[i])) })
	case n == 9:
		return p.term(function(p.Builder, "tanh", s.v), func(i int) float64 { return math.Tanh(x[i]) })
	case n == 10:
		return p.term(function(p.Builder, "sqrt", positive), func(i int) float64 { return math.Sqrt(x[i]*x[i] + 1) })
	case n == 11 && hasSteps:
		return p.term(p.Call(mean, s.v, t.v), func(i int) float64 { return (x[i] + 2*y[i]) / 3 })
	case n == 12 && hasSteps:
		return p.matVec()
	case n < 15:
		return p.term(p.Neg(s.v), func(i int) float64 { return -x[i] })
	case n < 17:
		return p.term(p.Mul(s.v, l.v), func(i int) float64 { return x[i] * l.want[i] })
	case n < 19:
		return p.term(p.Div(p.Add(s.v, t.v), p.Const(2)), func(i int) float64 { return (x[i] + y[i]) / 2 })
	case n < 21:
		return p.term(p.Sub(p.Mul(s.v, l.v), u.v), func(i int) float64 { return x[i]*l.want[i] - z[i] })
	case n < 23:
		return p.term(p.Sub(u.v, p.Mul(s.v, l.v)), func(i int) float64 { return z[i] - x[i]*l.want[i] })
	}
	return p.term(p.Add(p.Mul(s.v, l.v), p.Mul(t.v, m.v)), func(i int) float64 { return x[i]*l.want[i] + y[i]*m.want[i] })
}

func (p *randomProgram) matVec() term {
	xs, terms := p.pickMany()
	offset := p.rng.IntN(randomWidth)
	for r, v := range p.MatVec(offset, 1+p.rng.IntN(2*randomWidth), xs) {
		p.terms = append(p.terms, p.term(v, func(i int) (sum float64) {
			for c, t := range terms {
				sum += p.uniforms[offset+r*len(xs)+c] * t.want[i]
			}
			return sum
		}))
	}
	return p.pick()
}

func (p *randomProgram) randomEffect(hasSteps bool) {
	t, k := p.terms[len(p.terms)-1], p.rng.IntN(randomWidth)
	switch n := p.rng.IntN(8); {
	case n == 0:
		p.Store(k, t.v)
		for i, x := range t.want {
			p.wanted[k][i] = x - initialOutput
		}
	case n < 3:
		p.AddTo(k, t.v)
		for i, x := range t.want {
			p.wanted[k][i] += x
		}
	case n == 3 && hasSteps:
		as, left := p.pickMany()
		bs, right := p.pickMany()
		p.SumOuter(k, as, bs)
		for j := range len(as) * len(bs) {
			for i := range p.rows {
				p.summands[k+j][i] += left[j/len(bs)].want[i] * right[j%len(bs)].want[i]
			}
		}
	default:
		k += p.rng.IntN(3) * randomWidth
		p.Sum(k, t.v)
		for i, x := range t.want {
			p.summands[k][i] += x
		}
	}
}

const initialOutput = 0.25

func (p *randomProgram) check(t *testing.T, runner *Runner, from, to int) {
	t.Helper()
	outputs := make([][]float64, randomWidth)
	for k := range outputs {
		outputs[k] = slices.Repeat([]float64{initialOutput}, p.rows)
	}
	sums := slices.Repeat([]float64{initialOutput}, len(p.summands))
	runner.Run(from, to, p.inputs, p.uniforms, outputs, sums)
	for k, got := range outputs {
		want := slices.Repeat([]float64{initialOutput}, p.rows)
		for i := from; i < to; i++ {
			want[i] += p.wanted[k][i]
		}
		requireClose(t, want, got, 1e-10, fmt.Sprintf("output %d, rows %d to %d", k, from, to))
	}
	want := slices.Repeat([]float64{initialOutput}, len(sums))
	for k := range want {
		for _, x := range p.summands[k][from:to] {
			want[k] += x
		}
	}
	requireClose(t, want, sums, 1e-9, fmt.Sprintf("sums, rows %d to %d", from, to))
}

func requireClose(t *testing.T, want, got []float64, tolerance float64, what string) {
	t.Helper()
	for i := range want {
		if !(math.Abs(want[i]-got[i]) <= tolerance*(1+math.Abs(want[i]))) {
			require.Failf(t, "wrong number", "%s: entry %d is %v, want %v", what, i, got[i], want[i])
		}
	}
}

func forEachBackend(t *testing.T, test func(*testing.T, Backend)) {
	t.Helper()
	for _, backend := range Backends() {
		t.Run(backend.String(), func(t *testing.T) { test(t, backend) })
	}
}

func newRunner(t testing.TB, b *Builder, backend Backend) *Runner {
	t.Helper()
	kernel, err := b.Compile(backend)
	require.NoError(t, err)
	return kernel.NewRunner()
}

func TestRandomProgramsMatchPlainGo(t *testing.T) {
	for seed := range uint64(200) {
		size, rows := []int{3, 10, 30, 100, 400}[seed%5], 75
		if seed%25 == 24 {
			size, rows = 2500, 300
		}
		p := newRandomProgram(seed, size, rows)
		for _, backend := range Backends() {
			t.Run(fmt.Sprintf("%d/%v", seed, backend), func(t *testing.T) {
				runner := newRunner(t, p.Builder, backend)
				p.check(t, runner, 0, rows)
				from := p.rng.IntN(rows)
				p.check(t, runner, from, from+p.rng.IntN(rows-from+1))
			})
		}
	}
}
