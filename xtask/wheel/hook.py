"""Fills the wheel with an installation of Halyard, which pip unpacks into the environment's prefix."""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Commands that are only another name for one.
SYNONYMS = {"mpirun": "mpiexec", "mpic++": "mpicxx", "mpif90": "mpifort", "mpif77": "mpifort"}


def replace_synonyms(prefix: Path) -> None:
    """Turns the links that a short text can replace into that, so that they need not be copied."""
    for name, command in SYNONYMS.items():
        script = prefix / "bin" / name
        script.unlink()
        script.write_text(f'#!/bin/sh\npath=$(readlink -f -- "$0")\nexec "${{path%/*}}/{command}" "$@"\n')
        script.chmod(0o755)
    for link in list(prefix.glob("lib/lib*.so")):
        soname = link.readlink().name
        # These stay libraries, since programs open them with dlopen.
        if not soname.startswith(link.name) and link.name != "libmpich.so":
            link.unlink()
            link.write_text(f"INPUT({soname})\n")


def replace_aliases(prefix: Path) -> None:
    """Turns each other name of a library into an empty library that needs it.

    A copy would add megabytes, and a program that used both names would load both, each with its own state.
    """
    for link in [path for path in prefix.glob("lib/lib*.so.*") if path.is_symlink()]:
        library = link.resolve()
        link.unlink()
        flags = ["-shared", "-nostdlib", f"-Wl,-soname,{link.name},-rpath,$ORIGIN,--no-as-needed"]
        if subprocess.run(["cc", *flags, library, "-o", link], check=False).returncode != 0:
            sys.exit(f"cc could not link {link.name}; its messages are above")


class InstallHook(BuildHookInterface[Any]):
    """Runs `cargo xtask install`. A wheel cannot hold links, so they become copies, scripts or stand-ins."""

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

        replace_synonyms(prefix)
        replace_aliases(prefix)
        copies = shutil.copytree(prefix, prefix.with_name("copies"))
        files = (path for path in copies.rglob("*") if path.is_file() and path.name != ".lock")
        build_data["shared_data"] = {str(file): str(file.relative_to(copies)) for file in files}
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.staging.cleanup()
