# A Gaussian u whose tails are stretched: x = mu + sigma * u * exp(delta * u^2 / 2).
const delta = 0.2
data x: real
param mu: real
param sigma: positive

let w = lambertw(delta * ((x - mu) / sigma)^2)
logp = -w / (2 * delta) - w / 2 - log1p(w)
kernel(u, v) = inverse_log(u, v)
