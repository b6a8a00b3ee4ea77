# The engine is one long-lived `msdc serve` for each R process. It starts on demand, and again if it has died.
# R objects hold all that is needed to repeat their work, so whatever the engine keeps for them is only a cache.

# Engines by the id of the R process that started them. A forked R starts its own, and leaves its parent's alone.
engines <- new.env()

engine_path <- function() {
  program <- if (.Platform$OS.type == "windows") "msdc.exe" else "msdc"
  system.file("bin", program, package = "msd", mustWork = TRUE)
}

start_engine <- function() {
  pipe <- processx::conn_create_proc_pipepair() # which blocks, so that a buffer is written in one call
  engine <- new.env()
  engine$process <- processx::process$new(
    engine_path(), c("serve", "--language", "r"),
    stdin = pipe[[2]], stdout = "|", stderr = "|", poll_connection = FALSE, windows_hide_window = TRUE,
    cleanup = FALSE # It ends with its input.
  )
  close(pipe[[2]])
  engine$input <- pipe[[1]]
  engine$output <- engine$process$get_output_connection()
  engine$arrived <- raw()
  engine$taken <- 0
  engine$id <- paste(Sys.getpid(), engine$process$get_pid(), as.double(Sys.time()))
  engine
}

current_engine <- function() {
  owner <- as.character(Sys.getpid())
  if (is.null(engines[[owner]]) || !engines[[owner]]$process$is_alive()) {
    engines[[owner]] <- start_engine()
  }
  engines[[owner]]
}

# Unless this variable is set as it loads, processx keeps the package parallel from hearing that a worker has ended.
.onLoad <- function(libname, pkgname) {
  if (!nzchar(Sys.getenv("PROCESSX_NOTIFY_OLD_SIGCHLD"))) {
    Sys.setenv(PROCESSX_NOTIFY_OLD_SIGCHLD = "true")
    on.exit(Sys.unsetenv("PROCESSX_NOTIFY_OLD_SIGCHLD"))
  }
  loadNamespace("processx")
}

.onUnload <- function(libpath) {
  engine <- engines[[as.character(Sys.getpid())]]
  if (!is.null(engine)) {
    engine$process$kill()
  }
}

# Sends a request and returns its reply. Leaving early, as on an interrupt, ends the engine and its work.
exchange <- function(request) {
  engine <- current_engine()
  request$directory <- getwd()
  request$release <- as.list(engine$released)
  frame <- encode_frame(engine, request)
  engine$released <- setdiff(engine$released, unlist(request$release))

  on.exit(engine$process$kill())
  write_frame(engine, frame)
  report <- progress_reporter()
  reply <- read_frame(engine)
  while (!is.null(reply$progress)) {
    report(reply$progress)
    reply <- read_frame(engine)
  }
  on.exit()
  reply
}

# Runs a command, and returns what `result` makes of the reply. The engine's notes, warnings and errors become R's.
ask <- function(command, ..., result = identity) {
  request <- list(command = command, ...)
  reply <- exchange(request)
  while (!is.null(reply$error$withheld) && !is.null(request$data)) {
    request$data$columns[[reply$error$withheld]] <- request$data$columns[[reply$error$withheld]]$whole()
    reply <- exchange(request)
  }
  tell(reply$notes)
  for (text in reply$warnings) {
    warning(warningCondition(text, class = "msd_warning"))
  }
  failure <- reply$error
  if (is.null(failure)) {
    return(result(reply))
  }
  reached <- if (!is.null(reply$table)) result(reply)
  abort(
    failure$message, failure$kind,
    file = failure$file, line = failure$line, column = failure$column, result = reached
  )
}

abort <- function(message, kind = "refused", ...) {
  stop(errorCondition(message, ..., class = c(paste0("msd_", kind), "msd_error")))
}

tell <- function(notes) {
  for (note in notes) {
    message(note)
  }
}

# Returns a function that says what the engine is doing, once it has taken long enough for someone to wonder.
progress_reporter <- function() {
  pause <- getOption("msd.progress", 2)
  started <- proc.time()[["elapsed"]]
  latest <- new.env()
  latest$seconds <- 0
  function(progress) {
    tell(progress$notes)
    seconds <- proc.time()[["elapsed"]] - started
    if (seconds - latest$seconds >= pause) {
      latest$seconds <- seconds
      message(sprintf("[%.0f s] %s", seconds, if (nzchar(progress$stage)) progress$stage else "working"))
    }
  }
}

# A cache is an environment that names something kept by an engine, until R collects the cache.
new_cache <- function(handle = NULL) remember(new.env(parent = emptyenv()), handle)

remember <- function(cache, handle) {
  if (!is.null(handle)) {
    engine <- current_engine()
    engine$kept <- c(engine$kept, handle)
    cache$engine <- engine$id
    cache$handle <- handle
    reg.finalizer(cache, releaser(engine, handle))
  }
  cache
}

releaser <- function(engine, handle) {
  force(engine)
  force(handle)
  function(cache) {
    engine$kept <- setdiff(engine$kept, handle)
    engine$released <- c(engine$released, handle)
  }
}

# Returns the cache's handle. `again` is a request for a new one, which is evaluated only if this engine lacks the old.
handle_of <- function(cache, again) {
  engine <- current_engine()
  if (!identical(cache$engine, engine$id) || !cache$handle %in% engine$kept) {
    remember(cache, again$handle)
  }
  cache$handle
}
