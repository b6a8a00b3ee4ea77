# A linear regression with normal errors.
data y: real
given z: real[k]
param b: real[k]
param sigma: positive
logp = -(y - dot(b, z))^2 / (2 * sigma^2)
