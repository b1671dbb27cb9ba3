"""Fills the wheel with what scripts/install makes, so that pip lays it out in the environment's own prefix."""

import subprocess
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class InstallHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.prefix = TemporaryDirectory()
        subprocess.run([Path(self.root, "scripts/install"), self.prefix.name], check=True)
        files = (path for path in Path(self.prefix.name).rglob("*") if path.is_file())
        build_data["shared_data"] = {str(file): str(file.relative_to(self.prefix.name)) for file in files}
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.prefix.cleanup()
