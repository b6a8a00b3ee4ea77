# Measures what the package adds to the engine's own work. Run it with Rscript, once the package is installed.
library(msd)

measure <- function(what, times, f) {
  f()
  ms <- 1000 * system.time(for (k in seq_len(times)) f()) / times
  cat(sprintf("%-30s %7.1f ms in R %7.1f ms in all\n", what, ms[["user.self"]] + ms[["sys.self"]], ms[["elapsed"]]))
}

model <- system.file("models", "normal.msd", package = "msd")
set.seed(1)
small <- data.frame(x = rnorm(300))
large <- data.frame(x = rnorm(1.25e6), time = .POSIXct(1:1.25e6), replicate(8, rnorm(1.25e6)))
objective <- msd_objective(model, small, method = "sm")

measure("a small fit", 200, function() msd_fit(model, small, method = "sm"))
measure("an objective and its gradient", 500, function() objective$gr(runif(2)))
measure("a frame of 100 MB", 5, function() msd_objective(model, large, method = "sm"))
