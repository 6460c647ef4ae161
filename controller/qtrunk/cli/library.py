"""`qtrunk library`: checks, builds, signs and inspects cipher modules."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from qtrunk.errors import QtrunkError

PASSPHRASE_VARIABLE = "QTRUNK_SIGNER_PASSPHRASE"

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_folders = click.argument("folders", nargs=-1, type=_FOLDER)


@click.group("library")
def command() -> None:
    """Check, build, sign and inspect cipher modules."""


def _require_checkout() -> None:
    from qtrunk_fpga.paths import RTL

    if not RTL.is_dir():
        raise QtrunkError("this needs the RTL and Verilator: run it in a checkout of qtrunk")


def _each(folders: Sequence[Path], act: Callable[[Path], str | None], workers: int = 1) -> None:
    """Acts on every folder, also after one has failed, and prints what `act` returns."""
    from concurrent.futures import ThreadPoolExecutor

    from qtrunk_fpga.verilate import BuildError

    failures = []
    pool = ThreadPoolExecutor(workers)
    try:
        for folder, result in [(folder, pool.submit(act, folder)) for folder in folders]:
            try:
                if line := result.result():
                    click.echo(line)
            except BuildError as error:
                click.echo(error, err=True)
                failures.append(f"{folder}: the RTL was refused, as shown above")
            except OSError as error:
                failures.append(f"{error.filename or folder}: {error.strerror}")
            except QtrunkError as error:
                failures.append(f"{error}" if str(folder) in str(error) else f"{folder}: {error}")
    finally:
        pool.shutdown(cancel_futures=True)
    if failures:
        raise QtrunkError("; ".join(failures))


def built_modules(folders: Sequence[Path]) -> list[Path]:
    """Each folder is one built module, or a library of them."""
    from qtrunk.library.manifest import MANIFEST_FILE
    from qtrunk.library.store import module_folders
    from qtrunk_fpga.module_build import LIBRARY

    modules = []
    for folder in folders or [LIBRARY]:
        found = [folder] if (folder / MANIFEST_FILE).exists() else module_folders(folder)
        if not found:
            raise QtrunkError(f"{folder} holds no built module: see `qtrunk library build`")
        modules += found
    return modules


def ask_passphrase(confirm: bool = False) -> str:
    return os.environ.get(PASSPHRASE_VARIABLE) or str(
        click.prompt("Passphrase", hide_input=True, confirmation_prompt=confirm, err=True)
    )


@command.command()
@_folders
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The library that gets a folder for each module.  [default: build/library, or "
    "build/vcu108/library]",
)
@click.option(
    "--target",
    type=click.Choice(["sim", "vcu108"], case_sensitive=False),
    default="sim",
    show_default=True,
    help="The simulated board, or the card, which takes Vivado and hours.",
)
def build(folders: Sequence[Path], out: Path | None, target: str) -> None:
    """Build modules, by default those in bitstream-library/."""
    _require_checkout()
    from qtrunk_fpga import module_build, shell
    from qtrunk_fpga.module import Module, shipped_folders
    from qtrunk_fpga.vcu108.vivado import Static

    library = out or module_build.library_of(target)
    static = None if target == "sim" else Static.build()
    identity = shell.build_identity()
    names: dict[str, Path] = {}

    def build_one(folder: Path) -> str:
        module = Module.read(folder)
        if (other := names.setdefault(module.name, module.folder)) != module.folder:
            raise QtrunkError(f"the module in {other} is also named {module.name}")
        if static:
            changed = module_build.build_for_card(module, static, library)
        else:
            changed = module_build.build(module, identity, library)
        return f"{library / module.name}: {'built' if changed else 'up to date'}"

    # One Vivado takes all cores, and much of the memory.
    workers = 1 if static else len(os.sched_getaffinity(0))
    _each(folders or shipped_folders(), build_one, workers)


@command.command()
@_folders
def lint(folders: Sequence[Path]) -> None:
    """Run Verilator's -Wall on modules, by default those in bitstream-library/."""
    _require_checkout()
    from qtrunk_fpga import verilate
    from qtrunk_fpga.module import TOP, Module, shipped_folders

    _each(folders or shipped_folders(), lambda path: verilate.lint(TOP, Module.read(path).sources))


