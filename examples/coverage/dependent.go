package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"

	"msd"
)

const level = 0.05

// A tally counts how often each of some events happens.
type tally struct {
	counts []int
	trials int
}

func (t *tally) add(events ...bool) {
	if t.counts == nil {
		t.counts = make([]int, len(events))
	}
	t.trials++
	for k, happened := range events {
		if happened {
			t.counts[k]++
		}
	}
}

func (t *tally) String() (cells string) {
	for _, count := range t.counts {
		cells += fmt.Sprintf(" %.1f%% |", 100*float64(count)/float64(t.trials))
	}
	return cells
}

// intervals prints how often those of a regression cover under each design, and how often its true hypothesis is rejected.
func intervals(w io.Writer, replicates int, method string) error {
	model, err := compile("linear")
	if err != nil {
		return err
	}
	fmt.Fprintln(w, "| rows | intercept | slope on a | slope on c | scale | `hypothesis` rejects |\n|---|--:|--:|--:|--:|--:|")
	for k, d := range designs {
		var t tally
		random := rand.New(rand.NewPCG(1, uint64(k)))
		for range replicates {
			data := d.data(random)
			data.Bind = map[string]string{"z": "[1, a, c]"}
			fit, err := model.Fit(context.Background(), data, msd.Options{Method: method, Lags: d.lags})
			if err != nil {
				return err
			}
			covers := func(name string, entry int, truth float64) bool {
				limits := fit.Interval[name].Data[2*entry:]
				return limits[0] <= truth && truth <= limits[1]
			}
			t.add(covers("b", 0, 0), covers("b", 1, 0), covers("b", 2, 0), covers("sigma", 0, 1), fit.Hypotheses[0].PValue <= level)
		}
		fmt.Fprintf(w, "| %s |%v\n", d.name, &t)
	}
	return nil
}

// tests prints how often the test of fit rejects a right model under each design of dependent or weighted rows.
func tests(w io.Writer, replicates int) error {
	model, err := compile("normal")
	if err != nil {
		return err
	}
	truth := msd.Values{"mu": msd.Number(0), "sigma": msd.Number(1)}
	fmt.Fprintln(w, "| rows | at the true values | at the estimate |\n|---|--:|--:|")
	for k, d := range designs[1:] {
		var t tally
		random := rand.New(rand.NewPCG(2, uint64(k)))
		for replicate := range replicates {
			data, options := d.data(random), msd.Options{Lags: d.lags, Seed: uint64(replicate)}
			var rejected []bool
			for _, at := range []msd.Values{truth, nil} {
				test, err := model.Test(context.Background(), data, at, options)
				if err != nil {
					return err
				}
				rejected = append(rejected, test.PValue <= level)
			}
			t.add(rejected...)
		}
		fmt.Fprintf(w, "| %s |%v\n", d.name, &t)
	}
	return nil
}
