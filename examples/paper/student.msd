# Both parameters of a Student-t density, from a poor start.
const nu = 5
data x: real
param mu: real = 10
param sigma: positive = 20

let z = (x - mu) / sigma
logp = -(nu + 1) / 2 * log(1 + z^2 / nu)
