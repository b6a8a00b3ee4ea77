# The scale of a Student-t density whose location is known.
const nu = 5
const mu = 25
const bandwidth = 1
data x: real
param sigma: positive

let z = (x - mu) / sigma
logp = -(nu + 1) / 2 * log(1 + z^2 / nu)
diffusion = z * (1 + z^2 / nu)
kernel(u, v) = imq(u, v, scale = bandwidth)
