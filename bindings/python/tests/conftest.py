import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def engine(tmp_path_factory):
    """Build the engine, unless MSD_ENGINE names one, and work in the root of the repository."""
    os.chdir(Path(__file__).parents[3])
    if "MSD_ENGINE" not in os.environ:
        path = tmp_path_factory.mktemp("engine") / "msdc"
        subprocess.run(["go", "build", "-o", path, "./cmd/msdc"], check=True)
        os.environ["MSD_ENGINE"] = str(path)
