#' Fit a model
#'
#' Estimates the parameters of a model whose normalising constant need not be known.
#'
#' @param model The text of a model, or the path of a `.msd` file. See [msd-package] for the language.
#' @param data A data frame, a matrix or a vector with a row for each observation; an n by r by c array of matrices;
#'   a named list of vectors, matrices and arrays; or the paths of CSV, Parquet, `.npy` or `.xlsx` files.
#' @param method `"auto"`, `"sm"`, `"dsm"`, `"ksd"`, `"dksd"`, `"dfd"` and so on. By default the model decides.
#' @param bind Formulas, in quotes, for the model's variables, as in
#'   `list(y = "log(mpg)", z = c("1", "wt", "factor(cyl)"))`. By default a variable takes the column of its name, or
#'   the columns `z1`, `z2` and so on; failing those, the observation takes all the numeric columns that are left.
#' @param set,start Named lists that replace the model's consts and starting values, by numbers, vectors, matrices or
#'   formulas in quotes.
#' @param ... Any of these:
#'   * `where`: a test for the rows to keep, as in `"year > 2010"`.
#'   * `drop_missing = TRUE`: leave out rows with an `NA` in a column that is used. They are refused otherwise.
#'   * `weights`, `sampling_weights`, `cluster`: the name of a column of counts, of survey weights or of groups.
#'   * `lags`: how far apart two rows of a series may depend on each other, or `"auto"`.
#'   * `robust = TRUE`: discount outliers.
#'   * `level`: that of the intervals, 0.95 by default. `stderr = FALSE` leaves them out.
#'   * `path`, `select`: a const of the penalty to be chosen, and by which of `"ebic"`, `"bic"` and `"cv"`.
#'   * `stability = TRUE`, `debias = TRUE`: add how often a lasso selects each entry, and values without its bias.
#'     They are the elements and columns `selected` and `debiased`. Errors and intervals are then the debiased ones'.
#'   * `time_limit`: the seconds after which to stop at the best point so far.
#'   * `statistic`, `optimizer`, `batch`, `step`, `seed`, `stream`, `no_checks`: see msd's manual.
#' @return An `msd_fit`, with [methods][coef.msd_fit] like those of `lm()`. Its elements `estimate`, `stderr` and
#'   `interval` are lists of arrays by parameter, and `reports` has the same three for the model's reports. Others are
#'   `method`, `n`, `objective`, `converged` and `warnings`. It holds its data, so `saveRDS()` keeps all of it.
#' @inheritSection msd-package Conditions
#' @seealso [predict.msd_fit()], [simulate.msd_fit()], [plot.msd_fit()], [msd_test()], [msd_save()]
#' @examples
#' fit <- msd_fit("
#'   data x: positive
#'   param shape: positive
#'   param rate: positive
#'   logp = (shape - 1) * log(x) - rate * x
#'   report average = shape / rate
#' ", rivers)
#' fit
#'
#' regression <- system.file("models", "regression.msd", package = "msd")
#' msd_fit(regression, mtcars, bind = list(y = "mpg", z = c("1", "wt", "factor(cyl)")))
#' @export
msd_fit <- function(model, data, method = NULL, bind = NULL, set = NULL, start = NULL, ...) {
  call <- match.call()
  options <- as_options(method = method, bind = bind, set = set, start = start, ...)
  ask(
    "fit",
    model = as_model(model), data = as_data(data), options = options, keep = TRUE,
    result = function(reply) new_fit(reply, data, call)
  )
}

new_fit <- function(reply, data, call = NULL) {
  fit <- new_result(reply, "msd_fit")
  fit$reports <- lapply(reply$reports, with_axes, fit[["axes"]])
  fit$covariance <- reply$covariance
  fit$json <- reply$json
  fit$input <- anchor(data)
  fit$call <- call
  fit$cache <- new_cache(reply$handle)
  fit
}

check_fit <- function(fit) {
  if (!inherits(fit, "msd_fit")) {
    abort("fit must be a result of msd_fit() or msd_load()")
  }
}

data_of <- function(fit) {
  fit$input %||% abort("this needs the data that was fitted, which a saved fit lacks: give it to msd_load()")
}

# Fits the same data again. The engine checks that the estimate is the same.
refit <- function(fit, ...) {
  repeated <- function() ask("refit", fit = list(json = fit$json), data = as_data(data_of(fit)), ...)
  suppressWarnings(repeated(), classes = "msd_warning") # The first fit gave them.
}

fit_handle <- function(fit) handle_of(fit$cache, again = refit(fit, keep = TRUE))

#' Save and load a fit as JSON
#'
#' The file is that of `msdc fit --json`. The command line and the Python package read it too, and so will every later
#' release. It holds the model, but not the data.
#'
#' @param fit An `msd_fit`.
#' @param file A path.
#' @param data The data that was fitted. `plot()`, `msd_test()` and intervals at another level need it.
#' @return `msd_save()` returns `file` invisibly, and `msd_load()` an `msd_fit`.
#' @examples
#' fit <- msd_fit(system.file("models", "normal.msd", package = "msd"), precip)
#' file <- tempfile(fileext = ".json")
#' msd_save(fit, file)
#' coef(msd_load(file))
#' @export
msd_save <- function(fit, file) {
  check_fit(fit)
  covariance <- if (!is.null(fit$covariance)) engine_array(fit$covariance)
  ask("save", fit = list(json = fit$json, covariance = covariance), path = as_path(file))
  invisible(file)
}

#' @rdname msd_save
#' @export
msd_load <- function(file, data = NULL) {
  ask("load", fit = list(path = as_path(file)), result = function(reply) new_fit(reply, data))
}

as_path <- function(file) if (is_string(file) && nzchar(file)) path.expand(file) else abort("file must be one path")
