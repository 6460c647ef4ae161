"""The simulated figures of docs/performance.md: `python -m qtrunk_fpga.measure table|sizes`."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

from qtrunk_fpga import sim

CIPHERS = ("aes-256-gcm", "camellia-256-gcm", "ascon-aead128")
SIZES = ("64", "65", "512", "1518", "1521", "2048", "imix", "random", "9000")


def frames_in(microseconds: int, size: str) -> int:
    mean = {"imix": 362, "random": 793}.get(size) or int(size)
    return microseconds * 1250 // (mean + 20)


def full_load(cipher: str, size: str, microseconds: int, *more: object) -> sim.Report:
    frames = frames_in(microseconds, size)
    return sim.report("--cipher", cipher, "--frame-size", size, "--frames", frames, *more)


def row(label: str, result: sim.Report) -> str:
    latency = result["latency_ns"]
    peak = max(max(quarters) for quarters in result["peak_buffer_bytes"].values())
    return (
        f"| {label} | {result['goodput_gbps']:.2f} | {result['lost_frames']} "
        f"| {latency['p50']} | {latency['max']} | {peak} | {sim.growth(result)} |"
    )


def table(pool: ThreadPoolExecutor) -> bool:
    """Two simulated milliseconds for each row."""
    rekey = ("--rekey-every-us", 50)
    runs = [(f"{cipher}, {size}", cipher, size, ()) for cipher in CIPHERS for size in SIZES]
    variants = (*rekey, "--switch-to", "aes-128-gcm", "--alternate")
    jobs: list[tuple[str, str, str, tuple[object, ...]]] = [
        *runs,
        *((f"{cipher}, 1522, one port", cipher, "1522", ("--ports", 1)) for cipher in CIPHERS),
        ("aes-256-gcm, 1518, a key every 50 µs", CIPHERS[0], "1518", rekey),
        ("AES-256 and AES-128 in turn every 50 µs, imix", CIPHERS[0], "imix", variants),
    ]
    print(
        "| Simulated | Gb/s | Lost | Median ns | Max ns | Peak buffer | Growth |\n"
        + "|---" * 7
        + "|"
    )
    results = pool.map(lambda job: full_load(job[1], job[2], 2000, *job[3]), jobs)
    lossless = True
    for (label, _, size, _), result in zip(jobs, results, strict=True):
        print(row(label, result), flush=True)
        lossless &= size == "9000" or not any(sim.faults(result))
    return lossless


def sizes(pool: ThreadPoolExecutor, cipher: str, first: int, step: int) -> bool:
    """Sizes up to 1,522 at full load, for 150 simulated microseconds each."""
    limit = None if cipher.startswith("ascon") else sim.FULL_LOAD_LATENCY_NS
    every = range(first, 1523, step)
    results = pool.map(lambda size: full_load(cipher, str(size), 150), every)
    worst_latency, worst_growth, passed = (0, 0), (0, 0), True
    for size, result in zip(every, results, strict=True):
        worst_latency = max(worst_latency, (result["latency_ns"]["max"], size))
        worst_growth = max(worst_growth, (sim.growth(result), size))
        faults = list(sim.faults(result, limit))
        if sim.growth(result) > sim.SETTLED_WITHIN_BYTES:
            faults.append(f"a buffer grew by {sim.growth(result)} bytes")
        if faults:
            passed = False
            print(f"{cipher}, {size} bytes: {', '.join(faults)}", flush=True)
    print(
        f"{cipher}, {len(every)} sizes, simulated: latency at most {worst_latency[0]} ns "
        f"(size {worst_latency[1]}), growth at most {worst_growth[0]} bytes "
        f"(size {worst_growth[1]})"
    )
    return passed


def main() -> None:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        match sys.argv[1:]:
            case ["table"]:
                passed = table(pool)
            case ["sizes", cipher, first, step]:
                passed = sizes(pool, cipher, int(first), int(step))
            case _:
                sys.exit("usage: table | sizes CIPHER FIRST STEP")
    sys.exit(0 if passed else "a target was missed")


if __name__ == "__main__":
    main()
