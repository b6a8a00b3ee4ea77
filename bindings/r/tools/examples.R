# Runs the R blocks of each Markdown page that it is given, as they are written. A warning fails.
options(warn = 2)
pages <- normalizePath(commandArgs(trailingOnly = TRUE))
setwd(tempdir())
for (page in pages) {
  text <- paste(readLines(page, encoding = "UTF-8"), collapse = "\n")
  blocks <- regmatches(text, gregexpr("(?s)(?<=\n```r\n).*?(?=\n```)", text, perl = TRUE))[[1]]
  stopifnot("the page has no R block" = length(blocks) > 0)
  source(exprs = parse(text = blocks), local = new.env(), print.eval = TRUE)
}
