options(msd.progress = Inf)

normal <- system.file("models", "normal.msd", package = "msd")
regression <- system.file("models", "regression.msd", package = "msd")

gaussian <- "
  data x: real[d]
  param mu: real[d]
  param K: spd[d]
  logp = -dot(x - mu, K @ (x - mu)) / 2"

fit_cars <- function(data = cars, ...) msd_fit(regression, data, bind = list(y = "dist", z = c("1", "speed")), ...)

# Maximum likelihood and score matching both give the normal these.
moments <- function(x) c(mu = mean(x), sigma = sqrt(mean((x - mean(x))^2)))

expect_near <- function(actual, expected, tolerance = 1e-5) {
  testthat::expect_equal(actual, expected, tolerance = tolerance, ignore_attr = TRUE)
}

expect_refusal <- function(code, pattern) testthat::expect_error(code, pattern, class = "msd_refused", fixed = TRUE)

kill_engine <- function() msd:::current_engine()$process$kill()

# Runs code in a new R, and returns what it prints.
run_r <- function(code) {
  script <- tempfile(fileext = ".R")
  writeLines(code, script)
  environment <- c("current", R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = "")
  processx::run(file.path(R.home("bin"), "Rscript"), script, env = environment, wd = tempdir())$stdout
}
