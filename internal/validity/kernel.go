package validity

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/internal/float"
	"msd/lang"
	"msd/symbolic"
)

// embedded returns the point that the kernel sees for the observation x.
func (c *shared) embedded(x symbolic.Tensor) symbolic.Tensor {
	if embed := c.model.Data.Space.Embed; embed != nil {
		return embed(x)
	}
	return x
}

// kernelBetween returns the kernel as a formula in two observations.
func (c *shared) kernelBetween(k lang.Kernel, x, y symbolic.Tensor) symbolic.Tensor {
	return k.Value.Map(symbolic.Substitution(map[string]symbolic.Tensor{k.U.Name: c.embedded(x), k.V.Name: c.embedded(y)}))
}

// kernelAtOnePoint returns K(x, x), or 1 where that is all that is known.
func (c *shared) kernelAtOnePoint() symbolic.Tensor {
	if c.model.HasKernel {
		if k, err := c.model.Kernel(); err == nil {
			t := c.kernelBetween(k, c.model.Data.Tensor(), c.model.Data.Tensor())
			if _, constant := t.Body.Number(); !constant {
				return t
			}
		}
	}
	return symbolic.Scalar(symbolic.Num(1))
}

func (c *Checker) checkKernel() error {
	if !c.method.usesKernel() || !c.model.HasKernel {
		return nil
	}
	kernel, err := c.model.Kernel()
	if err != nil {
		return err
	}
	x := c.model.Data.Var
	y := &symbolic.Var{Name: "other row", Shape: x.Shape, Role: symbolic.Row, NonNegative: x.NonNegative}
	value := c.kernelBetween(kernel, x.Tensor(), y.Tensor())
	fault := c.kernelRoughness(value, y)
	if fault == "" {
		fault = c.kernelShape(value, y)
	}
	if fault == "" {
		return nil
	}
	return c.model.Spans["kernel"].Errorf("the kernel %s: use imq, gaussian or matern52, or sums and products of them", fault)
}

const (
	// lipschitz is the Hölder exponent of a gradient with a bounded derivative: 1, less a margin.
	lipschitz = 0.97
	// A kernel must look rough at both these steps, in lengths. A smooth one
	// written with norm loses digits close in, and a narrow one looks rough from afar.
	fineStep, coarseStep = 1e-8, 1e-5
	// The Gram matrix has between so many rows, and a matrix kernel takes up to maxViews of them for each point.
	minGram, maxGram, maxViews = 8, 40, 3
	// kernelNoise is the rounding allowed in a kernel's values, relative to those on the diagonal.
	kernelNoise = 1e-6
	// offDiagonal is a distance, in units, at which a kernel that is 0/0 on the diagonal has its limit.
	offDiagonal = 1e-6
)

// kernelRoughness says how K(x, y) fails to exist, to be continuous or to have a bounded
// derivative by x and y, if it does. A kink that y does not move does no harm.
func (c *Checker) kernelRoughness(value symbolic.Tensor, y *symbolic.Var) (complaint string) {
	x, bounds := c.model.Data.Var, newRanges(c.model, true)
	bounds.variables[y.Name] = bounds.variables[x.Name]
	breaks := bounds.breaksOf(x, value.Body)
	if len(breaks) == 0 {
		return ""
	}
	g := c.domain()
	var starts []*testPoint
	for k, b := range g.testPoints[:2] {
		paired := *b
		paired.given = symbolic.Values{y.Name: g.testPoints[k+2].x}
		starts = append(starts, &paired)
	}
	probe := newFormula(x, symbolic.Scalar(mixEntries(value)), symbolic.Gradient(mixEntries(value), x)[0])
	g.findRoots(breaks, starts, known(nil), func(s *rootFinder, at root) {
		rough := func(step float64) bool {
			coarser := at
			coarser.step = max(at.step, step)
			_, exponent := worst(s.profiles(probe, coarser)[1])
			return exponent < lipschitz
		}
		ofValue, _ := worst(s.profiles(probe, at)[0])
		switch {
		case complaint != "":
		case ofValue == missing:
			complaint = "does not exist everywhere in the domain " + g.space.Name
		case ofValue != regular:
			complaint = "is not continuous, so the discrepancy would not be 0 for a correct model"
		case at.of.Body.Uses(y) && rough(fineStep) && rough(coarseStep):
			complaint = "is not smooth enough: the discrepancy needs its derivative by both arguments at once, which is not finite everywhere"
		}
	})
	return complaint
}

