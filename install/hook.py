"""The build hook that puts the Rust programs and the generated modules into a wheel.

It builds with the pinned tools of `make setup`, so a site needs no Rust of its own. An editable
install, which `make setup` itself makes, builds nothing.
"""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ALL_PROGRAMS = ".tools/conda.stamp"
NEEDED_PROGRAMS = ("python", "uv", "rust", "patchelf", "nodejs")


class WheelHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        if sys.platform != "linux" or shutil.which("make") is None:
            sys.exit("qtrunk: building the agent needs Linux and the program make")
        if Path(self.root, ALL_PROGRAMS).exists():
            self._run("make", "wheel-contents")
        else:
            self._run(sys.executable, "toolchain/install.py", ".tools", *NEEDED_PROGRAMS)
            self._run("make", f"--assume-old={ALL_PROGRAMS}", "wheel-contents")
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-linux_{platform.machine()}"
        programs = Path(self.root, "build/wheel").iterdir()
        build_data["shared_scripts"] = {f"build/wheel/{p.name}": p.name for p in programs}

    def _run(self, *command: str) -> None:
        # pip isolates this build through PYTHONPATH, which would blind the other interpreter.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        if subprocess.run(command, cwd=self.root, env=environment).returncode != 0:
            sys.exit(f"qtrunk: `{' '.join(command)}` failed; its output is above")
