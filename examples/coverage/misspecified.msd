# A normal model with a weight that fades, to be fitted to Laplace data of another spread. The data,
# the diffusion and the kernel are symmetric about 0, so the best mu is 0 under both methods.
data x: real
param mu: real

logp = -(x - mu)^2 / 2
diffusion = 1 / (1 + (x / 4)^2)
