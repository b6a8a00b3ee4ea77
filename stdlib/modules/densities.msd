# Log-densities. Those of one variable work entry by entry: sum() them for
# independent coordinates, or give vectors of parameters to make a mixture.
# Only if a density is normalised is its weight in a mixture a probability.

# Normal, with mean mu and standard deviation sigma. Normalised.
fn normal(x, mu = 0, sigma = 1) = -((x - mu) / sigma)^2 / 2 - log(sigma) - log(2 * pi) / 2

# Student-t, with nu degrees of freedom, location mu and scale sigma. Normalised.
fn student_t(x, nu, mu = 0, sigma = 1) =
    -(nu + 1) / 2 * log1p(((x - mu) / sigma)^2 / nu) - log(sigma) - log(nu) / 2 - lbeta(nu / 2, 0.5)

# Cauchy, with location mu and scale sigma. Normalised.
fn cauchy(x, mu = 0, sigma = 1) = student_t(x, 1, mu, sigma)

# Logistic, with location mu and scale sigma. Normalised.
fn logistic(x, mu = 0, sigma = 1) = -2 * log(cosh((x - mu) / (2 * sigma))) - log(4 * sigma)

# Laplace, with location mu and scale b. Its score jumps, so it needs ksd or dksd. Normalised.
fn laplace(x, mu = 0, b = 1) = -abs(x - mu) / b - log(2 * b)

# Symmetric Bessel (variance-gamma), with constant smoothness s > 1/2; s = 1 is Laplace. For s ≤ 1 it needs ksd or dksd. Normalised.
fn symmetric_bessel(x, s, mu = 0, sigma = 1) =
    log((abs(x - mu) / sigma)^(s - 0.5) * besselk(s - 0.5, abs(x - mu) / sigma)) -
    log(sigma) - lgamma(s) - (s - 0.5) * log(2) - log(pi) / 2

# Symmetric generalised gamma (exponential power): p ∝ exp(-|(x - mu) / sigma|^beta). Normalised.
fn generalised_gamma(x, beta, mu = 0, sigma = 1) = -(abs(x - mu) / sigma)^beta - log(2 * sigma) - lgamma(1 + 1 / beta)

# Another spelling of generalised_gamma.
fn generalized_gamma(x, beta, mu = 0, sigma = 1) = generalised_gamma(x, beta, mu, sigma)

# Exponential, for positive data. Normalised.
fn exponential(x, rate = 1) = log(rate) - rate * x

# Gamma, for positive data. Normalised.
fn gamma(x, shape, rate = 1) = (shape - 1) * log(x) - rate * x + shape * log(rate) - lgamma(shape)

# Weibull, for positive data. Normalised.
fn weibull(x, shape, scale = 1) = (shape - 1) * log(x) - (x / scale)^shape + log(shape) - shape * log(scale)

# Log-normal, for positive data: log(x) has mean mu and standard deviation sigma. Normalised.
fn lognormal(x, mu = 0, sigma = 1) = normal(log(x), mu, sigma) - log(x)

# Beta, for data in interval(0, 1). Normalised.
fn beta(x, a, b) = (a - 1) * log(x) + (b - 1) * log1p(-x) - lbeta(a, b)

# Von Mises, for an angle, with direction mu and concentration kappa. Normalised over one turn.
fn von_mises(x, mu, kappa) = kappa * cos(x - mu) - log(besseli(0, kappa)) - log(2 * pi)

# Multivariate normal, with mean mu and covariance Sigma. Normalised.
fn multi_normal(x, mu, Sigma) = -(dot(x - mu, solve(Sigma, x - mu)) + logdet(Sigma) + size(x) * log(2 * pi)) / 2

# Multivariate normal, with mean mu and precision K. Normalised.
fn multi_normal_precision(x, mu, K) = -(dot(x - mu, K @ (x - mu)) - logdet(K) + size(x) * log(2 * pi)) / 2

# Multivariate Student-t, with nu degrees of freedom, location mu and scale matrix Sigma. Normalised.
fn multi_student_t(x, nu, mu, Sigma) =
    -(nu + size(x)) / 2 * log1p(dot(x - mu, solve(Sigma, x - mu)) / nu) -
    (logdet(Sigma) + size(x) * log(nu * pi)) / 2 + lgamma((nu + size(x)) / 2) - lgamma(nu / 2)

# Von Mises-Fisher, on a sphere, with direction mu and concentration kappa; without kappa, mu is any vector. Normalised over the surface.
fn von_mises_fisher(x, mu, kappa = 1) = kappa * dot(mu, x) - size(x) / 2 * log(2 * pi) +
    (size(x) / 2 - 1) * log(abs(kappa) * norm(mu)) - log(besseli(size(x) / 2 - 1, abs(kappa) * norm(mu)))

# Bingham, on a sphere: p ∝ exp(xᵀAx). Adding a multiple of I to A changes nothing, so fix one diagonal entry. Not normalised.
fn bingham(x, A) = dot(x, A @ x)

# Dirichlet, on a simplex. Normalised.
fn dirichlet(x, alpha) = sum((alpha - 1) * log(x) - lgamma(alpha * x^0)) + lgamma(sum(alpha * x^0))

# Gaussian graphical model, with precision K and linear term eta; on positive data, its truncation. Not normalised.
fn gaussian_graphical(x, K, eta = 0) = -dot(x, K @ x) / 2 + sum(eta * x)

# Graphical model for positive data, with interactions in x^a and a linear term in (x^b - 1) / b, or log(x) for b = 0. Not normalised.
fn power_graphical(x, K, eta, a, b) = -dot(x^a, K @ x^a) / (2 * a) + sum(eta * where(b == 0, log(x), (x^b - 1) / b))

# Ising model, for binary data, with couplings off the diagonal of the symmetric J and field h. Not normalised.
fn ising(x, J, h = 0) = dot(x, offdiag(J) @ x) / 2 + sum(h * x)
