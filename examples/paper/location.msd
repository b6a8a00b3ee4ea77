# The location of a Student-t density whose scale is known.
const nu = 5
const sigma = 10
const bandwidth = 1
data x: real
param mu: real

let z = (x - mu) / sigma
logp = -(nu + 1) / 2 * log(1 + z^2 / nu)
diffusion = 1 + z^2
kernel(u, v) = imq(u, v, scale = bandwidth)
