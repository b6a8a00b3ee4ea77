"""Fit statistical models whose normalising constant cannot be computed.

A model is its text or its path. Data is a pandas or Polars frame, an array, a dict of arrays, or paths.
Options are the command line's flags as keywords, such as method="ksd" or drop_missing=True.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from ._call import run
from ._data import Model, data_source, frame, library, model_source
from ._errors import EngineError, Error, FitWarning, Interrupted, NoEstimateError, RefusedError
from ._results import Comparison, Explanation, Figure, FilePath, Fit, Objective, Posterior, Study, Test, Values

__all__ = [
    "Comparison", "EngineError", "Error", "Explanation", "Figure", "Fit", "FitWarning", "Interrupted",
    "NoEstimateError", "Objective", "Posterior", "RefusedError", "Study", "Test",
    "compare", "explain", "fit", "load", "objective", "posterior", "sample", "study", "test",
]  # fmt: skip


def fit(model: Model, data: object, *, method: str | None = None, **options: Any) -> Fit:
    """Estimate a model's parameters, with standard errors."""
    options["method"] = method
    if library(data) == "dask":
        from . import _dask

        return _dask.fit(model, data, **options)
    source = data_source(data)
    return run(
        "fit", lambda r: Fit(r, library(data), source), options, model=model_source(model), data=source, keep=True
    )


def load(path: FilePath) -> Fit:
    """Read a saved fit."""
    return run("load", Fit, fit={"path": path})


def objective(model: Model, data: object, **options: Any) -> Objective:
    """Prepare the objective and its gradient, for an optimiser of your own."""
    return Objective(options, model_source(model), data_source(data))


def explain(model: Model, data: object = None, **options: Any) -> Explanation:
    """Show the formulas, the method and the solver that a fit would use."""
    return run("explain", Explanation, options, model=model_source(model), data=data_source(data))


def sample(model: Model, at: Values, n: int | None = None, data: object = None, **options: Any) -> Any:
    """Return draws from a model at given values. The data gives any covariates."""
    fields = {"model": model_source(model), "at": at, "data": data_source(data)}
    return run("sample", lambda r: frame(r["table"], library(data)), {"n": n, **options}, **fields)


def test(model: Model, data: object, at: Values | None = None, **options: Any) -> Test:
    """Test whether a model fits, at given values or at any."""
    fields = {"model": model_source(model), "at": at, "data": data_source(data)}
    return run("test", lambda r: Test(r, library(data)), options, **fields)


def compare(models: Sequence[Model] | Mapping[str, Model], data: object, **options: Any) -> Comparison:
    """Rank models of the same data. The keys of a dict name those that are given as text."""
    if isinstance(models, str):
        raise TypeError("give a list or a dict of at least two models")
    if isinstance(models, Mapping):
        sources = [{"name": name, **model_source(model)} for name, model in models.items()]
    else:
        sources = [model_source(model) for model in models]
    return run("compare", lambda r: Comparison(r, library(data)), options, models=sources, data=data_source(data))


def posterior(model: Model, data: object, **options: Any) -> Posterior:
    """Combine the model's prior with the objective. Further options are beta and draws."""
    fields = {"model": model_source(model), "data": data_source(data)}
    return run("posterior", lambda r: Posterior(r, library(data)), options, **fields)


def study(model: Model, at: Values | None = None, *, client: object = None, **options: Any) -> Study:
    """Compare methods on data simulated at the given values. A Dask client spreads the replicates."""
    if client is not None:
        from . import _dask

        return _dask.study(model, at, client=client, **options)
    return run("study", Study, options, model=model_source(model), at=at, format="png")
