# Angles: the direction and concentration of a von Mises density.
data x: angle
param mu: angle
param kappa: positive

logp = kappa * cos(x - mu)
