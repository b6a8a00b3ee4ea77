// Command coverage measures how often the 95% intervals of DSM and DKSD hold the truth, on five models.
// Its other tables are for rows that are dependent or weighted, and for penalised fits.
//
//	go run ./examples/coverage
//	go run ./examples/coverage -table intervals
//	go run ./examples/coverage -table tests -replicates 200
//	go run ./examples/coverage -table lasso -replicates 200
package main

import (
	"context"
	"embed"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"msd"
	"msd/runtime/study"
)

//go:embed *.msd
var models embed.FS

// A trial is a model with its true values. Without a generator the data is drawn from the model.
type trial struct {
	name            string
	truth, generate []string
}

var trials = []trial{
	{"student", []string{"mu=25", "sigma=10"}, []string{"mu + sigma * t(nu)"}},
	{"gamma", []string{"shape=3", "rate=2"}, []string{"gamma(shape, rate)"}},
	{"vonmises", []string{"mu=1", "kappa=2"}, nil},
	{"regression", []string{"a=1", "b=2", "sigma=0.5"}, []string{"z=uniform(-1, 1)", "y=normal(a + b * z, sigma)"}},
	{"misspecified", []string{"mu=0"}, []string{"laplace(0, 2)"}},
}

func main() {
	replicates := flag.Int("replicates", 1000, "samples for each model")
	rows := flag.String("n", "500, 2000", "the sizes of the samples")
	table := flag.String("table", "models", "models, intervals, tests or lasso")
	method := flag.String("method", "", "the estimator, for the table of intervals")
	criterion := flag.String("select", "", "how a path chooses, for the table lasso")
	flag.Parse()
	var err error
	switch *table {
	case "models":
		err = run(os.Stdout, *replicates, *rows)
	case "intervals":
		err = intervals(os.Stdout, *replicates, *method)
	case "tests":
		err = tests(os.Stdout, *replicates)
	case "lasso":
		err = debiased(os.Stdout, *replicates, msd.Criterion(*criterion))
	default:
		err = fmt.Errorf("there is no table %q: use models, intervals, tests or lasso", *table)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func compile(name string) (*msd.Model, error) {
	source, err := models.ReadFile(name + ".msd")
	if err != nil {
		return nil, err
	}
	return msd.Compile(name+".msd", string(source))
}

// run prints a Markdown table.
func run(w io.Writer, replicates int, rows string) error {
	for k, t := range trials {
		model, err := compile(t.name)
		if err != nil {
			return err
		}
		design := study.Design{Replicates: replicates, Sweep: []string{"n=" + rows}, Methods: []string{"dsm", "dksd"}, Truth: t.truth, Generate: t.generate}
		result, err := model.Study(context.Background(), nil, design, msd.Options{Seed: 1})
		if err != nil {
			return err
		}
		if k == 0 {
			printHeader(w, result.Cells)
		}
		printRows(w, t.name, result.Cells)
	}
	return nil
}

func printHeader(w io.Writer, cells []study.Cell) {
	fmt.Fprint(w, "| model | parameter | truth |")
	for _, c := range cells {
		fmt.Fprintf(w, " %s, n = %d |", c.Method, c.N)
	}
	fmt.Fprintf(w, " failed |\n|---|---|%s\n", strings.Repeat("--:|", len(cells)+2))
}

func printRows(w io.Writer, model string, cells []study.Cell) {
	for k, s := range cells[0].Summary {
		fmt.Fprintf(w, "| %s | %s | %g |", model, s.Name, s.Truth)
		failed := 0
		for _, c := range cells {
			fmt.Fprintf(w, " %.1f%% |", 100*c.Summary[k].Coverage)
			failed += c.Failed
		}
		fmt.Fprintf(w, " %d |\n", failed)
	}
}
