// Command paper runs the three experiments of Barp, Briol, Duncan, Girolami and Mackey, "Minimum
// Stein Discrepancy Estimators" (2019). Each prints its tables and saves its figures.
//
//	go run ./examples/paper rough
//	go run ./examples/paper tails
//	go run ./examples/paper robust
package main

import (
	"context"
	"embed"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"msd"
	"msd/internal/atomicfile"
	"msd/internal/chart"
	"msd/runtime/study"
)

const seed = 1

//go:embed *.msd
var models embed.FS

// A lab is where experiments run.
type lab struct {
	ctx        context.Context
	out        io.Writer
	folder     string // for figures
	replicates int
}

var experiments = map[string]func(lab) error{"rough": lab.rough, "tails": lab.tails, "robust": lab.robust}

func main() {
	l := lab{ctx: context.Background(), out: os.Stdout}
	flag.StringVar(&l.folder, "o", ".", "the folder for figures")
	flag.IntVar(&l.replicates, "replicates", 100, "samples at each setting")
	flag.Parse()
	experiment, ok := experiments[flag.Arg(0)]
	if !ok || flag.NArg() != 1 {
		log.Fatal("usage: paper [-o FOLDER] [-replicates R] rough|tails|robust")
	}
	if err := experiment(l); err != nil {
		log.Fatal(err)
	}
}

// rough is experiment 1. Score matching is invalid at s ≤ 1, and is run unchecked to show how it fails.
func (l lab) rough() error {
	return l.study("bessel", msd.Options{NoChecks: true}, study.Design{
		Rows: "500", Methods: []string{"sm", "ksd"}, Truth: []string{"sigma=1"},
		Sweep:    []string{"s=[0.6, 1, 2]", "bandwidth=[0.5, 1, 5]"},
		Generate: []string{"sigma * sqrt(2 * gamma(s)) * normal()"},
	})
}

// robust is experiment 3. If G ~ Gamma(1/β), then ±G^(1/β) has a density ∝ exp(-|x|^β).
func (l lab) robust() error {
	return l.study("gengamma", msd.Options{}, study.Design{
		Rows: "300", Methods: []string{"sm", "dsm", "dksd"}, Truth: []string{"theta=0"},
		Sweep:       []string{"beta=[2, 5]", "alpha=[1, 2, 3, 4, 5, 6, 8]"},
		Generate:    []string{"theta + choice([-1, 1]) * gamma(1 / beta)^(1 / beta)"},
		Contaminate: []string{"8"}, Fraction: "80 / 300",
	})
}

func open(name string) (*msd.Model, error) {
	source, err := models.ReadFile(name + ".msd")
	if err != nil {
		return nil, err
	}
	return msd.Compile(name+".msd", string(source))
}

// study does what "msdc study NAME.msd --plot NAME.svg" does.
func (l lab) study(name string, options msd.Options, design study.Design) error {
	model, err := open(name)
	if err != nil {
		return err
	}
	design.Replicates, options.Seed = l.replicates, seed
	result, err := model.Study(l.ctx, nil, design, options)
	if err != nil {
		return err
	}
	fmt.Fprintf(l.out, "%s.msd, %s\n", name, result)
	for _, note := range result.Notes() {
		fmt.Fprintf(l.out, "note: %s\n\n", note)
	}
	figure, _ := result.Figure()
	return l.save(name, figure)
}

func (l lab) save(name string, figure chart.Figure) error {
	return atomicfile.Write(filepath.Join(l.folder, name+".svg"), nil, func(w io.Writer) error { return figure.Write(w, chart.SVG) })
}
