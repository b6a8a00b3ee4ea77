"""Fits and studies on a cluster of worker processes give what one machine does."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster

import msd

STUDENT = "data x: real\nparam mu: real\nparam sigma: positive\nlogp = -3 * log(1 + ((x - mu) / sigma)^2 / 5)"
LINE = "data x: real\ngiven z: real[k]\nparam b: real[k]\nlogp = -(x - dot(b, z))^2 / 2"


@pytest.fixture(scope="module")
def client() -> Iterator[Client]:
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        yield client


def sorted_rows(n: int) -> pd.DataFrame:
    x = np.sort(5 + 2 * np.random.default_rng(1).standard_t(5, n))
    return pd.DataFrame({"x": x})


def partitioned(rows: pd.DataFrame) -> Any:
    """Cut the rows into partitions of unequal sizes, of which the first and another are empty."""
    n = len(rows)
    cuts = [0, 0, n // 100, n // 3, n // 3, n]
    return dd.from_delayed(
        [dask.delayed(rows.iloc[a:b]) for a, b in zip(cuts, cuts[1:], strict=False)], meta=rows.iloc[:0]
    )


def assert_same(got: Any, want: Any, within: float = 0.01) -> None:
    for name, stderr in want.stderr.items():
        assert np.all(np.abs(got.estimate[name] - want.estimate[name]) <= within * stderr), name
        assert np.all(np.abs(got.stderr[name] - stderr) <= within * stderr), name


@pytest.mark.filterwarnings("ignore:each row is correlated")
@pytest.mark.parametrize("method", ["sm", "cd"])
def test_sorted_and_empty_partitions(client: Client, method: str) -> None:
    rows = sorted_rows(150_000)  # more than the pilot holds
    assert_same(msd.fit(STUDENT, partitioned(rows), method=method), msd.fit(STUDENT, rows, method=method))


def test_clusters_that_reach_across_partitions(client: Client) -> None:
    rows = sorted_rows(30_000)
    rows["school"] = [f"s{k}" for k in (rows.x * 5).round().astype(int) % 40]
    assert_same(msd.fit(STUDENT, partitioned(rows), cluster="school"), msd.fit(STUDENT, rows, cluster="school"))


@pytest.mark.filterwarnings("ignore:each row is correlated")
def test_levels_that_differ_between_partitions(client: Client) -> None:
    rows = sorted_rows(30_000)  # enough for text to be withheld at first
    rows["g"] = pd.cut(rows.x, [-np.inf, 4, 6, np.inf], labels=["low", "middle", "high"])
    rows["h"] = np.tile(["a", "b"], 15_000)
    bind = {"z": "[1, factor(g), factor(h)]"}
    assert_same(msd.fit(LINE, partitioned(rows), method="sm", bind=bind), msd.fit(LINE, rows, method="sm", bind=bind))


def test_array(client: Client) -> None:
    model = "data x: real[2]\nparam mu: real[2]\nlogp = -sum((x - mu)^2) / 2"
    rows = np.random.default_rng(2).normal(size=(2000, 2))
    fit = msd.fit(model, da.from_array(rows, chunks=(700, 1)), method="sm")
    np.testing.assert_allclose(fit.estimate["mu"], rows.mean(axis=0))


def die_in_fourth_round(rows: pd.DataFrame, log: str) -> pd.DataFrame:
    with open(log, "a") as file:
        file.write(".")
    if os.path.getsize(log) == 4:
        os._exit(1)
    return rows


@pytest.mark.filterwarnings("ignore:each row is correlated")
def test_worker_killed_in_mid_fit(client: Client, tmp_path: Path) -> None:
    rows, log = sorted_rows(4000), tmp_path / "readings"
    parts = [dask.delayed(rows[:2500]), dask.delayed(die_in_fourth_round)(rows[2500:], str(log))]
    before = set(client.nthreads())
    fit = msd.fit(STUDENT, dd.from_delayed(parts, meta=rows[:0]), method="sm")
    assert before - set(client.nthreads()), "a worker died"
    assert_same(fit, msd.fit(STUDENT, rows, method="sm"))


def fail_once(rows: pd.DataFrame, mark: Path) -> pd.DataFrame:
    if not mark.exists():
        mark.touch()
        raise msd.EngineError("as if it were killed")
    return rows


def test_a_failed_task_is_repeated(client: Client, tmp_path: Path) -> None:
    rows = sorted_rows(600).sample(frac=1, random_state=1)
    frame = dd.from_delayed([dask.delayed(fail_once)(rows, tmp_path / "failed")], meta=rows[:0])
    assert_same(msd.fit(STUDENT, frame), msd.fit(STUDENT, rows))


@pytest.mark.filterwarnings("ignore:each row is correlated")
def test_kernel_method_shuffles_sorted_partitions(client: Client) -> None:
    rows = sorted_rows(6000)
    with pytest.warns(msd.FitWarning, match="shuffled"):
        fit = msd.fit(STUDENT, partitioned(rows), method="ksd")
    assert_same(fit, msd.fit(STUDENT, rows, method="ksd", statistic="incomplete"), within=3)  # Each has its own blocks.


def test_refusal_names_the_partition(client: Client) -> None:
    rows = sorted_rows(600)
    rows.loc[500, "x"] = np.nan
    with pytest.raises(msd.RefusedError, match=r"partition 4.*drop_missing"):
        msd.fit(STUDENT, partitioned(rows))


def test_other_commands_do_not_gather_the_rows() -> None:
    with pytest.raises(msd.RefusedError, match="compute"):
        msd.posterior(STUDENT, partitioned(sorted_rows(600)))


def test_study(client: Client) -> None:
    design: dict[str, Any] = {
        "at": {"mu": 0, "sigma": 1},
        "n": 100,
        "replicates": 12,
        "methods": ["sm"],
        "generate": "t(5)",
    }
    pd.testing.assert_frame_equal(
        msd.study(STUDENT, client=client, **design).table(), msd.study(STUDENT, **design).table()
    )
