"""Installs the programs of conda.txt into a prefix, with no root and no conda.

Usage: install.py FOLDER [PACKAGE[=VERSION]...]. The packages, if given, are the only ones wanted,
and one without a version takes that of conda.txt.
"""

from __future__ import annotations

import asyncio
import os
import subprocess
import sys
import tempfile
from pathlib import Path

RATTLER = "py-rattler==0.30.0"


def fetch_installer(target: Path) -> None:
    """Puts py-rattler in `target`, using the pip of a throw-away environment."""
    with tempfile.TemporaryDirectory() as scratch:
        made = subprocess.run([sys.executable, "-m", "venv", scratch], capture_output=True)
        python = f"{scratch}/bin/python" if made.returncode == 0 else sys.executable
        command = [python, "-m", "pip", "install", "--quiet", "--upgrade", "--target", str(target)]
        if subprocess.run([*command, RATTLER]).returncode != 0:
            sys.exit(
                f"setup: could not install {RATTLER}. It needs network access, and a python3 "
                "with its venv or pip module (Debian and Ubuntu: python3-venv)."
            )


async def install_programs(prefix: Path, cache: Path, only: list[str]) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    lines = Path(__file__).with_name("conda.txt").read_text().splitlines()
    pinned = {line.partition("=")[0]: line for line in lines if line and not line.startswith("#")}
    specs = [pinned.get(package, package) for package in only or pinned]
    print(f"setup: resolving {', '.join(specs)}", flush=True)
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=cache / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) // 10**6
    print(f"setup: installing {len(records)} packages ({megabytes} MB)", flush=True)
    await install(records, prefix, cache_dir=cache / "packages", show_progress=os.isatty(2))


def main() -> None:
    tools = Path(sys.argv[1]).resolve()
    fetch_installer(tools / "installer")
    sys.path.insert(0, str(tools / "installer"))
    asyncio.run(install_programs(tools / "env", tools / "cache", sys.argv[2:]))
    # The installer's worker threads can abort the interpreter while it shuts down.
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
