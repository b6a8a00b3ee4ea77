package functions

import (
	"msd/lang"
	"msd/lang/stats"
	"msd/symbolic"
)

func statistics() []lang.Function {
	return []lang.Function{
		statistic("mean", "The mean of each column of the sample, or of the entries of a vector.", stats.Mean, stats.Stream.Means, mean),
		statistic("median", "The median of each column of the sample.", stats.Median, stats.Stream.Medians, nil),
		statistic("sd", "The standard deviation of each column of the sample, with divisor n - 1.", stats.SD, stats.Stream.SDs,
			func(t tensor) expr { return symbolic.Sqrt(variance(t)) }),
		statistic("var", "The variance of each column of the sample, with divisor n - 1.", stats.Variance, stats.Stream.Variances, variance),
		statistic("mad", "1.4826 times the median absolute deviation of each column of the sample.", stats.MAD, stats.Stream.MADs, nil),
		{
			Name: "quantile", Args: []string{"x", "p"}, Statistic: true, Apply: quantile,
			Doc: "The quantile of each column of the sample, by R's default rule; for a vector p, a row for each entry.",
		},
		{Name: "count", Args: []string{"x"}, Statistic: true, Apply: count, Doc: "The number of rows of the sample."},
		{Name: "cov", Args: []string{"x"}, Statistic: true, Apply: covariance, Doc: "The covariance matrix of the sample, with divisor n - 1."},
	}
}

func mean(t tensor) expr { return symbolic.Scale(1/float64(t.Size()), t.Sum()) }

func variance(t tensor) expr {
	centre := mean(t)
	return symbolic.Scale(1/float64(t.Size()-1), t.Map(func(x expr) expr { return square(symbolic.Sub(x, centre)) }).Sum())
}

// statistic returns a function of the sample, or of constants. With a formula,
// it also serves the entries of any vector that could not be a column of the sample.
func statistic(name, doc string, ofColumn func(x, weights []float64) float64, ofStream func(stats.Stream) ([]float64, error), formula func(tensor) expr) lang.Function {
	return lang.Function{Name: name, Doc: doc, Args: []string{"x"}, Statistic: true, Apply: func(c *lang.Call) (tensor, error) {
		x := c.Args[0]
		if formula != nil && (!x.Body.Varies || x.Rank() > 0 && !c.OfData()) {
			return scalar(formula(x))
		}
		if stream := c.Stream(); stream != nil {
			values, err := ofStream(*stream)
			return constantOf(x.Shape(), values, err)
		}
		columns, weights, shape, err := columnsOf(c)
		if err != nil {
			return none, err
		}
		return symbolic.Constant(shape, eachColumn(columns, weights, ofColumn)), nil
	}}
}

func constantOf(shape []int, values []float64, err error) (tensor, error) {
	if err != nil {
		return none, err
	}
	return symbolic.Constant(shape, values), nil
}

// columnsOf returns the numbers to be summarised, and the shape of their summaries.
func columnsOf(c *lang.Call) (columns [][]float64, weights []float64, shape []int, err error) {
	x := c.Args[0]
	if x.Body.Varies {
		columns, weights, err = c.Sample()
		return columns, weights, x.Shape(), err
	}
	entries, err := c.Numbers(0)
	return [][]float64{entries}, nil, nil, err
}

func quantile(c *lang.Call) (tensor, error) {
	probabilities, err := c.Numbers(1)
	if err != nil {
		return none, err
	}
	for _, p := range probabilities {
		if !(0 <= p && p <= 1) {
			return none, c.Errorf(1, "a probability is between 0 and 1, not %v", p)
		}
	}
	var values []float64
	if stream := c.Stream(); stream != nil {
		for _, p := range probabilities {
			quantiles, err := stream.Quantiles(p)
			if err != nil {
				return none, err
			}
			values = append(values, quantiles...)
		}
		return symbolic.Constant(append(c.Args[1].Shape(), c.Args[0].Shape()...), values), nil
	}
	columns, weights, shape, err := columnsOf(c)
	if err == nil {
		err = c.Spend(len(probabilities) * len(columns))
	}
	if err != nil {
		return none, err
	}
	for _, p := range probabilities {
		values = append(values, eachColumn(columns, weights, func(x, weights []float64) float64 { return stats.Quantile(x, weights, p) })...)
	}
	return symbolic.Constant(append(c.Args[1].Shape(), shape...), values), nil
}

func count(c *lang.Call) (tensor, error) {
	if stream := c.Stream(); stream != nil {
		rows, _, err := stream.CountAndMeans()
		return constantOf(nil, []float64{rows}, err)
	}
	columns, weights, _, err := columnsOf(c)
	if err != nil {
		return none, err
	}
	return scalar(symbolic.Num(stats.Count(columns[0], weights)))
}

func covariance(c *lang.Call) (tensor, error) {
	x := c.Args[0]
	if !x.Body.Varies || x.Rank() > 1 || x.Size()*x.Size() > lang.MaxEntries {
		return none, c.Errorf(0, "cov takes the data, or a number or vector computed from it, of at most 2048 entries")
	}
	if stream := c.Stream(); stream != nil {
		values, err := stream.Covariance()
		return constantOf(append(x.Shape(), x.Shape()...), values, err)
	}
	columns, weights, shape, err := columnsOf(c)
	if err != nil {
		return none, err
	}
	return symbolic.Constant(append(shape, shape...), stats.Covariance(columns, weights)), nil
}
