# The scale of a symmetric Bessel density with smoothness s. At s = 1 it is Laplace's.
const s = 1
const bandwidth = 1
data x: real
param sigma: positive = sd(x)

let r = abs(x) / sigma
logp = log(r^(s - 0.5) * besselk(s - 0.5, r))
kernel(u, v) = gaussian(u, v, scale = bandwidth)
