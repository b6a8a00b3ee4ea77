# The ratio of a circle's circumference to its diameter.
const pi = 3.141592653589793

# Another name for pi.
const π = pi

# Infinity, for an end of an interval.
const inf = 1 / 0

# The Gaussian kernel exp(-|u - v|² / (2 scale²)).
fn gaussian(u, v, scale = median_distance(u)) = exp(-sum(((u - v) / scale)^2) / 2)

# The inverse multiquadric kernel (1 + |u - v|² / scale²)^(-beta).
fn imq(u, v, scale = median_distance(u), beta = 0.5) = (1 + sum(((u - v) / scale)^2))^(-beta)

# The logarithm to base 2.
fn log2(x) = log(x) / log(2)

# The logarithm to base 10.
fn log10(x) = log(x) / log(10)

# log(p / (1 - p)), the inverse of sigmoid.
fn logit(p) = log(p) - log1p(-p)

# The inverse hyperbolic tangent.
fn atanh(x) = (log1p(x) - log1p(-x)) / 2

# The angle, from -pi to pi, of the point (x, y).
fn atan2(y, x) = where(abs(y) > abs(x),
    sign(y) * pi / 2 - atan(x / y),
    atan(y / x) + where(x > 0, 0, where(y < 0, -pi, pi)))

# exp(x) / sum(exp(x)), without overflow.
fn softmax(x) = exp(x - logsumexp(x))

# The log of the beta function.
fn lbeta(a, b) = lgamma(a) + lgamma(b) - lgamma(a + b)

# The standard normal distribution function. Its log is accurate far into the tail.
fn normal_cdf(x) = erfc(-x / sqrt(2)) / 2
