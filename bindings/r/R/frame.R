# A frame is a JSON header and buffers of doubles, as docs/protocol.md in msd's source describes.
# The engine's arrays run row by row, and R's column by column.

# Marks numbers to be sent in a buffer. `fields` join the array's description in the header.
engine_array <- function(x, shape = dim(x) %||% length(x), fields = list()) {
  structure(list(numbers = x, fields = c(list(shape = I(as.integer(shape))), fields)), class = "msd_array")
}

# Moves each array of a request to a buffer, and leaves out what is NULL.
encode_frame <- function(engine, request) {
  frame <- new.env()
  frame$buffers <- vector("list", 0)
  encode <- function(x) {
    if (inherits(x, "msd_array")) {
      place <- length(frame$buffers)
      frame$buffers[[place + 1]] <- x$numbers
      return(c(list(buffer = place), x$fields))
    }
    if (is.list(x)) lapply(x[!vapply(x, is.null, NA)], encode) else x
  }
  fields <- encode(request)
  # An optimiser's requests differ only in their buffers, and writing JSON would take half its time.
  if (!identical(fields, engine$latest$fields)) {
    engine$latest <- list(fields = fields, header = charToRaw(enc2utf8(jsonlite::toJSON(fields, auto_unbox = TRUE))))
  }
  list(header = engine$latest$header, buffers = frame$buffers)
}

count_bytes <- function(count) writeBin(as.integer(count), raw(), endian = "little")

number_bytes <- function(numbers) writeBin(numbers, raw(), endian = "little")

# A call of processx costs more than copying this many numbers, so shorter buffers are joined before they are written.
short_buffer <- 256

write_frame <- function(engine, frame) {
  joined <- list(count_bytes(length(frame$header)), frame$header, count_bytes(length(frame$buffers)))
  for (numbers in frame$buffers) {
    numbers <- as.double(if (length(dim(numbers)) > 1) aperm(numbers) else numbers)
    short <- length(numbers) <= short_buffer
    joined[[length(joined) + 1]] <- c(count_bytes(length(numbers)), if (short) number_bytes(numbers))
    if (!short) {
      write_bytes(engine, unlist(joined))
      write_numbers(engine, numbers)
      joined <- list()
    }
  }
  write_bytes(engine, unlist(joined))
}

write_numbers <- function(engine, numbers) {
  most <- 2^27 # writeBin takes under 2^31 bytes.
  if (length(numbers) <= most) {
    return(write_bytes(engine, number_bytes(numbers)))
  }
  for (first in seq(1, length(numbers), by = most)) {
    write_numbers(engine, numbers[first:min(first + most - 1, length(numbers))])
  }
}

write_bytes <- function(engine, bytes) {
  withCallingHandlers(
    while (length(bytes) > 0) {
      bytes <- processx::processx_conn_write(engine$input, bytes)
    },
    error = function(e) engine_died(engine, conditionMessage(e))
  )
}

# Takes bytes from those that have arrived, after waiting for more if they are too few.
read_bytes <- function(engine, count) {
  if (length(engine$arrived) - engine$taken < count) {
    pieces <- list(engine$arrived[engine$taken + seq_len(length(engine$arrived) - engine$taken)])
    lacking <- count - length(pieces[[1]])
    while (lacking > 0) {
      pieces[[length(pieces) + 1]] <- next_bytes(engine)
      lacking <- lacking - length(pieces[[length(pieces)]])
    }
    engine$arrived <- unlist(pieces)
    engine$taken <- 0
  }
  engine$taken <- engine$taken + count
  if (count == 0) raw() else engine$arrived[(engine$taken - count + 1):engine$taken]
}

next_bytes <- function(engine) {
  processx::poll(list(engine$output), -1)
  bytes <- processx::processx_conn_read_bytes(engine$output)
  if (length(bytes) == 0 && !processx::processx_conn_is_incomplete(engine$output)) {
    engine_died(engine)
  }
  bytes
}

engine_died <- function(engine, cause = NULL) {
  last_words <- utils::head(engine$process$read_error_lines(), 5)
  advice <- "the engine stopped, as it does if it is killed or runs out of memory: the next call will start another"
  abort(paste(c(advice, last_words, cause), collapse = "\n"), "engine_died")
}

read_frame <- function(engine) {
  read_count <- function() readBin(read_bytes(engine, 4), "integer", endian = "little")
  text <- rawToChar(read_bytes(engine, read_count()))
  Encoding(text) <- "UTF-8"
  buffers <- lapply(seq_len(read_count()), function(k) {
    count <- read_count()
    numbers <- readBin(read_bytes(engine, 8 * count), "double", count, endian = "little")
    numbers[is.nan(numbers)] <- NA
    numbers
  })
  decode_reply(jsonlite::parse_json(text), buffers)
}

decode_reply <- function(reply, buffers) {
  decode <- function(x) {
    numbers <- buffers[[x$buffer + 1]]
    if (length(x$shape) > 1) aperm(array(numbers, rev(unlist(x$shape)))) else numbers
  }
  decode_table <- function(columns) {
    cells <- lapply(columns, function(x) if (is.null(x$buffer)) as.character(x$text) else decode(x))
    list2DF(stats::setNames(cells, vapply(columns, `[[`, "", "name")))
  }
  decode_values <- function(fields) lapply(fields, lapply, decode)
  decoders <- list(
    covariance = decode, objective = decode, gradient = decode, coordinates = decode,
    table = decode_table, draws = decode_table, values = decode_values, reports = decode_values
  )
  for (field in intersect(names(decoders), names(reply))) {
    reply[[field]] <- decoders[[field]](reply[[field]])
  }
  reply
}
