package saved

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/internal/float"
	"msd/lang"
	"msd/symbolic"
)

const (
	// The data's units are unknown, so points are drawn at each of these powers of ten, a few times over.
	lowestPower, highestPower, rounds = -6, 12, 5
	// Two spellings of a formula may disagree at so many points, where one is about to underflow.
	forgiven = 2
	// rounding is the share of a value that its spelling may change.
	rounding = 1e-9
)

func near(a, b float64) bool { return math.Abs(a-b) <= rounding*(math.Abs(a)+math.Abs(b)) }

// A comparison evaluates formulas of two models at an estimate and at random points. Their data have the same domain.
type comparison struct {
	before, now *lang.Model
	values      symbolic.Values
	random      *rand.Rand
}

func (f *Fit) compare(before, now *lang.Model) comparison {
	c := comparison{before, now, symbolic.Values{}, rand.New(rand.NewPCG(1, 2))}
	for _, p := range before.Params {
		c.values[p.Name] = slices.Clone(p.Start)
		copy(c.values[p.Name], f.Estimate.Of(p.Name).Data)
	}
	return c
}

// holds reports whether a test passes at the points where it can be made, of which there must be some.
func (c comparison) holds(test func(power int) (passed, made bool)) bool {
	passes, failures := 0, 0
	for range rounds {
		for power := lowestPower; power <= highestPower && failures <= forgiven; power++ {
			for _, v := range slices.Concat(c.now.Given, c.before.Given) {
				c.values[v.Name] = c.draw(v, power)
			}
			passed, made := test(power)
			if made && passed {
				passes++
			} else if made {
				failures++
			}
		}
	}
	return passes > 0 && failures <= forgiven
}

// evaluate returns two formulas at a new point. Each has its own name for the data.
func (c comparison) evaluate(before, now *symbolic.Evaluator, power int) (a, b []float64) {
	x, values := c.draw(c.before.Data, power), maps.Clone(c.values)
	values[c.before.Data.Name] = x
	a = slices.Clone(before.Run(values)[0])
	maps.Copy(values, c.values)
	values[c.now.Data.Name] = x
	return a, slices.Clone(now.Run(values)[0])
}

// sameDensity reports whether the two logps differ by a term that is free of the data.
func (c comparison) sameDensity() bool {
	if c.before.LogP.Key() == c.now.LogP.Key() {
		return true
	}
	before, now := symbolic.NewEvaluator(symbolic.Scalar(c.before.LogP)), symbolic.NewEvaluator(symbolic.Scalar(c.now.LogP))
	return c.holds(func(power int) (passed, made bool) {
		a, b := c.evaluate(before, now, power)
		otherA, otherB := c.evaluate(before, now, power)
		size := 1 + math.Abs(a[0]) + math.Abs(b[0]) + math.Abs(otherA[0]) + math.Abs(otherB[0])
		return math.Abs((a[0]-otherA[0])-(b[0]-otherB[0])) <= rounding*size, float.Finite(size)
	})
}

// same reports whether two formulas, which may be missing, are equal.
func (c comparison) same(a, b *symbolic.Tensor, more ...*symbolic.Var) bool {
	if a == nil || b == nil {
		return a == b
	}
	if a.Entry().Key() == b.Entry().Key() {
		return true
	}
	before, now := symbolic.NewEvaluator(*a), symbolic.NewEvaluator(*b)
	return c.holds(func(power int) (passed, made bool) {
		for _, v := range more {
			c.values[v.Name] = c.normal(v.Size(), math.Pow10(power))
		}
		x, y := c.evaluate(before, now, power)
		return slices.EqualFunc(x, y, near), float.Finite(floats.Sum(x) + floats.Sum(y))
	})
}

func (c comparison) sameKernel() bool {
	if !c.before.HasKernel || !c.now.HasKernel {
		return c.before.HasKernel == c.now.HasKernel
	}
	a, errA := c.before.Kernel()
	b, errB := c.now.Kernel()
	if errA != nil || errB != nil {
		return false
	}
	rename := symbolic.Substitution(map[string]symbolic.Tensor{b.U.Name: a.U.Tensor(), b.V.Name: a.V.Tensor()})
	return c.same(&a.Value, new(b.Value.Map(rename)), a.U, a.V)
}

// draw returns a point of a variable's domain, about 10^power from its middle or its edge.
func (c comparison) draw(v lang.Variable, power int) []float64 {
	space, scale := v.Space, 1+math.Abs(float64(power)) // The coordinates of a chart are logarithmic.
	if space.Discrete {
		step, point := cmp.Or(space.Step, space.High-space.Low), c.normal(v.Size(), scale)
		for k, x := range point {
			point[k] = space.Low + math.Mod(step*math.Floor(math.Abs(x)), space.High-space.Low+step)
		}
		return point
	}
	if space.Chart == nil && space.Period == 0 && math.IsInf(space.Low, -1) && math.IsInf(space.High, 1) {
		scale = math.Pow10(power)
	}
	return symbolic.Evaluate(space.Coordinates().Point(symbolic.Constant(v.Shape, c.normal(v.Size(), scale))), nil)
}

func (c comparison) normal(size int, scale float64) []float64 {
	point := make([]float64, size)
	for k := range point {
		point[k] = scale * c.random.NormFloat64()
	}
	return point
}
