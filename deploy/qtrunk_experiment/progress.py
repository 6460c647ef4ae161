"""Progress on standard error: bars on a terminal, and a line for each stage elsewhere."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import click
from rich.console import Console
from rich.progress import track

_Step = TypeVar("_Step")
_TITLE_WIDTH = 30


def progress(steps: Sequence[_Step], title: str) -> Iterator[_Step]:
    console = Console(stderr=True)
    if console.is_terminal:
        yield from track(steps, title.ljust(_TITLE_WIDTH), console=console, auto_refresh=False)
    else:
        click.echo(f"{title}...", err=True)
        yield from steps
