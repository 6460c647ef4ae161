"""Runs one fuzz target for an amount of processor time: run.py PROGRAM TARGET SECONDS."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def main(program: str, target: str, seconds: str) -> None:
    folder = Path("build/fuzz", target)
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    options = ["-print_final_stats=1", "-max_len=4096", "-timeout=120"]
    command = [program, *options, f"-artifact_prefix={folder}/", str(folder / "corpus")]
    with (folder / "log").open("w") as log:
        fuzzer = subprocess.Popen(command, stderr=log, env=os.environ | {"QTRUNK_FUZZ": target})
    spent = 0.0
    while fuzzer.poll() is None and (spent := processor_seconds(fuzzer.pid)) < float(seconds):
        time.sleep(1)
    fuzzer.send_signal(signal.SIGUSR1)
    fuzzer.wait()
    text = (folder / "log").read_text(errors="replace")
    if fuzzer.returncode != 0:
        sys.exit(f"{text[-3000:]}\nfuzz {target}: failed after {spent:.0f} s; see {folder}")
    runs = re.findall(r"number_of_executed_units: (\d+)", text)[-1]
    edges = re.findall(r"cov: (\d+)", text)[-1]
    print(f"fuzz {target}: {int(runs):,} inputs in {spent:.0f} s of processor time, {edges} edges")


if __name__ == "__main__":
    main(*sys.argv[1:])
