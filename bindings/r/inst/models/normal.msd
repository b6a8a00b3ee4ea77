# A normal mean and standard deviation.
data x: real
param mu: real
param sigma: positive
logp = -(x - mu)^2 / (2 * sigma^2)
