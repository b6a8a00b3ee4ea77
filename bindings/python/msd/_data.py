"""Models and data, as the engine takes them, and its tables as data frames."""

import functools
import importlib
import importlib.util
import os
from collections.abc import Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._engine import Column, Header
from ._errors import RefusedError

Model = str | os.PathLike[str]
EXACT = 2**53  # Larger whole numbers lose digits as floats.
LONG = 10_000  # rows, beyond which text costs more than asking twice
HEAD = 10  # cells, which show whether a column is text


def library(value: object) -> str:
    return type(value).__module__.partition(".")[0].removesuffix("_expr")  # Dask's frames were once in dask_expr.


def model_source(model: Model) -> Header:
    """A model's text has several statements."""
    if isinstance(model, str) and ("\n" in model or ";" in model) and not os.path.exists(model):
        return {"text": model}
    return {"path": os.fspath(model)}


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
    elif library(data) == "pyarrow" and hasattr(data, "columns"):
        named = list(zip(data.column_names, data.columns, strict=True))
    elif isinstance(data, Mapping) or (library(data) == "pandas" and data.ndim == 2):
        named = list(data.items())
    elif isinstance(data, np.ndarray) and data.dtype.names:
        named = [(name, data[name]) for name in data.dtype.names]
    else:
        named = [(getattr(data, "name", None), data)]
    positional = [name for name, _ in named] in ([None], list(range(len(named))))
    return {"columns": [_column("" if positional else str(name), x) for name, x in named]}


def _column(name: str, values: Any) -> Column:
    """Withhold a long column of text, unless it is coded already, until the engine asks for it."""
    if library(values) == "dask":
        raise RefusedError("only msd.fit takes Dask data, as one frame or array: here, give its compute()")
    shape: tuple[int, ...] = getattr(values, "shape", ())
    if len(shape) == 1 and shape[0] > LONG:
        head = _whole_column(name, getattr(values, "iloc", values)[:HEAD]).fields
        if head.get("levels") and not head["ordered"]:
            return Column(np.zeros(shape), functools.partial(_whole_column, name, values), **head)
    return _whole_column(name, values)


def _whole_column(name: str, values: Any) -> Column:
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
    if series.dtype == object or hasattr(series, "list") or hasattr(series, "struct"):
        return _from_numpy(series.astype(object).to_numpy(na_value=None))
    return _coded(*series.factorize())


def _from_polars(series: Any) -> Header:
    kind = "" if hasattr(series, "columns") else str(series.dtype)
    if kind in ("", "Binary", "Object") or series.dtype.is_nested():
        return _from_numpy(series.to_numpy())
    long = series.dtype.is_integer() and ((series > EXACT) | (series.cast(float) < -EXACT)).any()
    if kind == "Boolean" or (series.dtype.is_numeric() and not long):
        return {"array": series.cast(float).to_numpy(), "boolean": kind == "Boolean"}
    ordered = kind.startswith("Enum")
    if not ordered:
        text = series.dt.to_string() if series.dtype.is_temporal() else series.cast(str)
        series = text.cast(importlib.import_module("polars").Enum(text.drop_nulls().unique()))
    return _coded(series.to_physical().cast(float).to_numpy(), series.dtype.categories, ordered)


def _from_numpy(values: Any) -> Header:
    """Whatever is no real number becomes text, which a model may ignore."""
    array = np.asarray(values.toarray() if library(values) == "scipy" else values)
    if array.dtype == object and array.ndim == 1 and _are_rows(array):
        array = np.array(array.tolist())
    kind = array.dtype.kind
    missing = np.ma.getmask(values) if np.ma.isMaskedArray(values) else np.False_
    if kind == "O":
        missing = missing | np.vectorize(_is_missing, [bool])(array)
        kind = _kind_of(array[~missing])
    elif kind in "mM":
        missing = missing | np.isnat(array)
    if kind in "iu" and array.ndim == 1 and (np.abs(array[~np.broadcast_to(missing, array.shape)]) > EXACT).any():
        kind = "U"  # identifiers, which must keep their digits
    if kind in "biuf":
        numbers = np.where(missing, np.nan, array) if missing.any() else array
        return {"array": numbers.astype(float, copy=False), "boolean": kind == "b"}
    text = np.vectorize(str, [str])(array) if array.dtype == object else array.astype(str)
    levels, codes = np.unique(text, return_inverse=True)
    return _coded(np.where(missing, -1, codes.reshape(array.shape)), levels)


def _are_rows(cells: NDArray[np.object_]) -> bool:
    """Say whether the cells are lists of one length."""
    return all(isinstance(cell, list | tuple | np.ndarray) for cell in cells) and len(set(map(len, cells))) == 1


def _is_missing(cell: object) -> bool:
    return cell is None or type(cell).__name__ in ("NAType", "NaTType") or isinstance(cell, float) and cell != cell


def _kind_of(cells: NDArray[np.object_]) -> str:
    """Return the kind of NumPy type that holds them all."""
    types = set(map(type, cells))
    kinds = {"b": bool | np.bool_, "i": Integral, "f": Real | Decimal}
    return next((kind for kind, base in kinds.items() if all(issubclass(t, base) for t in types)), "O")


def _coded(codes: Any, levels: Any, ordered: bool = False) -> Header:
    return {"array": np.where(codes < 0, np.nan, codes), "levels": list(map(str, levels)), "ordered": ordered}


def frame(columns: list[Header], like: object = None) -> Any:
    """Return a table as a frame of Polars or pandas, or without either as a dict of arrays."""
    table = {c["name"]: np.array(c["text"]) if "text" in c else c["array"] for c in columns}
    for name in ("polars", "pandas") if like == "polars" else ("pandas", "polars"):
        if importlib.util.find_spec(name):
            return importlib.import_module(name).DataFrame(table)
    return table
