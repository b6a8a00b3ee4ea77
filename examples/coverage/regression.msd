# A covariate: a straight line with normal noise.
data y: real
given z: real
param a: real
param b: real
param sigma: positive

logp = -((y - a - b * z) / sigma)^2 / 2
