"""Models and data, as the engine takes them, and its tables as data frames."""

import importlib
import importlib.util
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._engine import Column, Header

Model = str | os.PathLike[str]
EXACT = 2**53  # Larger whole numbers lose digits as floats.


def library(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def model_source(model: Model) -> Header:
    """A model's text has several lines, and a path has one."""
    return {"text": model} if isinstance(model, str) and "\n" in model else {"path": os.fspath(model)}


def data_source(data: Any) -> Header | None:
    if data is None:
        return None
    if isinstance(data, str | os.PathLike):
        return {"files": [data]}
    if isinstance(data, list | tuple) and data and all(isinstance(x, str | os.PathLike) for x in data):
        return {"files": data}
    if library(data) == "polars" and hasattr(data, "collect"):
        data = data.collect()
    if library(data) == "polars" and hasattr(data, "columns"):
        named = list(data.to_dict().items())
    elif isinstance(data, Mapping) or (library(data) == "pandas" and data.ndim == 2):
        named = list(data.items())
    elif isinstance(data, np.ndarray) and data.dtype.names:
        named = [(name, data[name]) for name in data.dtype.names]
    else:
        named = [(getattr(data, "name", None), data)]
    positional = [name for name, _ in named] in ([None], list(range(len(named))))
    return {"columns": [_column("" if positional else str(name), x) for name, x in named]}


def _column(name: str, values: Any) -> Column:
    fields = {"pandas": _from_pandas, "polars": _from_polars}.get(library(values), _from_numpy)(values)
    if fields["array"].ndim == 0:
        raise TypeError(f"{name or 'the data'} must be a frame, an array or a path, with a row for each observation")
    return Column(name=name, **fields)


def _from_pandas(series: Any) -> Header:
    if series.ndim != 1:
        return _from_numpy(series.to_numpy())
    if series.dtype == "category":
        values = series.array
        return _coded(values.codes, values.categories, ordered=True)
    if series.dtype.kind in "bf" or (series.dtype.kind in "iu" and not (abs(series) > EXACT).any()):
        return {"array": series.to_numpy(float, na_value=np.nan), "boolean": series.dtype.kind == "b"}
    if series.dtype == object:
        return _from_numpy(series.to_numpy(na_value=None))
    return _coded(*series.factorize())


def _from_polars(series: Any) -> Header:
    if hasattr(series, "columns") or series.dtype.is_nested():
        return _from_numpy(series.to_numpy())
    kind = str(series.dtype)
    long = series.dtype.is_integer() and ((series > EXACT) | (series.cast(float) < -EXACT)).any()
    if kind == "Boolean" or (series.dtype.is_numeric() and not long):
        return {"array": series.cast(float).to_numpy(), "boolean": kind == "Boolean"}
    ordered = kind.startswith("Enum")
    if not ordered:
        text = series.dt.to_string() if series.dtype.is_temporal() else series.cast(str)
        series = text.cast(importlib.import_module("polars").Enum(text.drop_nulls().unique()))
    return _coded(series.to_physical().cast(float).to_numpy(), series.dtype.categories, ordered)


def _from_numpy(values: Any) -> Header:
    array = np.asarray(values)
    kind = array.dtype.kind
    if kind == "c":
        raise TypeError("the data cannot be complex: give the real and imaginary parts as columns")
    missing = np.ma.getmask(values) if np.ma.isMaskedArray(values) else np.False_
    if kind == "O":
        missing = missing | np.equal(array, np.array(None)) | (array != array)
        cells = array[~missing]
        if not any(isinstance(cell, str) for cell in cells):
            kind = np.array(cells.tolist()).dtype.kind if all(map(np.isscalar, cells)) else "O"
    elif kind in "mM":
        missing = missing | np.isnat(array)
    if kind in "iu" and array.ndim == 1 and (np.abs(array[~np.broadcast_to(missing, array.shape)]) > EXACT).any():
        kind = "U"  # identifiers, which must keep their digits
    if kind in "biuf":
        numbers = np.where(missing, np.nan, array) if missing.any() else array
        return {"array": numbers.astype(float, copy=False), "boolean": kind == "b"}
    levels, codes = np.unique(array.astype(str), return_inverse=True)
    return _coded(np.where(missing, -1, codes.reshape(array.shape)), levels)


def _coded(codes: Any, levels: Any, ordered: bool = False) -> Header:
    return {"array": np.where(codes < 0, np.nan, codes), "levels": list(map(str, levels)), "ordered": ordered}


def frame(columns: list[Header], like: object = None) -> Any:
    """Return a table as a frame of Polars or pandas, or without either as a dict of arrays."""
    table = {c["name"]: np.array(c["text"]) if "text" in c else c["array"] for c in columns}
    for name in ("polars", "pandas") if like == "polars" else ("pandas", "polars"):
        if importlib.util.find_spec(name):
            return importlib.import_module(name).DataFrame(table)
    return table
