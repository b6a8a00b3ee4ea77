import "penalties"
const lambda = 0.2
const spread = sd(z)
data y: binary
given z: real[d]
param a: real
param b: real[d]
logp = y * (a + dot(b, z))
penalty = lambda * lasso(b, spread)
