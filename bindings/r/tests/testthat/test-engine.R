test_that("a fit outlives its engine", {
  fit <- fit_cars()
  narrow <- confint(fit, level = 0.8)
  kill_engine()
  expect_equal(confint(fit, level = 0.8), narrow)
  expect_true(file.exists(msd_report(fit, tempfile())))
})

test_that("a fit outlives its session, and its model's file", {
  model <- tempfile(fileext = ".msd")
  file.copy(normal, model)
  fit <- msd_fit(model, precip)
  unlink(model)
  saveRDS(fit, file.path(tempdir(), "fit.rds"))
  run_r("library(msd)
    fit <- readRDS('fit.rds')
    plot(fit)
    saveRDS(list(predict(fit), simulate(fit, seed = 1), confint(fit, level = 0.9)), 'results.rds')")
  expected <- list(predict(fit), simulate(fit, seed = 1), confint(fit, level = 0.9))
  expect_equal(readRDS(file.path(tempdir(), "results.rds")), expected)
})

test_that("forked workers have engines of their own", {
  skip_on_os("windows")
  fit <- fit_cars()
  engine <- msd:::current_engine()$id
  samples <- split(iris$Sepal.Width, iris$Species)
  fits <- parallel::mclapply(samples, mc.cores = 2, function(x) {
    msd_report(fit, tempfile())
    gc()
    msd_fit(normal, x)
  })
  expect_near(sapply(fits, coef), sapply(samples, moments))
  expect_true(file.exists(msd_report(fits[[1]], tempfile())))
  expect_equal(msd:::current_engine()$id, engine)
})

test_that("the engine forgets a fit that R has collected, though a copy still works", {
  fit <- fit_cars()
  copy <- unserialize(serialize(fit, NULL))
  rm(fit)
  gc()
  expect_refusal(msd:::ask("report", handle = copy$cache$handle), "no handle")
  expect_true(file.exists(msd_report(copy, tempfile())))
})

test_that("a saved fit loads whole", {
  fit <- fit_cars()
  file <- msd_save(fit, tempfile())
  loaded <- msd_load(file)
  expect_identical(tidy(loaded), tidy(fit))
  expect_identical(vcov(loaded), vcov(fit))
  expect_equal(predict(loaded, cars), predict(fit))
  expect_refusal(confint(loaded, level = 0.8), "msd_load()")
  expect_equal(confint(msd_load(file, cars), level = 0.8), confint(fit, level = 0.8))
  expect_refusal(confint(msd_load(file, cars[-1, ]), level = 0.8), "not the data that was fitted")
})

test_that("a long call shows progress, and survives an interrupt or the engine's death", {
  skip_on_os("windows")
  before <- options(msd.progress = 0)
  on.exit(options(before))
  long_call <- function(on_progress) {
    withCallingHandlers(msd_study(normal, c(mu = 0, sigma = 1), 5000, "ksd", 1e5), message = function(m) {
      on_progress()
      invokeRestart("muffleMessage")
    })
  }
  process <- msd:::current_engine()$process
  interrupt <- function() tools::pskill(Sys.getpid(), tools::SIGINT)
  expect_s3_class(tryCatch(long_call(interrupt), interrupt = identity), "interrupt")
  expect_false(process$is_alive())
  expect_error(long_call(function() msd:::current_engine()$process$signal(tools::SIGKILL)), class = "msd_engine_died")
  expect_near(suppressMessages(coef(msd_fit(normal, precip))), moments(precip))
})

test_that("a search that fails is an error that holds what it reached", {
  unbounded <- "data x: real\nparam a: positive\nlogp = -a * x^2"
  failure <- expect_error(msd_fit(unbounded, rep(0, 20), method = "sm", no_checks = TRUE), class = "msd_no_estimate")
  expect_false(failure$result$converged)
})

test_that("the engine's warnings are R's", {
  expect_warning(msd_fit(c(readLines(normal), "report bad = log(-sigma)"), precip), "bad", class = "msd_warning")
})
