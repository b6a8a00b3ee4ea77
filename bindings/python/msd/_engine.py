"""The engine's process, and the frames that pass to and from it (docs/protocol.md)."""

import atexit
import base64
import contextlib
import json
import os
import queue
import struct
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ._errors import EngineError, Interrupted, RefusedError
from ._progress import Progress

if sys.platform == "linux":
    import fcntl

Array = NDArray[np.float64]
Header = dict[str, Any]

COUNT = struct.Struct("<i")
PIPE_BYTES = 1 << 20  # the most that Linux allows by default; large data then needs fewer turns
GRACE = 1.0  # seconds for a cancelled call to stop, unless it has a point to return


class Column:
    """Data, as an array with the fields that go beside it in a header. One that is withheld can give the whole."""

    def __init__(self, array: Array, whole: "Callable[[], Column] | None" = None, **fields: object) -> None:
        self.numbers, self.whole, self.fields = array, whole, {**fields, "withheld": whole is not None}


def executable() -> str:
    name = "msdc.exe" if os.name == "nt" else "msdc"
    return os.environ.get("MSD_ENGINE") or str(Path(__file__).with_name(name))


def encode(header: Header) -> list[memoryview]:
    """Return the parts of a frame. Each NumPy array in the header becomes a buffer."""
    buffers: list[Array] = []

    def convert(value: object) -> object:
        if isinstance(value, Column):
            return {**value.fields, **add(value.numbers)}
        if isinstance(value, bytes):
            return base64.b64encode(value).decode()
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, range):
            return list(value)
        if not hasattr(value, "__array__"):
            raise TypeError(f"msd cannot use a {type(value).__name__} as a value")
        array = np.asarray(value)
        return add(array) if array.dtype.kind in "biuf" else array.tolist()

    def add(array: Array) -> Header:
        buffers.append(np.ascontiguousarray(array, dtype="<f8").reshape(-1))
        return {"buffer": len(buffers) - 1, "shape": array.shape}

    try:
        text = json.dumps(header, default=convert, allow_nan=False).encode()
    except ValueError as error:
        raise RefusedError("every number in an option or a value must be finite") from error
    parts = [memoryview(COUNT.pack(len(text)) + text + COUNT.pack(len(buffers)))]
    for buffer in buffers:
        parts += [memoryview(COUNT.pack(buffer.size)), buffer.view(np.uint8).data]
    return parts


def _read(stream: IO[bytes], size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        count = stream.readinto(rest)  # type: ignore[attr-defined]
        if not count:
            raise EOFError
        rest = rest[count:]
    return data


def decode(stream: IO[bytes]) -> Header:
    """Read a frame. Its arrays become NumPy's; a named one is the member "array"."""

    def count() -> int:
        return int(COUNT.unpack(_read(stream, COUNT.size))[0])

    def restore(member: Header) -> object:
        if not isinstance(member.get("buffer"), int):
            return member
        array = buffers[member["buffer"]].reshape(member["shape"])
        return {"name": member["name"], "array": array} if "name" in member else array

    text = _read(stream, count())
    buffers = [np.frombuffer(_read(stream, 8 * count()), "<f8") for _ in range(count())]
    header: Header = json.loads(text, object_hook=restore)
    return header


class Engine:
    """One process. A thread reads its frames, so that Ctrl-C never lands in the middle of one."""

    def __init__(self) -> None:
        try:
            self.process = subprocess.Popen(
                [executable(), "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
            )
        except OSError as error:
            raise EngineError(f"cannot start the engine: {error}; reinstall msd") from error
        assert self.process.stdin
        assert self.process.stdout
        self.requests, self.replies = self.process.stdin, self.process.stdout
        if sys.platform == "linux":
            with contextlib.suppress(OSError):  # A user's pipes have a quota.
                fcntl.fcntl(self.requests, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        self.frames: queue.SimpleQueue[Header | None] = queue.SimpleQueue()
        self.released: list[int] = []
        threading.Thread(target=self._listen, name="msd", daemon=True).start()

    def _listen(self) -> None:
        try:
            with contextlib.suppress(EOFError, OSError, ValueError), self.replies:
                while True:
                    self.frames.put(decode(self.replies))
        finally:
            self.frames.put(None)

    def alive(self) -> bool:
        return not self.requests.closed and self.process.poll() is None

    def stop(self) -> None:
        self.requests.close()
        self.process.kill()
        self.process.wait()

    def call(self, header: Header, progress: bool) -> Header:
        release = self.released[:]
        parts = encode({**header, "release": release, "directory": os.getcwd()})
        del self.released[: len(release)]
        try:
            self._send(parts)
            return self._wait(progress)
        except (OSError, EOFError) as error:
            self.stop()
            raise EngineError("the engine died, perhaps for lack of memory") from error
        except BaseException:
            self.stop()
            raise

    def _send(self, parts: list[memoryview]) -> None:
        for part in parts:
            while part:
                part = part[self.requests.write(part) :]

    def _wait(self, progress: bool) -> Header:
        cancelled: float | None = None
        notes: list[str] = []
        with contextlib.closing(Progress(progress)) as line:
            while True:
                try:
                    frame = self.frames.get()
                except KeyboardInterrupt:
                    if cancelled is not None:
                        raise
                    cancelled = time.monotonic()
                    self._send(encode({"command": "cancel"}))
                    continue
                if frame is None:
                    raise EOFError
                if "progress" not in frame:
                    if cancelled is not None:
                        frame["error"] = {"kind": "interrupted", "message": "interrupted"}
                    return {**frame, "notes": notes + frame.get("notes", [])}
                event = frame["progress"]
                notes += event.get("notes", [])
                if cancelled is not None and not event["reached"] and time.monotonic() - cancelled > GRACE:
                    raise Interrupted
                line.show(event["stage"] or "working")


class Handle:
    """Something that an engine keeps for as long as this object lives."""

    def __init__(self, engine: Engine, number: int) -> None:
        self.engine, self.number = engine, number
        weakref.finalize(self, engine.released.append, number)


# Calls take turns, since each one uses every core.
lock = threading.RLock()
_engine: Engine | None = None


def holds(handle: Handle | None) -> bool:
    return handle is not None and handle.engine is _engine and handle.engine.alive()


def call(header: Header, progress: bool = False) -> Header:
    """Send a request, to a new engine if need be, and return the reply."""
    global _engine
    with lock:
        if _engine is not None and not _engine.alive():
            stop()
        if _engine is None:
            _engine = Engine()
        reply = _engine.call(header, progress)
        if "handle" in reply:
            reply["handle"] = Handle(_engine, reply["handle"])
        return reply


@atexit.register
def stop() -> None:
    global _engine
    engine, _engine = _engine, None
    if engine is not None:
        engine.stop()


def _leave_to_parent() -> None:
    """A child that held the pipe would keep the engine alive after its parent."""
    global _engine, lock
    if _engine is not None:
        _engine.requests.close()
        _engine.process.poll()
    _engine, lock = None, threading.RLock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_leave_to_parent)
