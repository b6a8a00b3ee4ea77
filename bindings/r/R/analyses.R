#' Test a model's fit
#'
#' Asks whether the data could have come from the model. A small p-value is evidence against it.
#'
#' @inheritParams msd_fit
#' @param model A model's text or path, or an `msd_fit`. A fit alone is tested on its own data, allowing for the
#'   fitting. With `data`, it is tested at its estimate on those rows, which must be new.
#' @param at The values of the parameters, as a named list. They must not have been fitted to the same data.
#'   Without them, a model's parameters are estimated.
#' @param ... Settings of [msd_fit()], among them `seed`.
#' @return An `msd_test`, with the elements `statistic` and `p_value`, and [methods][msd_result] to print and tidy it.
#' @examples
#' model <- system.file("models", "normal.msd", package = "msd")
#' msd_test(model, faithful$waiting, at = list(mu = 70, sigma = 14))
#' @export
msd_test <- function(model, data = NULL, at = NULL, ...) {
  subject <- if (inherits(model, "msd_fit") && is.null(data)) list(handle = fit_handle(model)) else as_subject(model)
  ask(
    "test",
    handle = subject$handle, model = subject$model, fit = subject$fit, data = as_data(data), at = as_values(at, "at"),
    options = as_options(...), result = function(reply) new_result(reply, "msd_test")
  )
}

#' Compare models
#'
#' Fits each model, and ranks them by one score that allows for their parameters. Lower is better.
#'
#' @inheritParams msd_fit
#' @param models A list or a vector of the texts or paths of two or more models. Its names, if any, label them.
#' @param ... Settings of [msd_fit()]. Each part of `bind`, `set` and `start` goes to the models that have its name.
#' @return An `msd_comparison`, with the name of the `best` model and its `p_value` against the next, and
#'   [methods][msd_result] to print and tidy it.
#' @examples
#' normal <- system.file("models", "normal.msd", package = "msd")
#' heavy <- "
#'   data x: real
#'   param mu: real
#'   param sigma: positive
#'   logp = -2 * log(1 + ((x - mu) / sigma)^2 / 3)"
#' msd_compare(list(normal = normal, heavy = heavy), diff(log(EuStockMarkets[, "DAX"])))
#' @export
msd_compare <- function(models, data, ...) {
  if (length(models) < 2 || !all(vapply(models, is.character, NA))) {
    abort("models must be a list of two or more, each the text of a model or its path")
  }
  sources <- lapply(unname(models), as_model, name = NULL)
  for (k in which(nzchar(names(models)))) {
    sources[[k]]$name <- names(models)[k]
  }
  ask(
    "compare",
    models = sources, data = as_data(data), options = as_options(...),
    result = function(reply) new_result(reply, "msd_comparison")
  )
}

#' A generalised Bayesian posterior
#'
#' Combines the model's `prior`, which is flat if it has none, with the objective of a fit in place of the likelihood.
#'
#' @inheritParams msd_fit
#' @param beta The weight of the objective. By default it is calibrated, so that the intervals cover.
#' @param draws The least number of draws, 4,000 by default.
#' @param x An `msd_posterior`.
#' @param ... Settings of [msd_fit()], among them `seed`.
#' @return An `msd_posterior`, with [methods][msd_result] to print and tidy it. Its elements `mean`, `sd` and `interval`
#'   are lists of arrays by parameter. `draws` is an array of iterations by chains by variables. The package
#'   posterior reads either that or the whole result.
#' @examples
#' result <- msd_posterior("
#'   data x: real
#'   param mu: real
#'   param sigma: positive
#'   logp = -(x - mu)^2 / (2 * sigma^2)
#'   prior = -(mu - 70)^2 / 800 - sigma / 20
#' ", faithful$waiting, method = "sm")
#' result
#' if (requireNamespace("posterior", quietly = TRUE)) posterior::summarise_draws(result)
#' @export
msd_posterior <- function(model, data, beta = NULL, draws = NULL, ...) {
  options <- as_options(beta = beta, draws = draws, ...)
  ask("posterior", model = as_model(model), data = as_data(data), options = options, result = new_posterior)
}

new_posterior <- function(reply) {
  result <- new_result(reply, "msd_posterior")
  result$draws <- array(
    unlist(reply$draws, use.names = FALSE), c(nrow(reply$draws) / result$chains, result$chains, ncol(reply$draws)),
    list(iteration = NULL, chain = NULL, variable = names(reply$draws))
  )
  result
}

#' @rdname msd_posterior
#' @exportS3Method posterior::as_draws
as_draws.msd_posterior <- function(x, ...) posterior::as_draws_array(x$draws) # nolint: object_name_linter. A method.

#' A simulation study
#'
#' Generates data at known values and fits it, many times over, to measure the bias, error and coverage of methods.
#'
#' @param model A model's text or path, or an `msd_fit`.
#' @param at The true values of the parameters, as a named list. By default they are a fit's estimate.
#' @param n The rows in each sample, or several sizes to try.
#' @param methods The names of the methods. By default it is the one that a fit would use.
#' @param replicates The number of samples.
#' @param ... Settings of [msd_fit()], among them `seed`, and these:
#'   * `generate`: formulas for a row, as in `list(z = "normal()", y = "b * z + t(3)")`. Every covariate needs one.
#'     Without one, the observation is drawn from the model.
#'   * `contaminate`, `fraction`: a formula for what a share of the rows become, and that share.
#'   * `sweep`: values to try, as in `list(fraction = c(0, 0.1))`, of a const, a true parameter or a setting.
#' @return An `msd_study`, with methods to [print, tidy][msd_result] and [plot][plot.msd_fit] it.
#' @examples
#' model <- system.file("models", "normal.msd", package = "msd")
#' msd_study(model, list(mu = 0, sigma = 1), n = 100, methods = c("sm", "ksd"), replicates = 20, generate = "normal()")
#' @export
msd_study <- function(model, at = NULL, n = NULL, methods = NULL, replicates = 200, ...) {
  options <- as_options(n = if (!is.null(n)) toString(n), methods = unname(methods), replicates = replicates, ...)
  subject <- as_subject(model)
  ask(
    "study",
    model = subject$model, fit = subject$fit, at = as_values(at, "at"), format = "png",
    options = options,
    result = function(reply) utils::modifyList(new_result(reply, "msd_study"), list(figures = reply$figures))
  )
}
