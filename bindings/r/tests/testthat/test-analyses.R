test_that("a test rejects a wrong model alone", {
  x <- qnorm(ppoints(60))
  expect_gt(msd_test(normal, x, at = c(mu = 0, sigma = 1))$p_value, 0.2)
  expect_lt(msd_test(normal, x, at = c(mu = 1, sigma = 1))$p_value, 0.01)
  expect_equal(msd_test(msd_fit(normal, x, method = "sm"))$method, "sm")
})

test_that("a comparison prefers the true model, by its name", {
  heavy <- "data x: real\nparam s: positive\nlogp = -2 * log(1 + (x / s)^2 / 3)"
  comparison <- msd_compare(list(light = normal, heavy = heavy), qt(ppoints(500), 3))
  expect_equal(comparison$best, "heavy")
  expect_equal(tidy(comparison)$model, c("heavy", "light"))
})

test_that("the package posterior reads the draws", {
  skip_if_not_installed("posterior")
  x <- qnorm(ppoints(50), 3)
  # The objective is (x - mu)^2 - 2, so with this weight the posterior is Bayes's own.
  result <- msd_posterior("data x: real\nparam mu: real\nlogp = -(x - mu)^2 / 2", x, beta = 0.5, method = "sm")
  draws <- posterior::as_draws_df(result)
  expect_near(c(mean(draws$mu), sd(draws$mu)), c(3, 1 / sqrt(50)), 0.01)
  expect_equal(posterior::nchains(draws), result$chains)
})

test_that("a study measures the error of a mean", {
  study <- msd_study(normal, list(mu = 0, sigma = 2), c(25, 100), "sm", 100, generate = "normal(mu, sigma)")
  table <- tidy(study)
  expect_near(table$rmse[table$parameter == "mu"], 2 / sqrt(c(25, 100)), 0.2)
})

test_that("optim finds the estimate", {
  x <- scale(trees[1:2])
  objective <- msd_objective(gaussian, x, method = "sm")
  best <- optim(objective$par, objective$fn, objective$gr, method = "BFGS", control = list(reltol = 1e-14))
  expect_near(objective$values(best$par)$K, solve(cov.wt(x, method = "ML")$cov), 1e-4)

  point <- seq_along(objective$par) / 10
  slope <- function(step) (objective$fn(point + step) - objective$fn(point - step)) / 2e-6
  expect_near(objective$gr(point), apply(diag(1e-6, length(point)), 1, slope))
  kill_engine()
  expect_near(objective$at(list(mu = c(0, 0), K = diag(2)))$objective, mean(rowSums(x^2)) - 4)
  expect_equal(objective$fn(1e6 * point), Inf)
  expect_refusal(objective$fn(1), "5")
})
