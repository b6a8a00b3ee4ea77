package optimizers

import "math"

// adam divides a running mean of the gradients by the root of one of their squares (Kingma and Ba, 2015).
// It adds no constant to the root, since that would have the objective's units.
func adam(dim int) func(gradient []float64) {
	const meanDecay, squareDecay = 0.7, 0.99 // Both memories are shorter than theirs, to suit a few hundred steps and not millions.
	means, squares := make([]float64, dim), make([]float64, dim)
	meanWeight, squareWeight := 0.0, 0.0 // what the running means would be of gradients that are all 1
	return func(gradient []float64) {
		meanWeight += (1 - meanDecay) * (1 - meanWeight)
		squareWeight += (1 - squareDecay) * (1 - squareWeight)
		correction := math.Sqrt(squareWeight) / meanWeight
		for k, g := range gradient {
			means[k] += (1 - meanDecay) * (g - means[k])
			squares[k] += (1 - squareDecay) * (g*g - squares[k])
			gradient[k] = 0
			if squares[k] > 0 {
				gradient[k] = correction * means[k] / math.Sqrt(squares[k])
			}
		}
	}
}
