test_that("every form of one column gives its moments", {
  x <- unname(precip)
  path <- tempfile(fileext = ".csv")
  write.csv(data.frame(x), path)
  untidy <- data.frame(day = as.Date("2020-01-01") + seq_along(x), x, city = names(precip), notes = I(as.list(x)))
  for (data in list(x, precip, ts(x), matrix(x), cbind(x), array(x), list(x = x), untidy, path)) {
    expect_near(coef(msd_fit(normal, data, method = "sm")), moments(x))
  }
})

test_that("numbers reach the engine with every bit", {
  x <- 1 + c(0, 2, 4, 10) * .Machine$double.eps
  offset <- msd_fit(normal, data.frame(y = x), method = "sm", bind = list(x = "(y - 1) * 2^52"))
  expect_near(coef(offset), moments(c(0, 2, 4, 10)), 1e-6)
})

test_that("factors, text, truth values and integers are coded as lm codes them", {
  data <- transform(
    mtcars,
    cyl = factor(cyl, c(8, 4, 6, 12)), gear = c("three", "four", "five")[gear - 2], am = am == 1, hp = as.integer(hp)
  )
  fit <- msd_fit(regression, data, bind = list(y = "mpg", z = c("1", "factor(cyl)", "factor(gear)", "am", "hp")))
  reference <- lm(mpg ~ cyl + gear + am + hp, data)
  expect_near(fit$estimate$b, coef(reference), 1e-4)
  expect_equal(names(fit$estimate$b)[2:3], c("cyl=4", "cyl=6"))
  expect_near(predict(fit, droplevels(data[3, ]))$mean, predict(reference, data[3, ]), 1e-4)
})

test_that("long columns of text reach the engine if they are used", {
  set.seed(1)
  data <- data.frame(y = rnorm(12000), g = c("a", "b"), time = .POSIXct(1:12000), day = .Date(1:3))
  fit <- msd_fit(regression, data, bind = list(z = c("1", "factor(g)")), where = "day > '1970-01-02'")
  expect_near(fit$estimate$b, coef(lm(y ~ g, data, subset = day > "1970-01-02")), 1e-4)
})

test_that("a model may be one line, and a const may be truth values", {
  model <- "const w=1;data x:real[3];param m:real;logp=-sum(w*(x-m)^2)-sum(x^2)"
  fit <- msd_fit(model, trees, method = "sm", set = list(w = c(TRUE, FALSE, FALSE)))
  expect_near(coef(fit), 2 * mean(trees$Girth))
})

test_that("NA is refused by its place, or dropped on request", {
  bind <- list(y = "Ozone", z = c("1", "Temp"))
  expect_refusal(msd_fit(regression, airquality, bind = bind), "row 5, column Ozone")
  expect_refusal(msd_fit(regression, airquality, bind = bind), "drop_missing = TRUE")
  fit <- msd_fit(regression, airquality, bind = bind, drop_missing = TRUE, where = "Month > 5")
  reference <- lm(Ozone ~ Temp, airquality, subset = Month > 5)
  expect_near(fit$estimate$b, coef(reference), 1e-4)
  expect_equal(nobs(fit), nobs(reference))
  expect_equal(nrow(simulate(fit)), nobs(reference))
})

test_that("matrices keep their rows and their names", {
  x <- as.matrix(trees)
  fit <- msd_fit(gaussian, x, method = "sm")
  expect_equal(fit$estimate$K, solve(cov.wt(x, method = "ML")$cov), tolerance = 1e-5)
  expect_equal(fit$estimate$mu, colMeans(x), tolerance = 1e-5)
  expect_near(coef(msd_fit(gaussian, unname(x), method = "sm")), coef(fit))
  design <- model.matrix(~speed, cars)
  expect_near(msd_fit(regression, list(y = cars$dist, z = design))$estimate$b, coef(lm(dist ~ speed, cars)), 1e-4)
})

test_that("arrays, consts and starts are in R's order", {
  model <- "
    const shift = [[0, 0, 0], [0, 0, 0]]
    data x: real[2, 3]
    param M: real[2, 3]
    logp = -sum((x - shift - M)^2) / 2"
  set.seed(1)
  x <- array(rnorm(240), c(40, 2, 3))
  shift <- matrix(1:6, 2)
  fit <- msd_fit(model, x, method = "sm", set = list(shift = shift), start = list(M = shift))
  expect_near(fit$estimate$M, apply(x, 2:3, mean) - shift)
  objective <- msd_objective(model, x, method = "sm", start = list(M = shift))
  expect_near(objective$values(objective$par)$M, shift)
})

test_that("bad arguments are refused in R's words", {
  expect_refusal(msd_fit(1, precip), "model must be")
  expect_refusal(msd_fit("absent.msd", precip), "absent.msd")
  expect_refusal(msd_fit(normal, list(1:3)), "a name for each")
  expect_refusal(msd_fit(normal, mean), "data must be")
  expect_refusal(msd_fit(normal, precip, metod = "sm"), "method")
  expect_refusal(msd_fit(normal, precip, start = list(mu = NA)), "start")
  expect_refusal(msd_fit(normal, precip, weights = precip), "names of columns")
  expect_refusal(msd_sample(normal, c(0, 1), 10), "at needs a name")
  expect_refusal(msd_sample(normal, c(mu = 0, sigma = 1), 2.5), "whole number")
})

test_that("a fault in a model keeps its caret and its place", {
  fault <- expect_refusal(msd_fit("data x: real\nparam mu: real\nlogp = -(x - nu)^2", precip), "^")
  expect_equal(c(fault$line, fault$column), c(3, 14))
})
