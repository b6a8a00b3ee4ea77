#' Plot a fit or a study
#'
#' Draws the engine's figures on the current device, a page for each. `msd_report()` writes them all to one HTML page,
#' with the estimates and the model.
#'
#' @param x An `msd_fit` or an `msd_study`.
#' @param which The names or places of the figures. Every fit may have `"density"`, `"loss"`, `"influence"` and
#'   `"path"`, and some also `"network"`, `"matrix"` and `"penalty"`. The default is the first that it has.
#' @param fit An `msd_fit`.
#' @param file The path of the page.
#' @param ... Ignored.
#' @return `plot()` returns the SVG text of all the figures, by name, and `msd_report()` returns `file`, invisibly.
#' @examples
#' fit <- msd_fit(system.file("models", "normal.msd", package = "msd"), precip)
#' plot(fit)
#' plot(fit, "influence")
#' msd_report(fit, tempfile(fileext = ".html"))
#' @export
plot.msd_fit <- function(x, which = 1, ...) {
  draw_figures(ask("figures", handle = fit_handle(x), format = "png")$figures, which)
}

#' @rdname plot.msd_fit
#' @export
plot.msd_study <- function(x, ...) draw_figures(x$figures, 1)

draw_figures <- function(figures, which) {
  names(figures) <- vapply(figures, `[[`, "", "name")
  chosen <- figures[which]
  if (length(figures) == 0) {
    abort("there is no figure to draw")
  }
  if (anyNA(names(chosen))) {
    abort(sprintf("which must be among the figures %s", toString(dQuote(names(figures), FALSE))))
  }
  before <- graphics::par(mar = c(0, 0, 2, 0))
  on.exit(graphics::par(before))
  for (figure in chosen) {
    image <- png::readPNG(jsonlite::base64_dec(figure$png), native = TRUE)
    graphics::plot.new()
    graphics::plot.window(c(0, ncol(image)), c(0, nrow(image)), asp = 1, xaxs = "i", yaxs = "i")
    graphics::rasterImage(image, 0, 0, ncol(image), nrow(image))
    graphics::title(figure$title)
  }
  invisible(vapply(figures, `[[`, "", "svg"))
}

#' @rdname plot.msd_fit
#' @export
msd_report <- function(fit, file) {
  check_fit(fit)
  page <- ask("report", handle = fit_handle(fit))$html
  writeBin(charToRaw(page), as_path(file))
  invisible(file)
}
