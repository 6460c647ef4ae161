"""Runs the experiment's parts, one after another."""

from collections.abc import Iterator, Mapping

from qtrunk.errors import QtrunkError
from qtrunk.library.store import Entry, module_folders
from qtrunk_experiment import changes, goodput, keys, link, published, spans
from qtrunk_experiment.results import Result, select
from qtrunk_experiment.settings import KEY_BITS, USUAL_CIPHER, USUAL_FRAME_SIZE, Settings
from qtrunk_fpga.module_build import LIBRARY
from qtrunk_lab.bench.measure import temporary_lab
from qtrunk_lab.options import NODES, Options

_PLENTY_BPS = 1e8
_SAMPLE_INTERVAL_S = 0.25


def built_ciphers() -> dict[str, str]:
    """Each cipher's module; those that protect come first."""
    manifests = [Entry.read(folder).manifest for folder in module_folders(LIBRARY)]
    if len(manifests) < 3:
        raise QtrunkError("the experiment needs the simulated boards: in a checkout, `make setup`")
    manifests.sort(key=lambda manifest: not manifest.ciphers[0].strength_bits)
    return {
        cipher.name: manifest.name
        for manifest in manifests
        for cipher in sorted(manifest.ciphers, key=lambda cipher: cipher.name)
    }


def _one_link(engine: str, settings: Settings, modules: Mapping[str, str]) -> Iterator[Result]:
    options = Options(
        engine=engine,
        key_rate=_PLENTY_BPS,
        sample_interval_s=_SAMPLE_INTERVAL_S,
        unprotected=NODES,
    )
    with temporary_lab(options) as lab:
        lab.api.patch(link.LINK, {"rekey_interval_s": 0})
        yield from changes.change_times(lab, settings, modules)
        yield from keys.install_times(lab, settings)
        yield keys.highest_use(lab, settings)
        yield from link.frame_counts(lab)


def _volumes(results: list[Result]) -> list[Result]:
    [ours] = select(results, "goodput", cipher=USUAL_CIPHER, frame_size=USUAL_FRAME_SIZE)
    [theirs] = select(results, "goodput", cipher="aes-256", platform=published.PLATFORM)
    return [
        spans.volume_per_key(theirs, rate.value / KEY_BITS, rate)
        for rate in select(results, "key_rate", platform=published.PLATFORM)
    ] + [
        spans.volume_per_key(ours, use.value, use)
        for use in select(results, "key_use")
        if use.platform != published.PLATFORM
    ]


def run(settings: Settings, modules: Mapping[str, str], results: list[Result]) -> None:
    """Adds to `results` as it goes, so that a failure or an interruption keeps what was done."""
    results += published.results()
    results += changes.board_load_times()
    results += goodput.goodput(settings)
    results += goodput.board_install_time(settings)
    for engine in ("rtl", "cpu"):
        results += _one_link(engine, settings, modules)
    # With next to no keys in store, a link can use only what its path makes meanwhile.
    with temporary_lab(Options(engine="cpu", initial_keys=2, traffic=False)) as lab:
        results += spans.key_use(lab, settings)
    results += _volumes(results)
