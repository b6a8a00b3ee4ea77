"""Fits and studies on a Dask cluster.

A fit goes in rounds. In each, one task for every partition has its worker's engine sum the rows, and the engine here
merges the answers into the next request. This module only carries the engines' messages, and Dask does the scheduling.
"""

import base64
import contextlib
import functools
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask
import numpy as np
from dask.base import compute
from dask.delayed import delayed

from . import _engine
from ._call import run
from ._data import Model, data_source, model_source
from ._engine import Handle, Header
from ._errors import FitWarning, RefusedError
from ._progress import Progress
from ._results import Fit, Study, Values

SHARES_PER_WORKER = 4  # so that a slow share, or a lost worker, holds a study up only briefly
RETRIES = 2  # of a task, since a worker's engine may be killed while the worker lives
SHUFFLE_KEY = "msd shuffle key"
QUIET = {"progress": False}


def fit(model: Model, data: Any, **options: Any) -> Fit:
    """Fit a Dask frame or array."""
    found = _fit(model, data, options, may_shuffle=hasattr(data, "columns"))
    if found is None:
        warnings.warn(
            "the partitions differ by more than chance, which would bias a kernel method, so the rows are shuffled",
            FitWarning,
            stacklevel=3,
        )
        found = _fit(model, _shuffled(data), options, may_shuffle=False)
    assert found is not None
    return found


def _fit(model: Model, data: Any, options: Header, may_shuffle: bool) -> Fit | None:
    """Return None if the rows must be shuffled first."""
    partitions = _partitions(data)
    names = [f"partition {k}" for k in range(len(partitions))]
    first = run("split", _message, options, model=model_source(model), names=names)
    handle = _open(first)
    requests = []
    outcome: bytes | Fit | None = first
    with contextlib.closing(Progress(options.get("progress", True))) as line:
        while isinstance(outcome, bytes):
            # Each request goes to the cluster once. The one with the pilot is large by design.
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 GB"}):
                requests.append(delayed(outcome, traverse=False).persist())
            line.show(f"round {len(requests)} over {len(partitions)} partitions")
            tasks = [delayed(_sum)(k, rows, *requests) for k, rows in enumerate(partitions)]
            answers = _gathered(compute(*tasks, retries=RETRIES))  # type: ignore[no-untyped-call]
            outcome = run("merge", _outcome, QUIET, handle=handle.number, answers=answers, may_shuffle=may_shuffle)
    return outcome


def _outcome(reply: Header) -> bytes | Fit | None:
    if "shuffle" in reply:
        return None
    return _message(reply) if "message" in reply else Fit(reply)


def _partitions(data: Any) -> list[Any]:
    """Return the delayed partitions of a frame, or the blocks of whole rows of an array."""
    if not hasattr(data, "chunks"):
        return list(data.to_delayed())
    if data.ndim > 1:
        data = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
    return list(data.to_delayed().ravel())


def _shuffled(frame: Any) -> Any:
    """Deal the rows at random. Sorting by the key makes a partition the same if it is lost and computed again."""
    keyed = frame.map_partitions(_with_key, meta=_with_key(frame._meta))
    return keyed.shuffle(SHUFFLE_KEY).map_partitions(_without_key, meta=frame._meta).persist()


def _with_key(rows: Any, partition_info: Mapping[str, int] | None = None) -> Any:
    random = np.random.default_rng(partition_info["number"] if partition_info else 0)
    return rows.assign(**{SHUFFLE_KEY: random.random(len(rows))})


def _without_key(rows: Any) -> Any:
    return rows.sort_values(SHUFFLE_KEY).drop(columns=SHUFFLE_KEY)


@dataclass
class _Replica:
    """A worker's copy of its latest fit, which keeps its place between rounds."""

    first: bytes
    handle: Handle
    rounds: int = 1

    def serves(self, requests: Sequence[bytes]) -> bool:
        return self.first == requests[0] and self.rounds <= len(requests) and _engine.holds(self.handle)


_replica: _Replica | None = None


def _sum(part: int, rows: Any, *requests: bytes) -> bytes | RefusedError:
    global _replica
    data = data_source(rows) if len(rows) else None
    with _engine.lock:
        replica, _replica = _replica, None  # A failure leaves none.
        if replica is None or not replica.serves(requests):
            replica = _Replica(requests[0], _open(requests[0]))
        run("catch_up", dict, handle=replica.handle.number, requests=requests[replica.rounds :])
        answer = _answer("sum", QUIET, handle=replica.handle.number, part=part, data=data)
        if isinstance(answer, bytes):
            replica.rounds, _replica = len(requests), replica
        return answer


def _open(first: bytes) -> Handle:
    handle: Handle = run("open_parts", lambda reply: reply["handle"], requests=[first], keep=True)
    return handle


def study(model: Model, at: Values | None, *, client: Any, **options: Any) -> Study:
    """Run a study's replicates on the workers of a client."""
    source = model_source(model)
    if "path" in source and os.path.isfile(source["path"]):  # which the workers may not see
        source = {"name": source["path"], "text": Path(source["path"]).read_text(encoding="utf-8")}
    shares = SHARES_PER_WORKER * max(1, len(client.nthreads()))
    share = functools.partial(_share, {**options, **QUIET}, {"model": source, "at": at, "shares": shares})
    answers = _gathered(client.gather(client.map(share, range(shares), pure=False, retries=RETRIES)))
    return run("merge_study", Study, options, model=source, at=at, answers=answers, format="png")


def _share(options: Header, fields: Header, part: int) -> bytes | RefusedError:
    return _answer("study_share", options, part=part, **fields)


def _answer(command: str, options: Header, **fields: object) -> bytes | RefusedError:
    """Return a refusal too, so that the same one is raised in any order of work."""
    try:
        return run(command, _message, options, **fields)
    except RefusedError as refusal:
        return refusal


def _gathered(answers: Sequence[bytes | RefusedError]) -> Sequence[bytes | RefusedError]:
    for answer in answers:
        if isinstance(answer, RefusedError):
            raise answer
    return answers


def _message(reply: Header) -> bytes:
    return base64.b64decode(reply["message"])
