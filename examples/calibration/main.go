// Command calibration measures how often a comparison finds a difference that is not there, and how often a posterior's intervals cover.
//
//	go run ./examples/calibration compare
//	go run ./examples/calibration posterior
package main

import (
	"flag"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"strings"

	"gonum.org/v1/gonum/mat"

	"msd"
)

func main() {
	replicates := flag.Int("replicates", 1000, "samples for each line")
	flag.Parse()
	run, ok := map[string]func(io.Writer, int) error{"compare": levels, "posterior": coverages}[flag.Arg(0)]
	if !ok {
		log.Fatal("name a table: compare or posterior")
	}
	if err := run(os.Stdout, *replicates); err != nil {
		log.Fatal(err)
	}
}

// A source makes samples.
type source struct {
	columns string // their names
	rows    int
	// row draws one. Shared holds standard normals that are the same throughout a cluster.
	row       func(r *rand.Rand, shared []float64) []float64
	clustered bool
}

const clusters = 20

func (s source) sample(replicate int) msd.Data {
	names, random := append(strings.Fields(s.columns), "group"), rand.New(rand.NewPCG(1, uint64(replicate)))
	rows, size := mat.NewDense(s.rows, len(names), nil), s.rows/clusters
	var shared []float64
	for k := range s.rows {
		if k%size == 0 {
			shared = normals(random, 3)
		}
		rows.SetRow(k, append(s.row(random, shared), float64(k/size)))
	}
	data := msd.FromMatrix(rows, names...)
	if s.clustered {
		data.Cluster = "group"
	}
	return data
}

func normals(r *rand.Rand, n int) []float64 {
	xs := make([]float64, n)
	for k := range xs {
		xs[k] = r.NormFloat64()
	}
	return xs
}

// compile reads statements that are separated by semicolons.
func compile(name, statements string) (*msd.Model, error) {
	return msd.Compile(name, strings.ReplaceAll(statements, "; ", "\n"))
}
