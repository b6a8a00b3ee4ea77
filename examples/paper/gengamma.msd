# The location of a generalised gamma density, with a diffusion that fades away from 0.
const beta = 2
const alpha = 2
data x: real
param theta: real

logp = -abs(x - theta)^beta
diffusion = 1 / (1 + abs(x)^alpha)
kernel(u, v) = gaussian(u, v, scale = 1)
