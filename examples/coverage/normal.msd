data y: real
param mu: real
param sigma: positive
logp = -(y - mu)^2 / (2 * sigma^2)
