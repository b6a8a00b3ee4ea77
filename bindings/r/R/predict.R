#' Predict from a fit
#'
#' @param object An `msd_fit`.
#' @param newdata Data in any form that [msd_fit()] takes, and by default that which was fitted. It is read with the
#'   fit's formulas and levels of factors. It may hold only the covariates.
#' @param level The probability that the interval holds a new observation.
#' @param ... Settings of [msd_fit()], such as `bind`, `where` or `seed`.
#' @return A data frame with a row for each of the data's, which is `NA` for one that is missing or left out.
#'   With covariates, `mean`, `lower` and `upper` describe the observation given them. With observations, `logp` is the
#'   model's, `score` its derivative, and `log_density` is `logp` normalised, if an observation is one number.
#' @examples
#' regression <- system.file("models", "regression.msd", package = "msd")
#' fit <- msd_fit(regression, cars, bind = list(y = "dist", z = c("1", "speed")))
#' predict(fit, data.frame(speed = c(10, 20)))
#' @export
predict.msd_fit <- function(object, newdata = NULL, level = 0.95, ...) {
  defaults <- list(drop_missing = TRUE, where = if (is.null(newdata)) object$reading$where)
  data <- newdata %||% data_of(object)
  options <- do.call(as_options, utils::modifyList(defaults, list(level = level, ...)))
  ask("predict", fit = list(json = object$json), data = as_data(data), options = options, result = function(reply) {
    with_row_names(reply$table, data)
  })
}

with_row_names <- function(table, data) {
  named <- if (is.data.frame(data)) .row_names_info(data) > 0 else is.matrix(data) && !anyDuplicated(rownames(data))
  if (named && nrow(data) == nrow(table)) {
    row.names(table) <- rownames(data)
  }
  table
}

#' Draw from a model
#'
#' `simulate()` draws new samples like the one that was fitted. `msd_sample()` draws any number of rows, from a fit or
#' from a model at given values. The draws are nearly independent, and follow [set.seed()].
#'
#' @param object An `msd_fit`.
#' @param nsim The number of samples.
#' @param seed `NULL`, or a seed for this call alone, as in [stats::simulate()].
#' @param newdata,data The covariates, whose rows the draws take in turn. By default they are those that were fitted.
#' @param model A model's text or path, or an `msd_fit`.
#' @param at The values of the parameters, as a named list. By default they are a fit's estimate.
#' @param n The number of draws. By default there is one for each row of the data.
#' @param ... Settings of [msd_fit()], such as `set` or `bind`.
#' @return A data frame. That of `simulate()` has the columns `sim_1`, `sim_2` and so on, each a matrix if an
#'   observation has several numbers, and the attribute `seed`. That of `msd_sample()` has the observation and the
#'   covariates, under the names by which [msd_fit()] finds them.
#' @examples
#' model <- system.file("models", "normal.msd", package = "msd")
#' draws <- msd_sample(model, at = list(mu = 1, sigma = 2), n = 500)
#' fit <- msd_fit(model, draws)
#' head(simulate(fit, nsim = 3, seed = 1))
#' @importFrom stats simulate
#' @export
simulate.msd_fit <- function(object, nsim = 1, seed = NULL, newdata = NULL, ...) {
  check_count(nsim, "nsim")
  with_seed(seed, function(state) {
    rows <- if (is.null(newdata)) object$n else nrow(msd_sample(object, data = newdata, ...))
    draws <- msd_sample(object, n = rows * nsim, data = newdata, ...)
    observed <- as.matrix(draws[seq_along(object$data$variables[[1]]$columns)])
    colnames(observed) <- unlist(object$data$variables[[1]]$columns)
    samples <- lapply(seq_len(nsim), function(k) observed[(k - 1) * rows + seq_len(rows), , drop = ncol(observed) == 1])
    names(samples) <- paste0("sim_", seq_len(nsim))
    samples <- structure(samples, class = "data.frame", row.names = .set_row_names(rows), seed = state)
    with_row_names(samples, newdata %||% object$input)
  })
}

# Calls f with what stats::simulate records of the random state. A seed is set for that call alone.
with_seed <- function(seed, f) {
  if (!exists(".Random.seed", globalenv(), inherits = FALSE)) {
    stats::runif(1)
  }
  before <- get(".Random.seed", globalenv())
  if (is.null(seed)) {
    return(f(before))
  }
  on.exit(assign(".Random.seed", before, globalenv())) # nolint: object_name_linter. It is R's.
  set.seed(seed)
  f(structure(seed, kind = as.list(RNGkind())))
}

#' @rdname simulate.msd_fit
#' @export
msd_sample <- function(model, at = NULL, n = NULL, data = NULL, seed = NULL, ...) {
  if (!is.null(n)) {
    check_count(n, "n")
  }
  options <- list(n = n, seed = with_seed(seed, function(state) sample.int(.Machine$integer.max, 1)), ...)
  if (is.null(data) && inherits(model, "msd_fit")) {
    data <- if (length(model$data$variables) > 1) data_of(model) else model$input
    options <- utils::modifyList(fitted_rows(model), options)
  }
  subject <- as_subject(model)
  ask(
    "sample",
    model = subject$model, fit = subject$fit, at = as_values(at, "at"), data = as_data(data),
    options = do.call(as_options, options), result = function(reply) reply$table
  )
}

# Returns the settings that choose just the rows that were fitted.
fitted_rows <- function(fit) {
  options <- fit$reading
  observed <- fit$data$variables[[1]]
  if (isTRUE(options$drop_missing) && is.null(options$bind[[observed$name]])) {
    # Sampling reads the observation only if it is bound, and would otherwise keep the rows that lack it.
    options$bind[[observed$name]] <- sprintf("`%s`", unlist(observed$columns))
  }
  options
}
