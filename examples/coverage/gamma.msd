# A boundary: the shape and rate of a gamma density.
data x: positive
param shape: positive
param rate: positive

logp = (shape - 1) * log(x) - rate * x