// kernelShape says how K fails to be symmetric and positive semi-definite on a subsample, if it does.
// A matrix kernel is seen through a few random vectors at each point.
func (c *Checker) kernelShape(value symbolic.Tensor, y *symbolic.Var) string {
	f, side, views := newFormula(c.model.Data.Var, value), 1, 1
	if value.Rank() == 2 {
		side = value.Shape()[0]
		views = min(side, maxViews)
	}
	points := c.kernelPoints(int(math.Sqrt(float64(affordable(2*thoroughBudget, f.cost, minGram*minGram, maxGram*maxGram/views)))))
	n, random := len(points)*views, rand.New(rand.NewPCG(0, 5))
	vectors, gram := mat.NewDense(n, side, nil), mat.NewDense(n, n, nil)
	vectors.Apply(func(_, _ int, _ float64) float64 { return signed(random) }, vectors)
	for j, other := range points {
		b := &testPoint{given: symbolic.Values{y.Name: other}}
		for i, x := range points {
			block := f.run(nil, b, x)[0]
			if floats.HasNaN(block) && slices.Equal(x, other) { // 0/0, as in sin(r) / r
				block = f.run(nil, b, c.domain().move(x, offDiagonal, c.domain().units))[0]
			}
			if !float.Finite(floats.Sum(block)) {
				return "does not exist at " + describe(c.model.Data.Var, x) + " and " + describe(c.model.Data.Var, other)
			}
			for view := range views * views {
				r, c := i*views+view/views, j*views+view%views
				gram.Set(r, c, bilinear(vectors.RawRowView(r), block, vectors.RawRowView(c)))
			}
		}
	}
	return gramShape(gram)
}

func bilinear(left, matrix, right []float64) (sum float64) {
	for r, weight := range left {
		sum += weight * floats.Dot(matrix[r*len(right):][:len(right)], right)
	}
	return sum
}

func gramShape(gram *mat.Dense) string {
	n, _ := gram.Dims()
	const tiny = 1e-100 // keeps a row of zeros from 0/0
	size := func(k int) float64 { return math.Sqrt(math.Abs(gram.At(k, k))) + tiny }
	scaled := mat.NewSymDense(n, nil)
	for r := range n {
		for c := range r + 1 {
			upper, lower := gram.At(c, r)/size(r)/size(c), gram.At(r, c)/size(r)/size(c)
			if math.Abs(upper-lower) > kernelNoise*max(1, math.Abs(upper)) {
				return "is not symmetric, as the discrepancy needs: K(u, v) must equal K(v, u), transposed if it is a matrix"
			}
			scaled.SetSym(r, c, lower)
		}
		scaled.SetSym(r, r, scaled.At(r, r)+kernelNoise)
	}
	if !new(mat.Cholesky).Factorize(scaled) {
		return "is indefinite on a subsample of the data, so a wrong model could have a lower discrepancy than the right one"
	}
	return ""
}

// kernelPoints returns up to n rows inside the domain, or the test points if there are too few.
func (c *Checker) kernelPoints(n int) (points [][]float64) {
	g := c.domain()
	rows := c.problem.Sample.Subsample(n, 2)
	for row := range rows.N {
		x := readRow(make([]float64, g.x.Size()), rows.Columns[g.x.Name], row)
		if g.space.Interior(x) {
			points = append(points, x)
		}
	}
	for _, b := range g.testPoints[min(len(points), testPointCount):] {
		points = append(points, b.x)
	}
	return points
}
