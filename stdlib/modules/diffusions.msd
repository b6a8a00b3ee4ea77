# Diffusions. A centre and a scale should be in the data's units, as from median(x) and mad(x) in consts.

# 1 / (1 + |z|^alpha) with z = (x - centre) / scale: one weight for the whole row, which bounds the influence of outliers.
fn decaying(x, alpha = 2, centre = 0, scale = 1) = 1 / (1 + norm((x - centre) / scale)^alpha)

# As decaying, with a weight for each coordinate.
fn decaying_each(x, alpha = 2, centre = 0, scale = 1) = 1 / (1 + abs((x - centre) / scale)^alpha)

# min(x, cap)^power, for positive data: it vanishes at 0 and stops growing at the cap.
fn capped(x, cap = 1, power = 1) = min(x, cap)^power

# A smooth form of capped: (cap tanh(x / cap))^power.
fn soft_capped(x, cap = 1, power = 1) = (cap * tanh(x / cap))^power

# 1 + |z|² / nu with z = (x - centre) / scale, which offsets the vanishing score of heavy tails.
fn growing(x, nu = 1, centre = 0, scale = 1) = 1 + sum(((x - centre) / scale)^2) / nu
