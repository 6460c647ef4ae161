"""Searches bytes for keys, in all the ways that programs write them."""

import base64
import gzip
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote_to_bytes

# A run of this many of a key's bytes is a leak. Any 23 in a row hold one of the runs looked for.
_RUN_BYTES = 12
_LEAST_CHARS = 16
_GZIP = b"\x1f\x8b\x08"
# Text may be wrapped, or escaped for JSON.
_FILLER = re.compile(rb"\\[nr]|[\\\s\x00]")
_MARKS = re.compile(rb"0x|\\x|[\s:,\-\x00]")


def _numbers(text: bytes, pattern: bytes, base: int) -> bytes:
    return bytes(int(number, base) & 0xFF for number in re.findall(pattern, text))


def _runs(alphabet: bytes, group: int, decode: Callable[[bytes], bytes], text: bytes) -> bytes:
    """Decodes each run of these characters, from each place where a group could begin."""
    pieces = []
    for run in re.findall(b"[%s]{%d,}" % (alphabet, _LEAST_CHARS), text):
        for start in range(group):
            pieces.append(decode(run[start : len(run) - (len(run) - start) % group]))
    return b"|".join(pieces)


def _unescape(text: bytes) -> bytes:
    """As in the strings of Python, Rust, C and JSON."""
    named = {b"n": 10, b"r": 13, b"t": 9, b"a": 7, b"b": 8, b"f": 12, b"v": 11}

    def byte(found: re.Match[bytes]) -> bytes:
        digits, octal, other = found.groups()
        code = int(digits, 16) if digits else int(octal, 8) if octal else named.get(other, other[0])
        return bytes([code & 0xFF])

    return re.sub(rb"(?s)\\(?:(?:x|u00)([0-9a-fA-F]{2})|([0-7]{3})|(.))", byte, text)


def _integers(text: bytes) -> bytes:
    return b"|".join(int(n).to_bytes(len(n)) for n in re.findall(rb"\d{28,4000}", text))


def _decodings(content: bytes) -> Iterator[bytes]:
    text = _FILLER.sub(b"", content)
    yield _runs(rb"A-Za-z0-9+/_\-", 4, lambda run: base64.b64decode(run, b"-_"), text)
    yield _runs(rb"A-Z2-7", 8, base64.b32decode, text)
    yield _runs(rb"0-9a-fA-F", 2, lambda run: bytes.fromhex(run.decode()), _MARKS.sub(b"", content))
    yield _numbers(content, rb"(?<!\d)-?\d{1,3}(?!\d)", 10)
    yield _numbers(content, rb"\b(?:0x)?[0-9a-fA-F]{1,2}\b", 16)
    yield _integers(content)
    if b"\\" in content:
        yield _unescape(content)
    if b"%" in content:
        yield unquote_to_bytes(content)


class Search:
    """Decodes what it is given twice over, so it also finds, say, base64 within hexadecimal."""

    def __init__(self, keys: Iterable[bytes]) -> None:
        self._owners = {
            form[start : start + _RUN_BYTES]: key
            for key in keys
            for form in (key, key[::-1], _swap_words(key))
            for start in (*range(0, len(key) - _RUN_BYTES, _RUN_BYTES), len(key) - _RUN_BYTES)
        }

    def keys_in(self, content: bytes, depth: int = 2) -> set[bytes]:
        if content.startswith(_GZIP):
            with suppress(OSError, EOFError, zlib.error):
                content = gzip.decompress(content)
        content = re.sub(rb"\0{64,}", b"\0", content)  # databases are mostly zeros
        found = {key for run, key in self._owners.items() if run in content}
        for decoded in _decodings(content) if depth else ():
            found |= self.keys_in(decoded, depth - 1)
        return found


def _swap_words(key: bytes) -> bytes:
    """As 32-bit registers hold it."""
    return b"".join(key[at : at + 4][::-1] for at in range(0, len(key), 4))
