#' Estimates and their uncertainty
#'
#' These have an entry for each number in the parameters, row by row. A mirrored pair in a symmetric matrix counts once.
#' `summary()` and `tidy()` add the model's reports and hypotheses.
#'
#' The intervals respect each parameter's type and allow for small samples, so they are not the estimate plus or minus
#' a multiple of its standard error. For a level other than the fit's own, the fit is repeated.
#'
#' @param object,x An `msd_fit`, or for `print()` its summary.
#' @param parm The names or places of the entries. A name may also be that of a whole parameter, or of a report.
#' @param level,conf.level The level of the intervals, from 0.5 to under 1. By default it is the fit's.
#' @param conf.int Whether to include the intervals.
#' @param digits The significant digits to print.
#' @param ... Ignored.
#' @return What the methods for `lm()` return. `tidy()` gives a data frame with the columns `term`, `estimate`,
#'   `std.error`, `statistic`, `p.value`, `conf.low` and `conf.high`. A number that would not be valid is `NA`.
#' @examples
#' regression <- system.file("models", "regression.msd", package = "msd")
#' fit <- msd_fit(regression, cars, bind = list(y = "dist", z = c("1", "speed")))
#' summary(fit)
#' coef(fit)
#' vcov(fit)
#' confint(fit, "b", level = 0.9)
#' tidy(fit)
#' @export
coef.msd_fit <- function(object, ...) {
  rows <- is_parameter(object, object$table$term)
  stats::setNames(object$table$estimate[rows], object$table$term[rows])
}

owner_of <- function(terms) sub("(?s)\\[.*", "", terms, perl = TRUE)

is_parameter <- function(fit, terms) owner_of(terms) %in% names(fit$estimate)

#' @rdname coef.msd_fit
#' @export
vcov.msd_fit <- function(object, ...) {
  check_errors(object)
  terms <- names(stats::coef(object))
  labels <- vapply(object$labels, named_label, "", object[["axes"]])
  covariance <- matrix(0, length(terms), length(terms), dimnames = list(terms, terms)) # A fixed entry has no label.
  covariance[labels, labels] <- object$covariance
  covariance
}

# Turns a label such as K[2, 1] into the term K[height, age].
named_label <- function(label, axes) {
  name <- owner_of(label)
  if (is.null(axes[[name]])) {
    return(label)
  }
  places <- as.integer(strsplit(substring(label, nchar(name) + 2, nchar(label) - 1), ", ", fixed = TRUE)[[1]])
  along <- mapply(function(names, place) as.character(names[[place]] %||% place), axes[[name]], places)
  sprintf("%s[%s]", name, paste(along, collapse = ", "))
}

check_errors <- function(fit) {
  if (is.null(fit$covariance)) {
    abort(paste(c("this fit has no standard errors", fit$warnings), collapse = "\n"))
  }
}

level_of <- function(fit) fit[["level"]] %||% 0.95

table_at <- function(fit, level) {
  if (is.null(level) || identical(level, level_of(fit))) {
    return(fit$table)
  }
  if (!is.numeric(level) || length(level) != 1 || !isTRUE(level > 0 && level < 1)) {
    abort("the level must be one number between 0 and 1, such as 0.9")
  }
  refit(fit, options = as_options(level = level))$table
}

percent_names <- function(level) {
  paste(format(50 * (1 + c(-level, level)), digits = 3, trim = TRUE, scientific = FALSE), "%")
}

#' @rdname coef.msd_fit
#' @export
confint.msd_fit <- function(object, parm, level = NULL, ...) {
  if (all(is.na(object$table$conf.low))) {
    check_errors(object)
  }
  terms <- object$table$term
  rows <- which(is_parameter(object, terms))
  if (!missing(parm)) {
    rows <- if (is.character(parm)) unlist(lapply(parm, rows_named, terms)) else rows[parm]
  }
  table <- table_at(object, level)[rows, ]
  limits <- cbind(table$conf.low, table$conf.high)
  dimnames(limits) <- list(table$term, percent_names(level %||% level_of(object)))
  limits
}

rows_named <- function(name, terms) {
  rows <- which(terms == name | owner_of(terms) == name)
  if (length(rows) == 0) {
    abort(sprintf("parm has \"%s\", but the fit has only %s", name, toString(unique(owner_of(terms)))))
  }
  rows
}

#' @rdname coef.msd_fit
#' @importFrom stats nobs
#' @export
nobs.msd_fit <- function(object, ...) object$n

#' @rdname coef.msd_fit
#' @export
tidy.msd_fit <- function(x, conf.int = TRUE, conf.level = NULL, ...) { # nolint: object_name_linter. They are broom's.
  if (conf.int) table_at(x, conf.level) else x$table[setdiff(names(x$table), c("conf.low", "conf.high"))]
}

#' @rdname coef.msd_fit
#' @export
summary.msd_fit <- function(object, ...) {
  table <- object$table
  tested <- table$term %in% vapply(object$hypotheses, `[[`, "", "name")
  part <- function(rows, headings) {
    headings <- headings[names(headings) %in% names(table)]
    numbers <- as.double(unlist(table[rows, names(headings)]))
    matrix(numbers, sum(rows), length(headings), dimnames = list(table$term[rows], unname(headings)))
  }
  structure(class = "summary.msd_fit", list(
    call = object$call, heading = sub("(?s)\n\n.*", "", object$text, perl = TRUE),
    coefficients = part(!tested, c(
      estimate = "Estimate", selected = "Selected", debiased = "Debiased", std.error = "Std. Error",
      statistic = "z value", p.value = "Pr(>|z|)"
    )),
    intervals = part(!tested, stats::setNames(percent_names(level_of(object)), c("conf.low", "conf.high"))),
    hypotheses = if (any(tested)) part(tested, c(statistic = "Wald", df = "Df", p.value = "Pr(>Wald)")),
    warnings = object$warnings, failure = object$failure
  ))
}

#' @rdname coef.msd_fit
#' @export
print.summary.msd_fit <- function(x, digits = max(3, getOption("digits") - 3), ...) {
  if (!is.null(x$call)) {
    writeLines(c("Call:", utils::head(deparse(x$call), 10), ""))
  }
  writeLines(c(x$heading, "", if (is.null(x$failure)) "Coefficients:" else paste("Not an estimate:", x$failure)))
  tests <- ncol(x$coefficients) - 1:0
  shown <- cbind(x$coefficients[, -tests, drop = FALSE], x$intervals, x$coefficients[, tests, drop = FALSE])
  stats::printCoefmat(shown, digits, cs.ind = seq_len(ncol(shown) - 2), tst.ind = ncol(shown) - 1, na.print = "")
  if (!is.null(x$hypotheses)) {
    writeLines(c("", "Hypotheses:"))
    stats::printCoefmat(x$hypotheses, digits, signif.stars = FALSE, cs.ind = NULL, tst.ind = 1, zap.ind = 2)
  }
  writeLines(sprintf("Warning: %s", x$warnings))
  invisible(x)
}
