package main

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// writeGallery writes the data of docs/gallery.md, which states the truth behind each file.
func writeGallery() {
	r := rand.New(rand.NewPCG(3, 4))

	// A tree, in which each gene is 0.6 times its parent, plus noise: K is -0.6 on its seven edges.
	parents := []int{0, 0, 0, 1, 1, 2, 5} // of the second gene onwards
	write("genes", "abl,bax,cdk,dll,egf,fos,gli,hes", 300, func(int) []float64 {
		x := []float64{r.NormFloat64()}
		for _, parent := range parents {
			x = append(x, 0.6*x[parent]+r.NormFloat64())
		}
		return x
	})
	// Conway and Maxwell's counts: p(y) ∝ exp(y (3 + rain / 2 + habitat's effect)) / y!², with the effects 0, 0.6 and -0.8.
	effects := []float64{0, 0.6, -0.8}
	write("eggs", "habitat,rain,y", 300, func(row int) []float64 {
		const most = 40 // A larger count has no chance to speak of.
		habitat, rain := row%3, math.Round(10*r.NormFloat64())/10
		weights := []float64{1}
		for y := 1.0; y <= most; y++ {
			weights = append(weights, weights[len(weights)-1]*math.Exp(3+rain/2+effects[habitat])/(y*y))
		}
		return []float64{float64(habitat + 1), rain, distuv.NewCategorical(weights, r).Rand()}
	})
	// Dirichlet shares, written to three decimals, so that the small ones are often 0.
	write("soil", "peat,clay,silt,sand", 400, func(int) (x []float64) {
		for _, alpha := range []float64{0.3, 0.6, 2, 4} {
			x = append(x, distuv.Gamma{Alpha: alpha, Beta: 1, Src: r}.Rand())
		}
		floats.Scale(1/floats.Sum(x), x)
		for k := range x {
			x[k] = math.Round(1000*x[k]) / 1000
		}
		return x
	})
	// A chain of phases: each is von Mises about the last, with concentration 1. The third lags the second by a quarter turn.
	write("phases", "front,middle,back,side", 400, func(int) []float64 {
		front := vonMises(r, 0, 0)
		middle := vonMises(r, front, 1)
		return []float64{front, middle, vonMises(r, middle-math.Pi/2, 1), vonMises(r, 0, 0)}
	})
	// A normal about (0.8, 0.5) with sigma = 1.2, seen only in an L: the square from 0 to 4, less the part beyond (2, 2).
	corners := [][]float64{{0, 0}, {4, 0}, {4, 2}, {2, 2}, {2, 4}, {0, 4}}
	write("park", "east,north", len(corners), func(row int) []float64 { return corners[row] })
	write("nests", "east,north", 400, func(int) []float64 {
		for {
			x := []float64{0.8 + 1.2*r.NormFloat64(), 0.5 + 1.2*r.NormFloat64()}
			if 0 < floats.Min(x) && floats.Min(x) < 2 && floats.Max(x) < 4 {
				return x
			}
		}
	})
	// y = 2 + dose / 2 + noise of 0.4, with the decimal point of every 25th y slipped.
	write("assay", "dose,y", 150, func(row int) []float64 {
		dose := float64(row % 6)
		y := 2 + dose/2 + 0.4*r.NormFloat64()
		if row%25 == 24 {
			y *= 10
		}
		return []float64{dose, y}
	})
}

// vonMises draws an angle from -π to π, by rejection.
func vonMises(r *rand.Rand, mu, kappa float64) float64 {
	for {
		x := math.Pi * (2*r.Float64() - 1)
		if r.Float64() < math.Exp(kappa*(math.Cos(x-mu)-1)) {
			return x
		}
	}
}
