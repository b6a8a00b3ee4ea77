# The location of a generalised gamma density. The diffusion fades in the tails,
# which takes the influence from the outliers in gengamma.csv.
const beta = 2
const alpha = 2
data x: real
param mu: real

logp = -abs(x - mu)^beta
diffusion = 1 / (1 + abs(x)^alpha)
