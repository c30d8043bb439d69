"""Reads a stream of JSON objects. The items of a List are handed on one by one, so a dump need not fit in memory."""

import io
import json
import math
import re
from collections.abc import Iterator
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
from webhook.files.yaml_reader import read_yaml
from webhook.kube.fields import FieldPath

_BLANKS = re.compile(r"[ \t\r\n]*")


class NotJson(InputError):
    """The text may still be YAML, which can start with a brace too."""


def _number(written: str) -> float | str:
    """A number beyond a float stays text, for the quantity parser to refuse."""
    return number if math.isfinite(number := float(written)) else written


def _integer(written: str) -> int | str:
    return int(written) if len(written) < 20 else written


_DECODER = json.JSONDecoder(parse_float=_number, parse_int=_integer, parse_constant=str)


def read_json(stream: TextIO, file: str) -> Iterator[Document]:
    scanner = _Scanner(stream, file)
    while scanner.peek():
        line, fields, written = scanner.line, {}, []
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
                written.append((key, key_line, value_line, text))
        yield Document(file, line, fields, partial(_line_in_fields, line, written))


def _items(scanner: "_Scanner", file: str) -> Any:
    held: list[Document] = []
    scanner.expect("[")
    for _ in scanner.entries("]"):
        line, (value, text) = scanner.line, scanner.value()
        document = Document(file, line, value, partial(_line_in, line, text))
        if isinstance(value, dict) and "kind" in value and not held:
            yield document
        else:
            held.append(document)  # it takes its kind from the list, which may name it last
    return held


def _line_in(line: int, text: str, path: FieldPath) -> int:
    """JSON is YAML, whose reader knows lines. Few documents are ever asked for one."""
    parsed = next(read_yaml(io.StringIO(text), "", strict=True), None) if path and "\n" in text else None
    return line + parsed.line_of(path) - 1 if isinstance(parsed, Document) else line


def _line_in_fields(line: int, written: list[tuple[str, int, int, str]], path: FieldPath) -> int:
    for key, key_line, value_line, text in reversed(written):
        if path[:1] == (key,):
            return _line_in(value_line, text, path[1:]) if path[1:] else key_line
    return line


class _Scanner:
    def __init__(self, stream: TextIO, file: str) -> None:
        self._stream, self._file = stream, file
        self._buffer, self._at = "", 0
        self.line = 1

    def error(self, cause: str, line: int | None = None) -> NotJson:
        return NotJson(self._file, line or self.line, f"not valid JSON: {cause}")

    def _fill(self) -> bool:
        more = self._stream.read(max(MIB, len(self._buffer) - self._at))
        self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

    def _advance(self, end: int) -> None:
        self.line += self._buffer.count("\n", self._at, end)
        self._at = end

    def peek(self) -> str:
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
        """Stops at the start of each entry of a mapping or list."""
        first = True
        while self.peek() != closing:
            if not first:
                self.expect(",")
                self.peek()
            first = False
            yield
        self._at += 1

    def value(self) -> tuple[Any, str]:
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
        text = self._buffer[self._at : self._at + length]
        if text.count("{") + text.count("[") > MAX_DEPTH and is_too_deep(value):
            raise InputError(self._file, self.line, TOO_DEEP)
        self._advance(self._at + length)
        return value, text
