package main

import "math"

// lambertw takes Newton steps on w + log w = log x, from a start that is within 40% of the root.
func lambertw(x float64) float64 {
	if x < 0 {
		return math.NaN()
	}
	w := math.Log1p(x)
	for step := 0; step < 5 && 0 < w && w < math.Inf(1); step++ {
		w *= (1 + math.Log(x/w)) / (1 + w)
	}
	return w
}
