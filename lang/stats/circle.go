package stats

import "math"

// CircularMean returns the direction of the mean of some angles' unit vectors, and its length.
func CircularMean(angles []float64, period float64) (mean, length float64) {
	var sines, cosines float64
	for _, angle := range angles {
		sin, cos := math.Sincos(2 * math.Pi * angle / period)
		sines += sin
		cosines += cos
	}
	return math.Atan2(sines, cosines) * period / (2 * math.Pi), math.Hypot(sines, cosines) / float64(len(angles))
}

// Unwrap moves angles to within half a period of a centre, so that ordinary summaries of them make sense.
func Unwrap(angles []float64, centre, period float64) {
	for k, angle := range angles {
		angles[k] = centre + math.Remainder(angle-centre, period)
	}
}
