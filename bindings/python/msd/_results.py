"""Results. Each holds its own numbers, so that it outlives the engine and can be pickled."""

import base64
import json
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _engine
from ._call import run
from ._data import data_source, frame, library
from ._engine import Array, Handle, Header
from ._errors import RefusedError

Values = Mapping[str, ArrayLike]
FilePath = str | os.PathLike[str]


class Figure:
    """A picture that shows in Jupyter."""

    def __init__(self, figure: Header) -> None:
        self.title: str = figure["title"]
        self.svg: str = figure["svg"]
        self.png = base64.b64decode(figure["png"])

    def _repr_svg_(self) -> str:
        return self.svg

    def save(self, path: FilePath) -> None:
        """Write a .svg or .png file."""
        content = {".svg": self.svg.encode(), ".png": self.png}.get(Path(path).suffix.lower())
        if content is None:
            raise RefusedError(f"{path}: the name of a figure must end in .svg or .png")
        Path(path).write_bytes(content)


class Shown:
    """Something that prints, and shows in Jupyter."""

    def __init__(self, reply: Header, like: str | None = None) -> None:
        self._reply, self._like = reply, like
        self.warnings: list[str] = reply.get("warnings", [])

    def __repr__(self) -> str:
        return str(self._reply["text"]).rstrip()

    def _repr_html_(self) -> str:
        return str(self._reply["html"])

    @cached_property
    def info(self) -> dict[str, Any]:
        """Every detail, as the command line's JSON has it."""
        return dict(json.loads(self._reply["json"]))


class Explanation(Shown):
    """The formulas of a fit."""

    @property
    def latex(self) -> str:
        return str(self._reply["latex"])


class Result(Shown):
    """A result that has a table."""

    def table(self) -> Any:
        """Return a data frame: of Polars if the data was, and otherwise of pandas."""
        return frame(self._reply["table"], self._like)

    def _values(self, field: str, source: str = "values") -> dict[str, Array]:
        return dict(self._reply.get(source, {}).get(field, {}))


class Test(Result):
    """A test of goodness of fit."""

    __test__ = False  # for pytest

    def __init__(self, reply: Header, like: str | None = None) -> None:
        super().__init__(reply, like)
        self.statistic = float(np.float64(self.info["statistic"]))
        self.p_value = float(np.float64(self.info["p_value"]))


class Comparison(Result):
    """A ranking of models. `p_value` is that of the best against the next."""

    def __init__(self, reply: Header, like: str | None = None) -> None:
        super().__init__(reply, like)
        self.best: str = self.info["best"]
        self.p_value = float(np.float64(self.info["p_value"]))


class Posterior(Result):
    """A generalised Bayesian posterior."""

    def __init__(self, reply: Header, like: str | None = None) -> None:
        super().__init__(reply, like)
        self.mean, self.sd, self.interval = map(self._values, ("mean", "sd", "interval"))

    def draws(self) -> Any:
        """Return a data frame with a column for each entry. The chains follow one another."""
        return frame(self._reply["draws"], self._like)


class Study(Result):
    """A simulation study."""

    def plot(self) -> Figure:
        return Figure(self._reply["figures"][0])


