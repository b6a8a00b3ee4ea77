# Student-t location and scale, with 5 degrees of freedom.
const nu = 5
data x: real
param mu: real
param sigma: positive

let z = (x - mu) / sigma
logp = -(nu + 1) / 2 * log(1 + z^2 / nu)
