# R's arguments, as the parts of a request.

is_string <- function(x) is.character(x) && length(x) == 1 && !is.na(x)

has_names <- function(x) !is.null(names(x)) && !anyNA(names(x)) && all(nzchar(names(x)))

check_count <- function(x, name) {
  if (!is.numeric(x) || length(x) != 1 || !isTRUE(x >= 1 && x %% 1 == 0)) {
    abort(sprintf("%s must be a whole number, 1 or more", name))
  }
}

# A model's text has several statements, since it needs data and a logp. Anything else is a path.
as_model <- function(model, name = "model") {
  if (!is.character(model) || length(model) == 0 || anyNA(model)) {
    abort("model must be the text of a model, or the path of a .msd file")
  }
  text <- paste(model, collapse = "\n")
  if (grepl("\n", text, fixed = TRUE) || grepl(";", text, fixed = TRUE) && !file.exists(text)) {
    return(list(text = text, name = name))
  }
  list(path = normalizePath(text, "/", mustWork = FALSE))
}

# A fit stands for its model, its estimate, and the consts and columns that those go with.
as_subject <- function(model) {
  if (inherits(model, "msd_fit")) list(fit = list(json = model$json)) else list(model = as_model(model))
}

# Paths are made absolute, so that a fit finds its files from any working directory.
anchor <- function(data) if (is_paths(data)) normalizePath(data, "/", mustWork = FALSE) else data

is_paths <- function(data) is.character(data) && is.null(dim(data))

as_data <- function(data) {
  if (is.null(data)) {
    return(NULL)
  }
  if (is_paths(data)) {
    return(list(files = I(path.expand(data))))
  }
  if (is.matrix(data) && !is.null(colnames(data))) {
    data <- as.data.frame(unclass(data))
  }
  if (is.atomic(data)) {
    return(list(columns = list(as_column(data, ""))))
  }
  if (!is.list(data) || !is.data.frame(data) && !has_names(data)) {
    abort("data must be a data frame, a matrix, a vector, an array, a list with a name for each element, or paths")
  }
  data <- as.list(data)
  list(columns = unname(Map(as_column, data, names(data))))
}

as_column <- function(x, name) {
  if (is.data.frame(x)) {
    x <- as.matrix(x)
  }
  fields <- list(name = name)
  if (is.logical(x)) {
    fields$boolean <- TRUE
  } else if (inherits(x, "integer64") || inherits(x, "difftime")) {
    x <- as.double(x)
  } else if (!is.numeric(x)) {
    return(as_text_column(x, name))
  }
  engine_array(x, fields = fields)
}

# A factor keeps its order, and so its reference level. Whatever else is no number is text, which a model may ignore.
as_text_column <- function(x, name) {
  if (is.factor(x) || !is.null(dim(x)) || length(x) <= long_text) {
    return(as_coded_column(x, name))
  }
  fields <- c(as_coded_column(x[which.min(is.na(x))], name)$fields[c("name", "levels")], withheld = TRUE)
  column <- engine_array(numeric(length(x)), fields = fields)
  column$whole <- function() as_coded_column(x, name)
  column
}

# Beyond so many rows, text costs more than asking twice, so it is withheld until the engine needs it.
long_text <- 10000

as_coded_column <- function(x, name) {
  if (is.factor(x)) {
    levels <- levels(x)
    codes <- as.integer(x)
  } else {
    cells <- if (is.list(x) && !inherits(x, "POSIXlt")) rep("a list", length(x)) else as.character(x)
    levels <- unique(cells[!is.na(cells)])
    codes <- match(cells, levels)
  }
  dim(codes) <- dim(x)
  levels[is.na(levels)] <- "NA"
  engine_array(codes - 1, fields = list(name = name, levels = I(levels), ordered = is.factor(x)))
}

# Returns a setting: text, truth values, numbers, or a list of them. A named vector serves as a list.
as_setting <- function(x, name, by_name = FALSE) {
  if (is.list(x) || by_name && has_names(x)) {
    return(if (length(x) > 0) lapply(x, as_setting, name))
  }
  if (!is.null(x) && (!is.atomic(x) || anyNA(x))) {
    abort(sprintf("%s takes numbers, TRUE or FALSE, or formulas in quotes, and no NA", name))
  }
  if (is.numeric(x)) {
    return(engine_array(x, dim(x) %||% if (length(x) != 1) length(x)))
  }
  if (is.factor(x)) as.character(x) else unname(x)
}

as_values <- function(values, name) {
  if (length(values) > 0 && !has_names(values)) {
    abort(sprintf("%s needs a name for each value, as in list(mu = 0, sigma = 1)", name))
  }
  as_setting(values, name, by_name = TRUE)
}

as_options <- function(...) {
  options <- list(...)
  if (length(options) == 0) {
    return(NULL)
  }
  if (!has_names(options) || anyDuplicated(names(options))) {
    abort("each further argument needs a name of its own, as in method = \"ksd\"")
  }
  Map(as_setting, options, names(options), by_name = TRUE)
}
