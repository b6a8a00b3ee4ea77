import multiprocessing
import os
import pickle
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

import msd
from msd import _engine

NORMAL = "data x: real\nparam mu: real\nparam s: positive\nlogp = -(x - mu)^2 / (2 * s^2)"
MEANS = "data x: real[d]\nparam mu: real[d]\nlogp = -sum((x - mu)^2) / 2"
GROUPS = "data y: real\ngiven z: real[k]\nparam b: real[k]\nlogp = -(y - dot(b, z))^2 / 2"
BLOCK = np.random.default_rng(1).normal(3, 2, (200, 3))
X = BLOCK[:, 0]


def mean_of(x):
    return float(msd.fit(NORMAL, x).estimate["mu"])


@pytest.mark.parametrize(
    "data",
    [BLOCK, np.asfortranarray(BLOCK), BLOCK.astype(">f4"), {"x": BLOCK}, pd.DataFrame(BLOCK), pl.DataFrame(BLOCK)],
)
def test_every_container_gives_the_means(data):
    assert_allclose(msd.fit(MEANS, data).estimate["mu"], BLOCK.mean(0), rtol=1e-6)


def test_matrices_as_rows():
    x = BLOCK.reshape(100, 2, 3)
    model = "data x: real[r, c]\nparam M: real[r, c]\nlogp = -sum((x - M)^2) / 2"
    assert_allclose(msd.fit(model, x).estimate["M"], x.mean(0))


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"x": pd.array([1, None, 2, 6], "Int64"), "t": ["a", None, "b", "c"]}),
        pl.DataFrame({"x": [1, None, 2, 6], "t": ["a", None, "b", "c"]}),
        np.ma.masked_equal([1, 9, 2, 6], 9),
        [1, None, 2, 6],
    ],
)
def test_missing_values(data):
    with pytest.raises(msd.RefusedError, match=r"row 2.*drop_missing=True"):
        msd.fit(NORMAL, data)
    assert_allclose(msd.fit(NORMAL, data, drop_missing=True).estimate["mu"], 3, rtol=1e-6)


def test_the_first_category_is_the_reference():
    g = pd.Categorical(["lo", "hi"] * 100, ["lo", "unused", "hi"])
    rows = pd.DataFrame({"y": X, "g": g}, index=range(5, 205))
    fit = msd.fit(GROUPS, rows, bind={"z": [1, "factor(g)"]})
    assert_allclose(fit.estimate["b"], [X[::2].mean(), X[1::2].mean() - X[::2].mean()])
    assert_allclose(fit.predict(rows).loc[6, "mean"], X[1::2].mean(), rtol=1e-4)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_of_lists_and_decimals(make):
    unused = {"tags": [["a"] * (k % 3) for k in range(200)], "bytes": [b"\xff"] * 200}
    assert_allclose(msd.fit(MEANS, make({**unused, "x": BLOCK.tolist()})).estimate["mu"], BLOCK.mean(0))
    prices = [Decimal(f"{x:.3f}") for x in X]
    assert_allclose(mean_of(make({**unused, "x": prices})), X.round(3).mean(), rtol=1e-6)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, dict])
def test_long_text_is_sent_if_it_is_used(make):
    y, g = np.tile(X, 60), np.tile(["a", "b"], 6000)
    rows = make({"time": np.arange(12_000).astype("datetime64[ms]"), "y": y, "g": g, "h": np.repeat(["p", "q"], 6000)})
    fit = msd.fit(GROUPS, rows, bind={"z": [1, "factor(g)"]}, where="h == 'q'")
    assert fit.n == 6000
    assert_allclose(fit.estimate["b"], [X[::2].mean(), X[1::2].mean() - X[::2].mean()])
    assert_allclose(fit.predict()["mean"][-1:], X[1::2].mean(), rtol=1e-4)
    assert_array_equal(fit.sample(4)["z2"], [0, 1, 0, 1])


def test_a_const_may_be_larger_than_a_model():
    a = np.random.default_rng(2).normal(size=(300, 300))
    model = "const A = 0; const on = 0; data x: real; param m: real; logp = -(x - m - trace(A) - sum(on))^2"
    fit = msd.fit(model, X, method="sm", set={"A": a, "on": [True, False, True]})
    assert_allclose(fit.estimate["m"], X.mean() - a.trace() - 2)


