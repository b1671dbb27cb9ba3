"""Fills the wheel with what scripts/install makes, so that pip lays it out in the environment's own prefix.

scripts/package has made the installation already, and gives it in WHEEL_PREFIX and its tag in WHEEL_PLATFORM.
"""

import os
import subprocess
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class InstallHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = TemporaryDirectory()
        prefix = Path(os.environ.get("WHEEL_PREFIX", self.scratch.name))
        if "WHEEL_PREFIX" not in os.environ:
            subprocess.run([Path(self.root, "scripts/install"), prefix], check=True)
        files = (path for path in prefix.rglob("*") if path.is_file())
        build_data["shared_data"] = {str(file): str(file.relative_to(prefix)) for file in files}
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + os.environ.get("WHEEL_PLATFORM", sysconfig.get_platform().replace("-", "_"))

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
