# Heavy tails: a Student-t location and scale.
const nu = 5
data x: real
param mu: real
param sigma: positive

logp = -(nu + 1) / 2 * log(1 + ((x - mu) / sigma)^2 / nu)