def test_refusals_keep_the_place():
    with pytest.raises(msd.RefusedError, match=r"\n +\^") as caught:
        msd.fit("data x: real\nparam a: real\nlogp = a * y", X)
    assert (caught.value.line, caught.value.column) == (3, 12)
    with pytest.raises(msd.RefusedError, match="method"):
        msd.fit(NORMAL, X, metod="sm")
    with pytest.raises(msd.RefusedError, match="weights: give names of columns"):
        msd.fit(NORMAL, X, weights=np.ones(200))
    with pytest.raises(msd.RefusedError, match="bind: give names of columns"):
        msd.fit(GROUPS, {"y": X}, bind={"z": X})


@pytest.mark.filterwarnings("ignore::msd.FitWarning")
def test_a_path_takes_an_array():
    fit = msd.fit(MEANS + "\nconst l = 1\npenalty = l * sum(abs(mu))", BLOCK, path={"l": np.array([2, 1])})
    assert_allclose(fit.estimate["mu"], BLOCK.mean(0) - 1 / 2)


def test_objective_and_array_consts():
    model = "const w = 1\ndata x: real[d]\nparam mu: real[d]\nlogp = -sum(w * (x - mu)^2) / 2"
    w, mu = np.array([1.0, 2, 3]), np.ones(3)
    objective = msd.objective(model, BLOCK, method="sm", set={"w": w}, start={"mu": mu})
    value, gradient = objective(objective.start)
    assert_allclose(value, ((w * (BLOCK - mu)) ** 2).sum(1).mean() - 2 * w.sum())
    assert_allclose(gradient["mu"], -2 * w**2 * (BLOCK - mu).mean(0))


def test_an_optimiser_of_ones_own():
    objective = msd.objective(NORMAL, X, method="sm")
    found = objective.values(minimize(objective.free, objective.x0, jac=True).x)
    assert_allclose([found["mu"], found["s"]], [X.mean(), X.std()], rtol=1e-3)


def test_a_fit_outlives_the_engine(tmp_path):
    fit = msd.fit(NORMAL, X)
    assert_allclose(fit.stderr["mu"], X.std() / 200**0.5, rtol=1e-5)
    p_value = fit.test().p_value
    _engine.stop()
    assert fit.test().p_value == p_value
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.sample(5).equals(fit.sample(5))
    with pytest.raises(msd.RefusedError, match="not the data"):
        copy.attach(X + 1)
    copy.attach(X)
    copy.plot().save(tmp_path / "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    fit.save(tmp_path / "fit.json")
    assert_allclose(msd.load(tmp_path / "fit.json").covariance, fit.covariance)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_threads_and_forks():
    with ThreadPoolExecutor(3) as threads:
        assert_allclose(list(threads.map(mean_of, BLOCK.T)), BLOCK.mean(0), rtol=1e-6)
    with multiprocessing.get_context("fork").Pool(2) as processes:
        assert_allclose(processes.map(mean_of, BLOCK.T), BLOCK.mean(0), rtol=1e-6)


@pytest.fixture
def ctrl_c():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts by ignoring it.
    timer = threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    yield
    timer.cancel()
    signal.signal(signal.SIGINT, previous)


def test_interrupt(ctrl_c):
    with pytest.raises(msd.Interrupted):
        msd.study(NORMAL, {"mu": 0, "s": 1}, n=10_000, replicates=100_000)
    assert_allclose(mean_of(X), X.mean(), rtol=1e-6)


def test_other_commands():
    assert_allclose(msd.posterior(NORMAL, X).mean["mu"], X.mean(), atol=0.05)
    narrow = "data x: real\nparam mu: real\nlogp = -(x - mu)^2"
    assert msd.compare({"narrow": narrow, "free": NORMAL}, X).best == "free"
    study = msd.study(NORMAL, {"mu": 0, "s": 1}, n=[20, 40], replicates=5, methods="sm")
    assert set(study.table()["n"]) == {20, 40}
    assert "<svg" in study.plot().svg


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_examples_in_the_manual(page):
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", Path(page).read_text())
    assert blocks
    exec("\n".join(blocks), {})


def test_notebook(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(Path(msd.__file__).parents[1]))
    notebook = nbformat.read("examples/tour.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = {kind for cell in notebook.cells for output in cell.get("outputs", []) for kind in output.get("data", {})}
    assert {"text/html", "image/svg+xml"} <= shown
    assert "<th>sigma</th>" in notebook.cells[1].outputs[0].data["text/html"]
