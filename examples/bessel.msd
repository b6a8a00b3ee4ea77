# The scale of a symmetric Bessel density. At smoothness 1 or less its score
# jumps or blows up at 0, so score matching is invalid and a kernel method is needed.
const s = 0.6
data x: real
param sigma: positive

let r = abs(x) / sigma
logp = log(r^(s - 0.5) * besselk(s - 0.5, r))
kernel(u, v) = gaussian(u, v, scale = 1)
