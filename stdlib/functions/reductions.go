package functions

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"msd/lang"
	"msd/lang/stats"
	"msd/symbolic"
)

var errEmpty = errors.New("the range is empty, so there is no entry to take")

// comparisonCost is how many operations it takes to keep the larger of two entries.
const comparisonCost = 2

func reductions() []lang.Function {
	return []lang.Function{
		reduction{
			name: "sum", doc: "The sum of all entries.", adds: true,
			formula: func(c *lang.Call) (tensor, error) { return scalar(c.Args[0].Sum()) },
			column:  weightedSum,
			stream:  sums,
		}.function(),
		reduction{
			name: "prod", doc: "The product of all entries.",
			formula: product,
			column: func(x, weights []float64) float64 {
				product := 1.0
				for i, value := range x {
					if weights != nil {
						value = math.Pow(value, weights[i])
					}
					product *= value
				}
				return product
			},
			stream: products,
		}.function(),
		extreme("min", "smallest", symbolic.Min, slices.Min, 0),
		extreme("max", "largest", symbolic.Max, slices.Max, 1),
		{
			Name: "logsumexp", Args: []string{"x", "..."}, Reduces: true, Apply: logSumExp,
			Doc: "log(sum(exp(x))), without overflow; of several arguments, entry by entry.",
		},
		{
			Name: "norm", Args: []string{"x"}, Reduces: true, Doc: "The square root of the sum of the squares of all entries.",
			Apply: func(c *lang.Call) (tensor, error) { return scalar(symbolic.Sqrt(c.Args[0].Map(square).Sum())) },
		},
	}
}

// A reduction takes all the entries of a value to one; in a const, those of the whole sample.
type reduction struct {
	name, doc string
	adds      bool
	formula   func(c *lang.Call) (tensor, error)
	column    func(x, weights []float64) float64
	stream    func(stats.Stream) ([]float64, error) // of each column
}

func (r reduction) function() lang.Function {
	return lang.Function{Name: r.name, Doc: r.doc, Args: []string{"x"}, Reduces: true, Adds: r.adds, Apply: r.apply}
}

func (r reduction) apply(c *lang.Call) (tensor, error) {
	if !c.ReducesSample() {
		return r.formula(c)
	}
	values, err := r.ofColumns(c)
	if err != nil {
		return none, err
	}
	return scalar(symbolic.Num(r.column(values, nil)))
}

// ofColumns reduces each entry over the rows.
func (r reduction) ofColumns(c *lang.Call) ([]float64, error) {
	stream := c.Stream()
	if stream != nil {
		return r.stream(*stream)
	}
	columns, weights, err := c.Sample()
	if err != nil {
		return nil, err
	}
	return eachColumn(columns, weights, r.column), nil
}

func weightedSum(x, weights []float64) float64 {
	if weights == nil {
		return floats.Sum(x)
	}
	return floats.Dot(x, weights)
}

func sums(s stats.Stream) ([]float64, error) {
	return s.Sums("sums", s.Width, func(sums []float64, columns [][]float64, weights []float64) {
		floats.Add(sums, eachColumn(columns, weights, weightedSum))
	})
}

// products needs only sums, as Π xʷ = (-1)^(Σ w [x < 0]) exp(Σ w log |x|).
func products(s stats.Stream) ([]float64, error) {
	totals, err := s.Sums("logarithms and signs", 2*s.Width, func(sums []float64, columns [][]float64, weights []float64) {
		for k, column := range columns {
			logs, negative := make([]float64, len(column)), make([]float64, len(column))
			for row, x := range column {
				logs[row] = math.Log(math.Abs(x))
				if x < 0 {
					negative[row] = 1
				}
			}
			sums[k] += weightedSum(logs, weights)
			sums[s.Width+k] += weightedSum(negative, weights)
		}
	})
	if err != nil {
		return nil, err
	}
	values := make([]float64, s.Width)
	for k := range values {
		values[k] = math.Pow(-1, totals[s.Width+k]) * math.Exp(totals[k])
	}
	return values, nil
}

func eachColumn(columns [][]float64, weights []float64, f func(x, weights []float64) float64) []float64 {
	values := make([]float64, len(columns))
	for k, column := range columns {
		values[k] = f(column, weights)
	}
	return values
}

// product sums the logarithms of many positive factors, which stays a loop. The logarithm of that cannot overflow.
func product(c *lang.Call) (tensor, error) {
	const many = 16
	t := c.Args[0]
	switch {
	case t.Size() == 0:
		return scalar(one)
	case t.Size() >= many && t.Body.Positive && len(t.Body.Vars) > 0:
		return scalar(symbolic.Exp(t.Map(symbolic.Log).Sum()))
	}
	return fold(c, func(a, b expr) expr { return symbolic.Mul(a, b) })
}

func fold(c *lang.Call, f func(a, b expr) expr) (tensor, error) {
	t := c.Args[0]
	if t.Size() == 0 {
		return none, errEmpty
	}
	for _, i := range t.Axes {
		if err := c.Spend(comparisonCost * i.Size); err != nil {
			return none, err
		}
		t.Body = symbolic.Fold(i, t.Body, f)
	}
	return scalar(t.Body)
}

func extreme(name, adjective string, pick func(a, b expr) expr, ofNumbers func([]float64) float64, quantile float64) lang.Function {
	ofAll := reduction{
		formula: func(c *lang.Call) (tensor, error) { return fold(c, pick) },
		column: func(x, weights []float64) float64 {
			if weights == nil {
				return ofNumbers(x)
			}
			best := x[floats.MaxIdx(weights)]
			for i, value := range x {
				if weights[i] > 0 {
					best = ofNumbers([]float64{best, value})
				}
			}
			return best
		},
		stream: func(s stats.Stream) ([]float64, error) { return unweighted(s).Quantiles(quantile) },
	}
	return lang.Function{
		Name: name, Args: []string{"x", "..."}, Reduces: true,
		Doc: "The " + adjective + " entry of one argument; of several, the " + adjective + " entry by entry.",
		Apply: func(c *lang.Call) (tensor, error) {
			if len(c.Args) == 1 {
				return ofAll.apply(c)
			}
			return c.Zip(func(x ...expr) expr {
				best := x[0]
				for _, next := range x[1:] {
					best = pick(best, next)
				}
				return best
			})
		},
	}
}

// unweighted counts each row once. A weighted quantile would pass over an extreme row whose weight is under 1.
func unweighted(s stats.Stream) stats.Stream {
	return stats.Stream{Width: s.Width, Sums: func(name string, size int, add func([]float64, [][]float64, []float64)) ([]float64, error) {
		return s.Sums("unweighted "+name, size, func(sums []float64, columns [][]float64, _ []float64) { add(sums, columns, nil) })
	}}
}

func logSumExp(c *lang.Call) (tensor, error) {
	exp := guarded(symbolic.Exp)
	if len(c.Args) > 1 {
		return c.Zip(func(x ...expr) expr {
			for k := range x {
				x[k] = exp(x[k])
			}
			return symbolic.Log(symbolic.Add(x...))
		})
	}
	t := c.Args[0]
	if t.Size() == 0 {
		return none, errEmpty
	}
	for _, i := range t.Axes {
		if err := c.Spend(comparisonCost * i.Size); err != nil {
			return none, err
		}
	}
	return scalar(symbolic.Log(t.Map(exp).Sum()))
}