@command.command()
@click.argument("folder", type=_FOLDER)
@click.option("--seed", type=click.IntRange(min=0), help="Of the random cells.  [default: 1]")
@click.option("--vectors", type=_FOLDER, help="Where reference.py finds published vectors.")
def check(folder: Path, seed: int | None, vectors: Path | None) -> None:
    """Run the conformance bench on the module in FOLDER."""
    _require_checkout()
    from qtrunk_fpga import conformance
    from qtrunk_fpga.conformance.line_rate import CLOCK_HZ
    from qtrunk_fpga.module import Module

    def time(cycles: int) -> str:
        return f"{cycles:>5} cycles, {cycles / CLOCK_HZ * 1e9:.0f} ns"

    def check_one(folder: Path) -> str:
        click.echo(f"Compiling and simulating {Module.read(folder).name}", err=True)
        report = conformance.check(folder, seed=seed, vectors=vectors)
        figures = {
            **{
                f"Latency, {size} bytes alone": time(n) for size, n in report.latency_cycles.items()
            },
            "Latency at 100G, worst": time(report.loaded_latency_cycles),
            "Payload bits per clock": f"{report.bits_per_clock:>5.0f} each way, at most",
            "Loading a key": time(report.key_cycles),
            "Beats under pause": f"{report.pause_beats:>5}",
            "Vectors from files": f"{report.vectors:>5}",
        }
        lines = [f"  {name:<28}{value}" for name, value in figures.items()]
        return "\n".join([f"{folder} conforms, and keeps up with 100G. Simulated:", *lines])

    _each([folder], check_one)


@command.command()
@click.argument("key", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--encrypt", is_flag=True, help=f"Use a passphrase, or {PASSPHRASE_VARIABLE}.")
def keygen(key: Path, encrypt: bool) -> None:
    """Make a signer: the private KEY, and beside it a .pub file for the agents."""
    from qtrunk.library import signing

    public = key.with_suffix(".pub")
    if public == key:
        raise QtrunkError(f"{key} would be the public key: give the private key another name")
    made = signing.new_key(key, public, ask_passphrase(confirm=True) if encrypt else "")
    signer = signing.fingerprint(signing.signer_of(made.public_key()))
    click.echo(f"Signer {signer}: keep {key} secret, and name {public} in each agent's [library].")


@command.command()
@_folders
@click.option("--key", type=_FILE, help="The signer's private key.")
@click.option("--signature", type=_FILE, help="Or a DER signature of manifest.json by --signer.")
@click.option("--signer", type=_FILE, help="The public key that goes with --signature.")
def sign(
    folders: Sequence[Path], key: Path | None, signature: Path | None, signer: Path | None
) -> None:
    """Sign built modules, by default those in build/library/."""
    from functools import partial

    from qtrunk.library import Bundle, signing
    from qtrunk.library.bundle import read_bounded, write_atomically
    from qtrunk.library.manifest import MAX_SIGNATURE_BYTES, SIGNATURE_FILE

    if key and not (signature or signer):
        seal = partial(signing.sign, key=signing.load_key(key, ask_passphrase))
    elif signature and signer and not key:
        der = read_bounded(signature, MAX_SIGNATURE_BYTES)
        seal = partial(signing.attach, signer=signing.load_signers(signer)[0], signature=der)
    else:
        raise click.UsageError("give either --key, or --signature with --signer")

    def sign_one(folder: Path) -> str:
        write_atomically(folder / SIGNATURE_FILE, seal(Bundle.read(folder)).signature)
        return f"{folder}: signed"

    _each(built_modules(folders), sign_one)


@command.command()
@_folders
@click.option(
    "--signer", "keys", type=_FILE, multiple=True, required=True, help="A trusted public key."
)
@click.option("--shell", metavar="IDENTITY", help="The shell build that the modules must fit.")
def verify(folders: Sequence[Path], keys: Sequence[Path], shell: str | None) -> None:
    """Verify signed modules, by default those in build/library/."""
    from qtrunk.library import Bundle, signing

    signers = [signer for path in keys for signer in signing.load_signers(path)]

    def verify_one(folder: Path) -> str:
        manifest = signing.verify(Bundle.read(folder), signers)
        if shell and manifest.target.shell != shell.lower():
            raise QtrunkError(f"the module was built for another shell, {manifest.target.shell}")
        return f"{folder}: {manifest.name} version {manifest.version} is verified"

    _each(built_modules(folders), verify_one)


@command.command("list")
@_folders
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def list_modules(folders: Sequence[Path], as_json: bool) -> None:
    """List built modules, by default those in build/library/. This verifies nothing."""
    from qtrunk.library import Entry

    rows = [
        {
            "name": entry.manifest.name,
            "version": entry.manifest.version,
            "ciphers": [cipher.name for cipher in entry.manifest.ciphers],
            "board": entry.manifest.target.board,
            "shell": entry.manifest.target.shell,
            "signer": entry.signer,
        }
        for entry in map(Entry.read, built_modules(folders))
    ]
    if as_json:
        click.echo(json.dumps(rows, indent=2))
        return

    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(key.upper(), overflow="fold") for key in rows[0]), box=None)
    table.pad_edge = False
    for row in rows:
        cells = [value or "unsigned" for value in row.values()]
        table.add_row(*("\n".join(cell) if isinstance(cell, list) else str(cell) for cell in cells))
    Console().print(table)
