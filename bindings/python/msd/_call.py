"""One command, with its errors as exceptions and its warnings as Python's."""

import sys
import warnings
from collections.abc import Callable
from typing import TypeVar

from . import _engine
from ._engine import Header
from ._errors import FitWarning, Interrupted, NoEstimateError, RefusedError

T = TypeVar("T")


def run(command: str, make: Callable[[Header], T], options: Header | None = None, **fields: object) -> T:
    """Send a command, and make a result of its reply."""
    options = dict(options or {})
    progress = options.pop("progress", True)
    reply = _reply({"command": command, "options": options, **fields}, progress)
    for message in reply.get("warnings", []) + reply["notes"]:
        warnings.warn(message, FitWarning, stacklevel=_callers_level())
    failure = reply.get("error")
    if failure is None:
        return make(reply)
    if failure["kind"] == "refused":
        refusal = RefusedError(failure["message"])
        refusal.file, refusal.line, refusal.column = map(failure.get, ("file", "line", "column"))
        raise refusal
    error = Interrupted() if failure["kind"] == "interrupted" else NoEstimateError(failure["message"])
    error.result = make(reply) if "table" in reply else None
    raise error


def _reply(request: Header, progress: bool) -> Header:
    """Repeat the request with each withheld column that the engine turns out to need."""
    while True:
        reply = _engine.call(request, progress)
        wanted = reply.get("error", {}).get("withheld")
        if not wanted or not request.get("data"):
            return reply
        columns = request["data"]["columns"]
        columns[wanted - 1] = columns[wanted - 1].whole()


def _callers_level() -> int:
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    return level