class Fit(Result):
    """Estimates, as dicts of arrays. An interval has a last axis of two: low and high."""

    def __init__(self, reply: Header, like: str | None = None, data: Header | None = None) -> None:
        self._handle: Handle | None = reply.pop("handle", None)
        self._data = data
        super().__init__(reply, like)
        self.estimate, self.stderr, self.interval = map(self._values, ("estimate", "stderr", "interval"))
        self.p_value, self.selected, self.debiased = map(self._values, ("p_value", "selected", "debiased"))
        self.reports = self._values("estimate", "reports")
        self.covariance: Array | None = reply.get("covariance")

    @property
    def method(self) -> str:
        return str(self.info["method"])

    @property
    def n(self) -> int:
        return int(self.info["n"])

    @property
    def converged(self) -> bool:
        return bool(self.info["converged"])

    @property
    def objective(self) -> float:
        return float(np.float64(self.info["objective"]))

    @property
    def labels(self) -> list[str]:
        """The rows and columns of the covariance."""
        return list(self.info.get("labels", []))

    def __getstate__(self) -> Header:
        return {**self.__dict__, "_handle": None, "_data": None}

    def _saved(self) -> Header:
        return {"json": self._reply["json"]}

    def _with_data(self, data: object = None) -> int:
        """Return a handle, for a caller who holds the lock. If the engine has none, the fit is repeated."""
        if data is not None or not _engine.holds(self._handle):
            source = data_source(data) or self._data
            if source is None:
                raise RefusedError("this fit holds no rows, as after loading it: first call attach(data)")
            self._handle = run("refit", lambda reply: reply["handle"], fit=self._saved(), data=source, keep=True)
            self._data = source
        assert self._handle
        return self._handle.number

    def attach(self, data: object) -> None:
        """Give a loaded or unpickled fit the data that it was fitted to. This repeats the fit."""
        with _engine.lock:
            self._with_data(data)

    def _rows(self, command: str, data: object, options: Header) -> Any:
        like, source = self._like if data is None else library(data), data_source(data)
        needs_rows = command == "predict" or len(self.info["data"]["variables"]) > 1
        if data is None and needs_rows and self._data:
            source, options = self._data, {**self.info.get("reading", {}), **options}
        return run(command, lambda r: frame(r["table"], like), options, fit=self._saved(), data=source)

    def predict(self, data: object = None, **options: Any) -> Any:
        """Return each row's logp and score, and with covariates its mean and interval. The default is those fitted."""
        rows = self._rows("predict", data, options)
        if library(data) == library(rows) == "pandas":
            rows.index = getattr(data, "index", rows.index)
        return rows

    def sample(self, n: int | None = None, data: object = None, **options: Any) -> Any:
        """Return draws from the fitted model. Any covariates come from the data, or from the rows fitted."""
        return self._rows("sample", data, {"n": n, **options})

    def test(self, data: object = None, **options: Any) -> Test:
        """Test the model on the data that was fitted, or the estimate on other data."""
        if data is not None:
            return run("test", lambda r: Test(r, library(data)), options, fit=self._saved(), data=data_source(data))
        with _engine.lock:
            return run("test", lambda r: Test(r, self._like), options, handle=self._with_data())

    def plot(self, name: str | None = None) -> Figure:
        """Return a figure of the report, such as "density", "loss" or "influence"; by default the first."""
        with _engine.lock:
            reply = run("figures", dict, handle=self._with_data(), format="png")
        figures = {figure["name"]: figure for figure in reply.get("figures", [])}
        chosen = figures.get(name or next(iter(figures), ""))
        if chosen is None:
            raise RefusedError(f"this fit has no figure {name!r}; it has {list(figures)}")
        return Figure(chosen)

    def report(self) -> str:
        """Return a whole HTML page on the fit."""
        with _engine.lock:
            return str(run("report", dict, handle=self._with_data())["html"])

    def save(self, path: FilePath) -> None:
        """Write JSON that `msd.load` and the command line read."""
        run("save", dict, fit={**self._saved(), "covariance": self.covariance}, path=path)


class Objective:
    """Called with values by name, it returns the objective and its gradient by name."""

    def __init__(self, options: Header, model: Header, data: Header | None) -> None:
        self._options, self._model, self._data = options, model, data
        reply = self._prepare()
        self.start: dict[str, Array] = reply["values"]["start"]
        self.x0: Array = reply["coordinates"]

    def _prepare(self) -> Header:
        reply = run("prepare", dict, self._options, model=self._model, data=self._data, keep=True)
        self._handle: Handle | None = reply["handle"]
        return reply

    def __getstate__(self) -> Header:
        return {**self.__dict__, "_handle": None}

    def _evaluate(self, **point: object) -> Header:
        with _engine.lock:
            if not _engine.holds(self._handle):
                self._prepare()
            assert self._handle
            return run("eval", dict, None, handle=self._handle.number, **point)

    def __call__(self, at: Values) -> tuple[float, dict[str, Array]]:
        reply = self._evaluate(at=at)
        return float(reply["objective"]), reply["values"]["gradient"]

    def free(self, x: ArrayLike) -> tuple[float, Array]:
        """Return the objective and its gradient in unconstrained coordinates, which start at `x0`."""
        reply = self._evaluate(coordinates=np.asarray(x, float))
        return float(reply["objective"]), reply["gradient"]

    def values(self, x: ArrayLike) -> dict[str, Array]:
        """Return the parameters that unconstrained coordinates stand for."""
        return dict(self._evaluate(coordinates=np.asarray(x, float))["values"]["at"])
