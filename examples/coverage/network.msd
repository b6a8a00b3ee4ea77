import "penalties"
const lambda = 0.2
const spread = sd(x)
data x: real[d]
param b: symmetric[d]
param eta: real[d]
logp = dot(eta, x) - dot(x, b @ x) / 2
penalty = lambda * graph_lasso(b, spread)
diffusion = unit_free(x, spread)
