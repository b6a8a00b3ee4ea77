# What the tests of the Python package need.
channels: [conda-forge]
dependencies: [python=3.12, numpy=2, pandas=3, polars=1, pyarrow, scipy, pytest, ruff=0.16, mypy=1.20, pandas-stubs, hatchling, pip, nbclient, ipykernel, dask, distributed]
