#' The objective and its gradient, for your own optimiser
#'
#' Reads the data and compiles the objective once. `fn` and `gr` take unconstrained coordinates, in which every point
#' respects the parameters' types and 0 is the start, so an optimiser needs no bounds.
#'
#' @inheritParams msd_fit
#' @param ... Settings of [msd_fit()], such as `method`, `bind` and `start`.
#' @return A list of these:
#'   * `par`: the coordinates of the start.
#'   * `fn(par)`, `gr(par)`: the objective, with any penalty, and its gradient. Where there is none, `fn` is `Inf`.
#'   * `values(par)`: the parameters at those coordinates, as a named list.
#'   * `at(values)`: the `objective` at a named list of parameters, with its `gradient` by them. A mirrored pair in a
#'     symmetric matrix counts as one.
#' @examples
#' model <- system.file("models", "normal.msd", package = "msd")
#' objective <- msd_objective(model, sleep$extra, method = "sm")
#' best <- optim(objective$par, objective$fn, objective$gr, method = "L-BFGS-B")
#' objective$values(best$par)
#' objective$at(list(mu = 1, sigma = 2))
#' @export
msd_objective <- function(model, data, ...) {
  new_objective(list(model = as_model(model), data = as_data(anchor(data)), options = as_options(...)))
}

new_objective <- function(request) {
  prepare <- function() {
    ask("prepare", model = request$model, data = request$data, options = request$options, keep = TRUE)
  }
  prepared <- prepare()
  cache <- new_cache(prepared$handle)
  evaluate <- function(...) {
    handle <- handle_of(cache, again = suppressWarnings(prepare(), classes = "msd_warning"))
    ask("eval", handle = handle, ...)
  }
  # An optimiser asks for the gradient where it has just asked for the value.
  evaluate_free <- function(par) {
    if (!is.numeric(par)) {
      abort("par must be a vector of numbers: for a list of parameters, use at()")
    }
    if (!identical(par, cache$par)) {
      cache$reply <- evaluate(coordinates = engine_array(as.double(par)))
      cache$par <- par
    }
    cache$reply
  }
  list(
    par = prepared$coordinates,
    fn = function(par) evaluate_free(par)$objective,
    gr = function(par) evaluate_free(par)$gradient,
    values = function(par) evaluate_free(par)$values$at,
    at = function(values) {
      reply <- evaluate(at = as_values(values, "values"))
      list(objective = reply$objective, gradient = reply$values$gradient)
    }
  )
}
