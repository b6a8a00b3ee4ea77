"""Builds the engine into the wheel, for the platform that Go builds for (GOOS and GOARCH)."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The engine is static, so any C library will do.
PLATFORMS = {
    "linux/amd64": "manylinux2014_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux2014_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
    "windows/amd64": "win_amd64",
    "windows/arm64": "win_arm64",
}


class EngineHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if shutil.which("go") is None:
            raise RuntimeError("building msd needs Go (https://go.dev/dl): install it, or install a released wheel")
        root = Path(self.root).parents[1]
        platform = "/".join(subprocess.check_output(["go", "env", "GOOS", "GOARCH"], cwd=root, text=True).split())
        if platform not in PLATFORMS:
            raise RuntimeError(f"msd has no wheel for {platform}, only for {', '.join(PLATFORMS)}")
        self.folder = tempfile.TemporaryDirectory()
        build = ["go", "build", "-trimpath", "-ldflags=-s -w", "-o", self.folder.name, "./cmd/msdc"]
        subprocess.run(build, cwd=root, env={**os.environ, "CGO_ENABLED": "0"}, check=True)
        (engine,) = Path(self.folder.name).iterdir()
        build_data["force_include"] = {str(engine): f"msd/{engine.name}", str(root / "LICENSE"): "msd/LICENSE"}
        build_data["tag"], build_data["pure_python"] = f"py3-none-{PLATFORMS[platform]}", False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()
