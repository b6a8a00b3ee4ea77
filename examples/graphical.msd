# A Gaussian graphical model: K[i, j] = 0 where x[i] and x[j] are independent given the rest.
data x: real[d]
param K: symmetric[d]
param eta: real[d]

logp = dot(eta, x) - dot(x, K @ x) / 2
report mean = solve(K, eta)
