// Generate writes the examples' data, from exact draws and a fixed seed:
//
//	go run ./examples/generate examples
package main

import (
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"gonum.org/v1/gonum/stat/distuv"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate FOLDER")
	}
	r := rand.New(rand.NewPCG(1, 2))

	// mu = 25, sigma = 10, nu = 5.
	write("student", "x", 300, func(int) []float64 {
		return []float64{distuv.StudentsT{Mu: 25, Sigma: 10, Nu: 5, Src: r}.Rand()}
	})
	// sigma = 1, s = 0.6: √(2G)·Z with G ~ Gamma(s, 1).
	write("bessel", "x", 500, func(int) []float64 {
		return []float64{math.Sqrt(2*distuv.Gamma{Alpha: 0.6, Beta: 1, Src: r}.Rand()) * r.NormFloat64()}
	})
	// mu = 0, beta = 2, with every tenth row replaced by 8.
	write("gengamma", "x", 300, func(row int) []float64 {
		if row%10 == 9 {
			return []float64{8}
		}
		return []float64{r.NormFloat64() / math.Sqrt2}
	})
	// A chain, x[k] = x[k-1] / 2 + noise: K has -0.5 beside its diagonal (1.25, 1.25, 1.25, 1) and 0 beyond.
	write("graphical", "x1,x2,x3,x4", 1000, func(int) []float64 {
		x := []float64{r.NormFloat64()}
		for k := range 3 {
			x = append(x, x[k]/2+r.NormFloat64())
		}
		return x
	})
	// 21 sites, each with a dose and an effect of its own: y = 10 + week / 2 + dose + effect + noise.
	const weeks = 8
	effect := 0.0
	write("sites", "site,dose,week,y", 21*weeks, func(row int) []float64 {
		site, week := row/weeks, float64(row%weeks)
		if week == 0 {
			effect = r.NormFloat64()
		}
		dose := float64(site % 3)
		return []float64{float64(site + 1), dose, week, 10 + week/2 + dose + effect + r.NormFloat64()}
	})
	writeGallery()
}

func write(name, header string, rows int, draw func(row int) []float64) {
	lines := []string{header}
	for row := range rows {
		var cells []string
		for _, x := range draw(row) {
			cells = append(cells, fmt.Sprintf("%.6g", x))
		}
		lines = append(lines, strings.Join(cells, ","))
	}
	if err := os.WriteFile(filepath.Join(os.Args[1], name+".csv"), []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
		log.Fatal(err)
	}
}
