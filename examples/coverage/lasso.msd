import "penalties"
const lambda = 0.2
const spread = sd(z)
data y: real
given z: real[d]
param a: real
param b: real[d]
logp = -(y - a - dot(b, z))^2 / 2
penalty = lambda * lasso(b, spread)
