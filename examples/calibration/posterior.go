package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"

	"gonum.org/v1/gonum/stat/distuv"

	"msd"
)

// A trial is a model whose parameters are called a and b, with the values that their estimates tend to.
type trial struct {
	name, model string
	truth       [2]float64
	source
}

const normal = "data x: real; param a: real; param b: positive; logp = -(x - a)^2 / (2 * b^2); prior = -a^2 / 200 - b / 10"

var trials = []trial{
	{"normal mean and scale, `sm`", normal + "; method = sm", [2]float64{1, 2},
		source{columns: "x", rows: 100, row: func(r *rand.Rand, _ []float64) []float64 { return []float64{1 + 2*r.NormFloat64()} }}},
	{"gamma shape and rate, `ksd`", "data x: positive; param a: real; param b: real; logp = (a - 1) * log(x) - b * x; method = ksd", [2]float64{3, 2},
		source{columns: "x", rows: 200, row: func(r *rand.Rand, _ []float64) []float64 {
			return []float64{distuv.Gamma{Alpha: 3, Beta: 2, Src: r}.Rand()}
		}}},
	{"means of columns with scales 1 and 100, `sm`", "data x: real[2]; param a: real; param b: real; logp = -(x[1] - a)^2 / 2 - ((x[2] - b) / 100)^2 / 2; method = sm", [2]float64{0, 0},
		source{columns: "x1 x2", rows: 100, row: func(r *rand.Rand, _ []float64) []float64 { return []float64{r.NormFloat64(), 100 * r.NormFloat64()} }}},
}

// coverages prints a Markdown table. It sets the default beside the plain posterior with the same β.
func coverages(w io.Writer, replicates int) error {
	const draws = 2000
	fmt.Fprintln(w, "| model | rows | default | its β alone | failed |\n|---|--:|--:|--:|--:|")
	for _, t := range trials {
		model, err := compile(t.name, t.model)
		if err != nil {
			return err
		}
		var calibrated, plain coverage
		for replicate := range replicates {
			data := t.sample(replicate)
			p, err := model.Posterior(context.Background(), data, msd.PosteriorOptions{Draws: draws}, msd.Options{})
			if err == nil {
				calibrated.add(p, t.truth)
				p, err = model.Posterior(context.Background(), data, msd.PosteriorOptions{Beta: float64(p.Beta), Draws: draws}, msd.Options{})
			}
			if err == nil {
				plain.add(p, t.truth)
			} else if !errors.Is(err, msd.ErrNoEstimate) && !errors.Is(err, msd.ErrPoorMixing) {
				return fmt.Errorf("%s: %w", t.name, err)
			}
		}
		fmt.Fprintf(w, "| %s | %d | %s | %s | %d, %d |\n", t.name, t.rows, calibrated, plain, replicates-calibrated.made, calibrated.made-plain.made)
	}
	return nil
}

// A coverage counts the intervals that were made, and those that held each true value.
type coverage struct {
	made int
	held [2]int
}

func (c *coverage) add(p *msd.Posterior, truth [2]float64) {
	c.made++
	for k, name := range []string{"a", "b"} {
		interval := p.Interval[name].Data
		if interval[0] <= truth[k] && truth[k] <= interval[1] {
			c.held[k]++
		}
	}
}

func (c coverage) String() string {
	var shares []string
	for _, held := range c.held {
		shares = append(shares, fmt.Sprintf("%.0f%%", 100*float64(held)/float64(c.made)))
	}
	return strings.Join(shares, ", ")
}
