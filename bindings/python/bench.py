"""Prints the least times of three calls. Each includes the engine's own work, and so bounds the overhead."""

import timeit

import numpy as np
import pandas as pd

import msd

MODEL = "data x: real\nparam mu: real\nlogp = -(x - mu)^2 / 2\nmethod = sm"
random = np.random.default_rng(0)
small = pd.DataFrame({"x": random.normal(size=300)})
large = pd.DataFrame({name: random.normal(size=1_250_000) for name in "xabcdefgh"})
large["time"] = pd.date_range("2020", periods=len(large), freq="s")
objective = msd.objective(MODEL, small)

for name, call, repeats in [
    ("a fit of 300 rows", lambda: msd.fit(MODEL, small), 50),
    ("an objective and gradient", lambda: objective({"mu": 1.0}), 500),
    ("sending a 100 MB frame, and preparing one column", lambda: msd.objective(MODEL, large), 5),
]:
    print(f"{1000 * min(timeit.repeat(call, number=1, repeat=repeats)):8.2f} ms  {name}")
