"""Fills the wheel with an installation of Halyard, which pip unpacks into the environment's prefix."""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class InstallHook(BuildHookInterface[Any]):
    """Runs `cargo xtask install`. A wheel cannot hold links, so they become copies."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if sys.platform != "linux":
            sys.exit("Halyard runs on Linux only")
        cargo = shutil.which("cargo")
        if cargo is None:
            sys.exit("Building Halyard needs Rust's cargo on PATH; install it with rustup")
        self.staging = tempfile.TemporaryDirectory(prefix="halyard-wheel-")
        prefix = Path(self.staging.name, "prefix")
        install = [cargo, "xtask", "install", "--prefix", str(prefix)]
        if subprocess.run(install, cwd=self.root, check=False).returncode != 0:
            sys.exit("cargo could not build Halyard; its messages are above")

        copies = shutil.copytree(prefix, prefix.with_name("copies"))
        files = (path for path in copies.rglob("*") if path.is_file())
        build_data["shared_data"] = {str(file): str(file.relative_to(copies)) for file in files}
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.staging.cleanup()
