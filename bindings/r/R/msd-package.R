#' Fit models without their normalising constant
#'
#' You write a log-density, up to a constant. msd differentiates it, checks that the estimator is valid for it,
#' compiles it, and returns estimates with standard errors. Start at [msd_fit()].
#'
#' @section Models:
#' A model has one statement on each line. `docs/language.md` in msd's source has the whole language.
#' ```
#' const nu = 5               # fixed, unless `set` replaces it
#' data y: real               # or positive, interval(a, b), angle, count, binary, real[d], sphere[d], ...
#' given z: real[k]           # covariates; k comes from the data
#' param b: real[k]
#' param sigma: positive      # or interval(a, b), real[r, c], symmetric[d], spd[d], simplex[d], ...
#' let r = (y - dot(b, z)) / sigma
#' logp = -(nu + 1) / 2 * log(1 + r^2 / nu)
#' report variance = sigma^2 * nu / (nu - 2)
#' hypothesis flat = b[2]
#' ```
#'
#' @section Conditions:
#' Errors have the class `msd_error`, and one of these:
#' * `msd_refused`: a fault in the model, the data or an argument. One in the model has a `line` and a `column`.
#' * `msd_no_estimate`, `msd_poor_mixing`: the result is not to be trusted. What was reached is the element `result`.
#' * `msd_engine_died`: the engine was killed. The next call starts another.
#'
#' Warnings have the class `msd_warning`. A long call sends a message of its progress every
#' `getOption("msd.progress", 2)` seconds, and can be interrupted.
#'
#' @examples
#' msd_fit(system.file("models", "normal.msd", package = "msd"), precip)
#' @importFrom stats coef confint predict vcov
"_PACKAGE"
