# Returns the fields of a reply's JSON, with its arrays in place of their text, and its table and printed form.
new_result <- function(reply, class) {
  result <- jsonlite::parse_json(reply$json)
  result$warnings <- as.character(reply$warnings)
  result[names(reply$values)] <- lapply(reply$values, with_axes, result[["axes"]])
  result$table <- reply$table
  result$text <- reply$text
  structure(result, class = c(class, "msd_result"))
}

# Names the entries of each array. An interval has one more axis than its parameter, which gets no names.
with_axes <- function(arrays, axes) {
  for (name in intersect(names(arrays), names(axes))) {
    labels <- lapply(axes[[name]], unlist)
    if (is.array(arrays[[name]])) {
      dimnames(arrays[[name]]) <- labels[seq_along(dim(arrays[[name]]))]
    } else {
      names(arrays[[name]]) <- labels[[1]]
    }
  }
  arrays
}

#' Print a result, or turn it into a data frame
#'
#' @param x A fit, a test, a comparison, a posterior or a study.
#' @param ... Ignored.
#' @return `print()` returns `x` invisibly. `tidy()` and `as.data.frame()` return a data frame.
#' @examples
#' model <- system.file("models", "normal.msd", package = "msd")
#' tidy(msd_test(model, sleep$extra, at = list(mu = 0, sigma = 2)))
#' @name msd_result
#' @export
print.msd_result <- function(x, ...) {
  writeLines(trimws(x$text, "right"))
  invisible(x)
}

#' @rdname msd_result
#' @export
tidy.msd_result <- function(x, ...) x$table

#' @rdname msd_result
#' @export
as.data.frame.msd_result <- function(x, ...) x$table

#' @importFrom generics tidy
#' @export
generics::tidy
