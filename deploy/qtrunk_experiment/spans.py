"""The keys that a link gets from each path of the ring, and the traffic that each key covers."""

from collections.abc import Iterator

from qtrunk_experiment.link import LINK, await_link, keys_per_s
from qtrunk_experiment.results import Kind, Result
from qtrunk_experiment.settings import Settings
from qtrunk_lab.lab import Lab

_ALL_THAT_THE_PATH_MAKES = {"rekey_interval_s": "auto", "key_reserve": 0}


def _use(lab: Lab, links: list[str], settings: Settings, title: str) -> Iterator[Result]:
    for link in links:
        lab.api.patch(link, _ALL_THAT_THE_PATH_MAKES)
    for link, rate in zip(links, keys_per_s(lab, links, settings.window_s, title), strict=True):
        found = lab.api.get(link)
        path = "+".join(found["qkd_path"])
        yield Result(
            "key_rate", Kind.CALCULATED, "emulator", found["key_rate_bps"], "b/s", path=path
        )
        yield Result("key_use", Kind.MEASURED, lab.options.engine, rate, "keys/s", path=path)


def key_use(lab: Lab, settings: Settings) -> Iterator[Result]:
    """A link on each span, and then the first link alone, the long way round."""
    others = [
        f"/v1/links/{lab.api.post('/v1/links', {'nodes': pair})['id']}"
        for pair in lab.options.pairs[1:]
    ]
    yield from _use(lab, [LINK, *others], settings, "Keys on each span")
    for link in others:
        lab.api.delete(link)
    [direct] = lab.api.get(LINK)["qkd_path"]
    lab.api.post(f"/v1/qkd/spans/{direct}/stop")
    await_link(lab, LINK, "another path", lambda link: len(link["qkd_path"]) > 1)
    yield from _use(lab, [LINK], settings, "Keys over two spans")


def volume_per_key(goodput: Result, keys_per_second: float, source: Result) -> Result:
    """`source` is the figure that gave the rate of keys."""
    return Result(
        "volume_per_key",
        Kind.CALCULATED,
        source.platform,
        goodput.value * 1000 / 8 / keys_per_second,
        "MB",
        path=source.path,
        note=f"{goodput.kind} goodput over {source.kind} {source.quantity}",
    )
