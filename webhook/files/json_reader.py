"""Reads a stream of JSON objects. The items of a List are handed on one by one, so a dump need not fit in memory."""

import itertools
import json
import math
import re
from collections.abc import Generator, Iterator
from functools import partial
from typing import Any, TextIO

from webhook.files.document import (
    MAX_DEPTH,
    MAX_OBJECT_CHARACTERS,
    MIB,
    TOO_DEEP,
    TOO_LARGE,
    Document,
    InputError,
    is_too_deep,
)
from webhook.kube.fields import FieldPath

_BLANKS = re.compile(r"[ \t\r\n]*")
_TOKEN = re.compile(r"[^ \t\r\n,:]")


class NotJson(InputError):
    """The text is not JSON. It may still be YAML, which can start with a brace too."""


class EndOfJson(NotJson):
    """Whole objects were followed by something else, on a line of its own."""


def _number(written: str) -> float | str:
    """Returns the number, or its text if it is beyond a float, so that the quantity parser can refuse it."""
    return number if math.isfinite(number := float(written)) else written


def _integer(written: str) -> float | str:
    """Returns the whole number. One of more than 20 characters is read as a float, as it is beyond 64 bits."""
    return int(written) if len(written) <= 20 else _number(written)


_DECODER = json.JSONDecoder(parse_float=_number, parse_int=_integer, parse_constant=str)


def read_json(stream: TextIO, file: str) -> Iterator[Document]:
    """Yields each object in the stream. A List comes after its items, and holds only those that were not yielded."""
    scanner, last_line = _Scanner(stream, file), 0
    while first := scanner.peek():
        line, fields = scanner.line, {}
        places: dict[str | int, _Place] = {}
        if first != "{" and 0 < last_line < line:
            raise EndOfJson(file, line, "not valid JSON: there is more after the object's closing brace")
        scanner.expect("{")
        for _ in scanner.entries("}"):
            key_line, (key, _text) = scanner.line, scanner.value()
            if not isinstance(key, str):
                raise scanner.error("a key must be in double quotes")
            scanner.expect(":")
            if key == "items" and scanner.peek() == "[":
                fields[key] = yield from _items(scanner, file)
            else:
                scanner.peek()
                value_line = scanner.line
                fields[key], text = scanner.value()
                places[key] = _Place(text, 0, key_line, value_line)
        last_line = scanner.line
        yield Document(file, line, fields, partial(_line_in_fields, line, places))


def _items(scanner: "_Scanner", file: str) -> Generator[Document, None, list[Document]]:
    """Yields a List's items up to the first that names no kind, and returns that one and the rest."""
    held: list[Document] = []
    scanner.expect("[")
    for _ in scanner.entries("]"):
        line, (value, text) = scanner.line, scanner.value()
        document = Document(file, line, value, _Place(text, 0, line, line).line_of)
        if isinstance(value, dict) and value.get("kind") and not held:
            yield document
        else:
            held.append(document)  # it takes its kind from the list, which may name it last
    return held


class _Place:
    """Where a value is written. Its entries are found only when one is asked for, which few documents ever need."""

    __slots__ = ("_entries", "_line", "_start", "_text", "_value_line")

    def __init__(self, text: str, start: int, line: int, value_line: int) -> None:
        self._text, self._start, self._line, self._value_line = text, start, line, value_line
        self._entries: dict[str | int, _Place] | None = None

    def line_of(self, path: FieldPath) -> int:
        """Returns the line of a field below this value, or of its nearest ancestor that is there."""
        if not path:
            return self._line
        if self._entries is None:
            self._entries = dict(self._scan())
        entry = self._entries.get(path[0])
        return entry.line_of(path[1:]) if entry else self._line

    def _scan(self) -> Iterator[tuple[str | int, "_Place"]]:
        """Yields the key or index of each entry of this value, with its place."""
        text, at, line = self._text, self._start, self._value_line
        if text[at] not in "{[":
            return
        is_mapping, counted, end = text[at] == "{", at, at + 1
        for index in itertools.count():
            at = entry = _next_token(text, end)
            if text[at] in "}]":
                return
            key = index
            if is_mapping:
                key, end = _DECODER.raw_decode(text, at)
                at = _next_token(text, end)
            line, counted = line + text.count("\n", counted, entry), entry
            yield key, _Place(text, at, line, line + text.count("\n", entry, at))
            end = _DECODER.raw_decode(text, at)[1]


def _next_token(text: str, at: int) -> int:
    """Returns the position of the next character that is not a blank, a comma or a colon."""
    token = _TOKEN.search(text, at)
    return token.start() if token else at


def _line_in_fields(line: int, places: dict[str | int, _Place], path: FieldPath) -> int:
    """Returns the line of a field in a top-level object that starts on `line`."""
    return places[path[0]].line_of(path[1:]) if path and path[0] in places else line


class _Scanner:
    """Reads JSON from a stream a value at a time, and counts the lines."""

    def __init__(self, stream: TextIO, file: str) -> None:
        self._stream, self._file = stream, file
        self._buffer, self._at = "", 0
        self.line = 1

    def error(self, cause: str, line: int | None = None) -> NotJson:
        return NotJson(self._file, line or self.line, f"not valid JSON: {cause}")

    def _fill(self) -> bool:
        """Drops what has been read from the buffer and reads more. Returns False at the end of the stream."""
        more = self._stream.read(max(MIB, len(self._buffer) - self._at))
        self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

    def _advance(self, end: int) -> None:
        self.line += self._buffer.count("\n", self._at, end)
        self._at = end

    def peek(self) -> str:
        """Skips blanks, and returns the next character without taking it, or "" at the end of the stream."""
        while True:
            blanks = _BLANKS.match(self._buffer, self._at)
            self._advance(blanks.end() if blanks else self._at)
            if self._at < len(self._buffer) or not self._fill():
                return self._buffer[self._at : self._at + 1]

    def expect(self, character: str) -> None:
        if self.peek() != character:
            raise self.error(f"expected {character}")
        self._at += 1

    def entries(self, closing: str) -> Iterator[None]:
        """Yields at the start of each entry of a mapping or list, for the caller to read that entry."""
        first = True
        while self.peek() != closing:
            if not first:
                self.expect(",")
                self.peek()
            first = False
            yield
        self._at += 1

    def value(self) -> tuple[Any, str]:
        """Reads the next value, and returns it with the text that it was written as."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
                length = end - self._at
                if end < len(self._buffer) or not self._fill():  # a number may go on in the next chunk
                    break
            except RecursionError:
                raise InputError(self._file, self.line, TOO_DEEP) from None
            except json.JSONDecodeError as error:
                line = self.line + self._buffer.count("\n", self._at, error.pos)
                cut_short = error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - 16
                if cut_short and len(self._buffer) - self._at > MAX_OBJECT_CHARACTERS:
                    raise InputError(self._file, self.line, TOO_LARGE) from None
                if not cut_short or not self._fill():
                    raise self.error(error.msg.lower(), line) from None
        if length > MAX_OBJECT_CHARACTERS:
            raise InputError(self._file, self.line, TOO_LARGE)
        text = self._buffer[self._at : self._at + length]
        if text.count("{") + text.count("[") > MAX_DEPTH and is_too_deep(value):
            raise InputError(self._file, self.line, TOO_DEEP)
        self._advance(self._at + length)
        return value, text
