test_that("the covariance of a regression is White's", {
  fit <- fit_cars()
  reference <- lm(dist ~ speed, cars)
  design <- model.matrix(reference)
  bread <- solve(crossprod(design))
  expect_near(vcov(fit)[1:2, 1:2], bread %*% crossprod(design * resid(reference)) %*% bread, 1e-3)
  expect_equal(rownames(vcov(fit)), names(coef(fit)))
  expect_near(summary(fit)$coefficients[, "Std. Error"], sqrt(diag(vcov(fit))))
  expect_output(print(fit), "b[speed]", fixed = TRUE)
  expect_output(print(summary(fit)), "Std. Error", fixed = TRUE)
})

test_that("vcov lines up with coef for symmetric matrices and fixed entries", {
  hollow <- "
    data x: real[d]
    param A: symmetric[d]
    logp = -dot(x, x) / 2 - dot(x, offdiag(A) @ x) / 2"
  set.seed(1)
  x <- matrix(rnorm(600), 200, dimnames = list(NULL, c("a", "b, c", "d[1]")))
  for (model in c(gaussian, hollow)) {
    fit <- msd_fit(model, x, method = "sm")
    errors <- tidy(fit)$std.error
    expect_near(sqrt(diag(vcov(fit))), ifelse(is.na(errors), 0, errors))
  }
})

test_that("confint gives the intervals of a fit at that level", {
  fit <- fit_cars()
  narrow <- fit_cars(level = 0.8)
  expect_equal(confint(fit, level = 0.8), confint(narrow))
  expect_near(confint(narrow, "sigma"), narrow$interval$sigma)
  expect_equal(dimnames(confint(fit, 2)), list("b[speed]", c("2.5 %", "97.5 %")))
  expect_equal(tidy(fit, conf.level = 0.8), tidy(narrow))
  expect_refusal(confint(fit, "slope"), "b, sigma")
  expect_refusal(confint(fit_cars(stderr = FALSE)), "no standard errors")
})

test_that("reports and hypotheses are in the tables but are not coefficients", {
  fit <- msd_fit(c(readLines(normal), "report variance = sigma^2", "hypothesis wet = mu - 30"), precip)
  expect_named(coef(fit), c("mu", "sigma"))
  expect_equal(generics::tidy(fit)$term, c("mu", "sigma", "variance", "wet"))
  expect_near(fit$reports$estimate$variance, moments(precip)[[2]]^2)
  wald <- (mean(precip) - 30)^2 / (moments(precip)[[2]]^2 / length(precip))
  expect_near(summary(fit)$hypotheses[, "Wald"], wald, 1e-3)
  expect_output(print(summary(fit)), "Hypotheses")
})

test_that("predictions line up with the rows", {
  fit <- fit_cars()
  reference <- lm(dist ~ speed, cars)
  new <- data.frame(speed = c(10, NA, 20), row.names = c("slow", "unknown", "fast"))
  predicted <- predict(fit, new, level = 0.9)
  expect_near(predicted$upper, qnorm(0.95, predict(reference, new), coef(fit)[["sigma"]]), 1e-4)
  expect_equal(rownames(predicted), rownames(new))
  expect_near(sum(predict(fit)$log_density), logLik(reference))
})

test_that("simulate follows the model and R's conventions", {
  fit <- fit_cars()
  set.seed(1)
  before <- .Random.seed
  samples <- simulate(fit, 40, seed = 7)
  expect_identical(.Random.seed, before)
  expect_identical(simulate(fit, 40, seed = 7), samples)
  expect_equal(dim(samples), c(50, 40))
  expect_near(attr(samples, "seed"), 7)
  residuals <- (as.matrix(samples) - fitted(lm(dist ~ speed, cars))) / coef(fit)[["sigma"]]
  expect_gt(ks.test(residuals, "pnorm")$p.value, 0.001)

  first <- simulate(fit)
  expect_identical(attr(first, "seed"), before)
  expect_false(identical(simulate(fit)$sim_1, first$sim_1))
  expect_equal(dim(simulate(fit, 3, newdata = data.frame(speed = 1:2))), c(2, 3))
  expect_equal(dim(simulate(msd_fit(gaussian, trees, method = "sm"), 2)$sim_2), dim(trees))
})

test_that("figures are drawn on the device", {
  fit <- fit_cars()
  file <- tempfile()
  pdf(file)
  figures <- plot(fit, c("loss", "influence"))
  expect_refusal(plot(fit, "absent"), "influence")
  dev.off()
  expect_length(grepRaw("/Subtype /Image", readBin(file, "raw", file.size(file)), all = TRUE), 2)
  expect_match(figures[["loss"]], "<svg")
  expect_match(readLines(msd_report(fit, file)), "b[speed]", fixed = TRUE, all = FALSE)
})

test_that("a lasso's summary shows what its errors belong to", {
  lasso <- c(readLines(regression)[-(5:6)], "logp = -(y - dot(b, z))^2 / 2", "penalty = 0.5 * sum(abs(b))")
  set.seed(1)
  z <- matrix(rnorm(600), 200)
  y <- z[, 1] + rnorm(200)
  fit <- msd_fit(lasso, list(y = y, z = z), method = "sm", stability = TRUE, debias = TRUE)
  expect_near(summary(fit)$coefficients[, "Debiased"], coef(lm(y ~ z - 1)), 0.05)
  expect_equal(fit$selected$b[[1]], 1)
  expect_equal(dim(confint(fit, level = 0.9)), c(3, 2))
  expect_output(print(summary(fit)), "Selected")
})
