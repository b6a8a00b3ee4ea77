"""What msd raises and warns."""


class Error(Exception):
    """The base of msd's exceptions. `result` is what was reached, if anything was."""

    result: object = None


class RefusedError(Error, ValueError):
    """The model, the data or a setting was refused. A fault in a model has a place."""

    file: str | None = None
    line: int | None = None
    column: int | None = None


class NoEstimateError(Error):
    """A search or a sampler ran, but found nothing to trust."""


class EngineError(Error):
    """The engine could not be started, or it died. The next call starts another."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a call. For a fit, `result` is the best point so far, if there is one."""

    result: object = None


class FitWarning(UserWarning):
    """A doubt about a result."""
