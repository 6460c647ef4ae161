"""The controller's replies, laid out for people. What they hold is never read as markup."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.table import Column, Table
from rich.text import Text

_COLOURS = {
    **dict.fromkeys(("secured", "up", "active"), "green"),
    **dict.fromkeys(("starved", "off"), "yellow"),
    **dict.fromkeys(("blocked", "down", "cut", "no_key"), "red"),
}


def printable(text: object) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def rate(bits_per_s: float | None) -> str:
    if bits_per_s is None:
        return "-"
    for scale, unit in ((1e9, "Gb/s"), (1e6, "Mb/s"), (1e3, "kb/s")):
        if bits_per_s >= max(scale, 10_000):  # key rates read best in full
            return f"{bits_per_s / scale:.1f} {unit}"
    return f"{bits_per_s:.0f} b/s"


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    table = Table(*(Column(name, overflow="fold") for name in headings), box=None, pad_edge=False)
    table.padding = (0, 1, 0, 0) if len(headings) > 7 else (0, 1)
    for row in rows:
        table.add_row(
            *(
                Text(printable(cell), style=_COLOURS.get(str(cell), "") if name == "STATE" else "")
                for name, cell in zip(headings, row, strict=True)
            )
        )
    return table


def _frames(link: Any) -> tuple[str, str]:
    """Frames delivered, and test frames that were lost, damaged or reordered."""
    traffic = link["traffic"]
    if traffic is None:
        return "-", "-"
    lost = traffic["lost_frames"] + traffic["corrupt_frames"] + traffic["reordered_frames"]
    # Without test frames nothing counts losses on the line, so only the engines' drops show.
    return str(traffic["delivered_frames"]), str(
        lost if traffic["checked_frames"] else traffic["dropped_frames"]
    )


def _path(link: Any) -> str:
    return "+".join(link["qkd_path"]) or "-"


def links(rows: Iterable[Any]) -> Table:
    return _table(
        ("LINK", "STATE", "CIPHER", "KEYS", "PATH", "GOODPUT", "DELIVERED", "LOST"),
        (
            (
                *(link[name] for name in ("id", "state", "cipher", "keys_consumed")),
                _path(link),
                rate(link["goodput_bps"]),
                *_frames(link),
            )
            for link in rows
        ),
    )


def reasons(rows: Iterable[Any]) -> list[Text]:
    """A line for each link or node that has something to say."""
    return [
        Text(printable(f"{row.get('id') or row['name']}: {row['reason']}"))
        for row in rows
        if row["reason"]
    ]


def link_line(link: Any) -> str:
    line = f"{link['id']} {link['state']}, {link['cipher']}"
    line += f", {link['keys_consumed']} keys over {_path(link)}"
    if link["traffic"] is not None:
        delivered, lost = _frames(link)
        line += f", {rate(link['goodput_bps'])} in wall time"
        line += f", {delivered} frames delivered, {lost} lost"
    return printable(f"{line}: {link['reason']}" if link["reason"] else line)


def _flattened(members: Any, prefix: str = "") -> Iterable[tuple[str, object]]:
    for name, value in members.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, list):
            yield prefix + name, ", ".join(value)
        elif value not in (None, ""):
            yield prefix + name, f"{value:g}" if isinstance(value, float) else value


def details(link: Any) -> Table:
    first = {name: link[name] for name in ("id", "nodes", "state", "reason")}
    return _table(("FIELD", "VALUE"), _flattened(first | link))


def _lines(node: Any) -> str:
    return ", ".join(
        f"{line['peer']} ({line['engine']}{'' if line['peer_connected'] else ', away'})"
        for line in node["lines"]
    )


def nodes(rows: Iterable[Any]) -> Table:
    return _table(
        ("NODE", "STATE", "ADDRESS", "VERSION", "PEERS"),
        ((n["name"], n["state"], n["address"], n["version"], _lines(n)) for n in rows),
    )


def _sources(cipher: Any) -> str:
    return ", ".join(cipher["modules"] + ["built in"] * cipher["built_in"])


def ciphers(rows: Iterable[Any]) -> Table:
    return _table(
        ("CIPHER", "STRENGTH", "FROM"),
        (
            (c["name"], f"{c['strength_bits']} bits" if c["strength_bits"] else "none", _sources(c))
            for c in rows
        ),
    )


def modules(rows: Iterable[Any]) -> Table:
    return _table(
        ("MODULE", "CIPHERS", "BOARD", "SHELL"),
        ((m["id"], ", ".join(m["ciphers"]), m["board"], m["shell"]) for m in rows),
    )


def spans(rows: Iterable[Any]) -> Table:
    return _table(
        ("SPAN", "STATE", "ENDS", "LENGTH", "LOSS", "QBER", "KEY RATE"),
        (
            (
                span["id"],
                span["status"],
                ", ".join(span["ends"]),
                f"{span['length_km']:g} km",
                f"{span['loss_db']:.2f} dB",
                f"{span['qber_percent']:.2f}%",
                rate(span["key_rate_bps"]),
            )
            for span in rows
        ),
    )


def event_line(event: Any) -> str:
    by = f" (by {event['caller']})" if event["caller"] else ""
    when = event["time"][:19] + "Z"
    return printable(f"{when} {event['kind']} {event['subject']}: {event['message']}{by}")
