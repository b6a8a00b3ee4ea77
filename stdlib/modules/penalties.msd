# Penalties that are free of units. The spread is that of each column, as from sd(x) or mad(x) in a const.

# The lasso for coefficients w that multiply the columns: the sum of |w[j]| spread[j].
fn lasso(w, spread) = sum(abs(w) * spread)

# The lasso for a matrix K that multiplies pairs of columns: the sum of |K[i, j]| spread[i] spread[j] off the diagonal.
fn graph_lasso(K, spread) = sum(abs(offdiag(K)) * outer(spread, spread))

# spread (x / spread)^power: a diffusion that weighs the columns alike in any units. Positive data takes a power of 1/2 or 1.
fn unit_free(x, spread, power = 0) = spread * (x / spread)^power
