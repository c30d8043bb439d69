"""Takes JSON from the API server apart by its brackets, without parsing it.

The API server stores objects that are nested more deeply than our parser goes, and it pages a list by the number of
objects, whatever their size.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import orjson

CHUNK_BYTES = 2**16
# No field that we read lies deeper. A workload that is cut here is still seen to be past its own limit.
KEPT_LEVELS = 128

_BRACKET = re.compile(rb"[\[\]{}]")


class Piece(NamedTuple):
    text: bytes
    is_deep: bool  # it is one whole list or mapping that lies below the given levels


def split_below(chunks: Iterable[bytes], levels: int) -> Iterator[Piece]:
    """Yields the text in order: each list or mapping below so many levels as one piece, and what stands between."""
    depth = 0
    gathered: list[bytes] = []
    for chunk, masked in _with_strings_masked(chunks):
        start = 0
        for bracket in _BRACKET.finditer(masked):
            opens = bracket[0] in b"[{"
            if depth == (levels if opens else levels + 1):
                end = bracket.start() if opens else bracket.end()
                yield Piece(b"".join([*gathered, chunk[start:end]]), is_deep=not opens)
                gathered, start = [], end
            depth += 1 if opens else -1
        gathered.append(chunk[start:])
    yield Piece(b"".join(gathered), is_deep=False)


def _with_strings_masked(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Yields each chunk with a copy of the same length in which no string has a bracket left."""
    in_string = escaped = False
    for chunk in filter(None, chunks):
        text = b"_" + chunk[1:] if escaped else chunk
        text = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        escaped = text.endswith(b"\\")
        parts = text.split(b'"')
        strings = slice(0 if in_string else 1, None, 2)
        parts[strings] = map(bytes, map(len, parts[strings]))  # as many zero bytes
        if len(parts) % 2 == 0:
            in_string = not in_string
        yield chunk, b"_".join(parts)


def load_top(text: bytes, levels: int = KEPT_LEVELS) -> Any:
    """Returns the parsed JSON, with null for each list or mapping below so many levels. Raises ValueError."""
    chunks = (text[start : start + CHUNK_BYTES] for start in range(0, len(text), CHUNK_BYTES))
    top = bytearray()
    for piece in split_below(chunks, levels):
        top += b"null" if piece.is_deep else piece.text
    return orjson.loads(top)


def load_any_depth(text: bytes) -> Any:
    """Returns the parsed JSON. If it is too deep for the parser, its deepest parts are null. Raises ValueError."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return load_top(text)


def most_values(text: bytes) -> int:
    """Returns an upper bound on the values in some JSON. Each takes far more memory once parsed than its text does."""
    return 1 + text.count(b",") + text.count(b"{") + text.count(b"[")
