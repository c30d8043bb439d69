"""Builds values from libyaml's events. A List's items are handed on one by one, so a dump need not fit in memory."""

import base64
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TextIO

import yaml

from webhook.files.document import (
    MAX_ALIASED_VALUES,
    MAX_DEPTH,
    MAX_OBJECT_CHARACTERS,
    MAX_OBJECT_VALUES,
    TOO_DEEP,
    TOO_LARGE,
    BadSyntax,
    Document,
    InputError,
)
from webhook.files.scalars import resolve
from webhook.kube.fields import FieldPath, as_text
from webhook.text import quote, shorten

_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_SEPARATOR = re.compile(r"\ufeff?---\s*(#.*)?\s*")
# kubectl takes "\'" and [a:], which libyaml refuses. Padding gets them past it, and is taken out of each scalar again.
# In double quotes the padding's `_` completes the escape \_, a no-break space. U+FDD0 is reserved for private use.
_NEEDS_PADDING = re.compile(r"""\\(?=')|:(?=[,?\]}])(?<=[^\s"'\]}]:)""")
_PADDING = re.compile("[_\xa0]\ufdd0")
# Common reasons why text is not YAML, none of which libyaml's message names.
_SUSPECTS = {
    "{{": "If this is a template, render it first",
    ":\xa0": "A colon is followed by a no-break space, as in text copied from a page; type a plain space",
    "\xa0\xa0": "There are no-break spaces, as in text copied from a page; indent with plain spaces",
    "```": "Take out the ``` lines",
    "// ": "Neither JSON nor YAML has // comments",
}
_HELM_SOURCE = "# Source: "
_TAG = "tag:yaml.org,2002:"
# For the id of each mapping and list: itself, which keeps the id in use, and the line of each entry.
_Lines = dict[int, tuple[Any, dict[str | int, int]]]


class _Section:
    """The text up to the next `---`. kubectl splits a file there before it parses anything."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.lines = 0
        self.ended = self.last = False  # `last` says that the file ends with this section
        self.advice = self.rendered_from = ""
        self._last_parts: list[str] = []

    def read(self, size: int) -> str:
        """Returns the section's next whole lines, padded for libyaml, or "" at its end. The parser calls it."""
        parts = []
        while size > 0 and not self.ended:
            line = self._stream.readline()
            self.lines += 1
            if not line or ("---" in line and _SEPARATOR.fullmatch(line)):
                self.ended, self.last = True, not line
            else:
                parts.append(line if line[-1] == "\n" else line + "\n")  # as kubectl ends the last line
                size -= len(line)
        chunk = "".join(parts)
        if parts and not self._last_parts and parts[0].startswith(_HELM_SOURCE):
            self.rendered_from = shorten(parts[0].removeprefix(_HELM_SOURCE).strip(), 300)
        self.advice = self.advice or advice_on(chunk)
        self._last_parts = parts
        return _NEEDS_PADDING.sub("\\g<0>_\ufdd0", chunk)

    def line_with(self, character: int) -> int:
        """Returns the number of the line that has this control character, counted from the section's start.

        libyaml gives no line for one, but meets it in the chunk that it has just read.
        """
        first = self.lines - len(self._last_parts) + (not self.ended)
        return first + next((index for index, part in enumerate(self._last_parts) if chr(character) in part), 0)


def read_yaml(stream: TextIO, file: str, strict: bool, first_line: int = 1) -> Iterator[Document | InputError]:
    """Yields each document in the stream, or the error that breaks it. A List comes after its items.

    With `strict`, a repeated key is an error, `items` is an ordinary field, and 010 or 12.0 stays as written.
    """
    aliased = 0
    while True:
        section = _Section(stream)
        builder = _Builder(_Parser(section).get_event, file, first_line, strict, aliased)  # type: ignore[arg-type]
        try:
            for document in builder.documents():
                document.rendered_from = section.rendered_from
                yield document
        except InputError as error:
            yield error
        except yaml.MarkedYAMLError as error:
            yield _syntax_error(error, file, first_line, section.advice)
        except yaml.reader.ReaderError as error:
            line = first_line - 1 + section.line_with(max(error.character, 0))
            yield InputError(file, line, f"not text: {error.reason}")
        except UnicodeError:
            yield InputError(file, first_line, "not valid YAML: a tag is not UTF-8")
        while section.read(2**16):
            pass
        if section.last or builder.aliased > MAX_ALIASED_VALUES:
            return
        first_line, aliased = first_line + section.lines, builder.aliased


def advice_on(text: str) -> str:
    """Returns a sentence to add to an error about this text, after a full stop, or "" if there is no advice."""
    return next((f". {advice}" for suspect, advice in _SUSPECTS.items() if suspect in text), "")


def _syntax_error(error: yaml.MarkedYAMLError, file: str, first_line: int, advice: str) -> InputError:
    cause = " ".join(filter(None, ("not valid YAML:", error.problem, error.context)))
    if "maximum nesting depth" in cause:
        cause = TOO_DEEP
    elif "cannot start any token" in cause or "tab character" in cause:
        cause += ". Indent with spaces, not tabs, and quote text that starts with @, ` or %" + advice
    else:
        cause += advice
    return BadSyntax(file, first_line + (error.problem_mark.line if error.problem_mark else 0), cause)


def _line_of(value: Any, line: int, lines: _Lines, path: FieldPath) -> int:
    """Returns the line of a field in a value that starts on `line`, or of its nearest ancestor that is there."""
    for step in path:
        entries = lines.get(id(value), (None, {}))[1]
        if step not in entries:
            break
        value, line = value[step], entries[step]
    return line


class _Builder:
    """Builds the documents of one section from the parser's events, and holds them to the limits."""

    def __init__(self, next_event: Callable[[], Any], file: str, first_line: int, strict: bool, aliased: int) -> None:
        self._next, self._file, self._first_line, self._strict = next_event, file, first_line, strict
        self.aliased = aliased  # how many values the file's aliases have expanded to so far
        self._anchors: dict[str, tuple[Any, int, int] | None] = {}  # value, size, height; None while still open
        self._lines: _Lines = {}
        self._written: set[tuple[int, str]] = set()  # if strict, the keys of each mapping that no merge gave it
        self._values = self._deepest = self._start = 0

    def documents(self) -> Iterator[Document]:
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            return
        # Like kubectl, this stops at the end of the section's first document, unless `--- text` starts another.
        while True:
            yield from self._document(self._next())
            ended_by_dots = self._next().explicit
            if ended_by_dots or isinstance(self._next(), yaml.StreamEndEvent):
                return

    def _document(self, start: Any) -> Iterator[Document]:
        """Yields the document that starts with this event, unless it is empty. A List comes after its items."""
        self._begin(start)
        if self._strict or not isinstance(start, yaml.MappingStartEvent):
            value = self._value(start, 0)
        else:
            value, lines = self._open({}), self._lines
            if start.anchor:
                self._anchors[start.anchor] = None
            while not isinstance(key := self._next(), yaml.MappingEndEvent):
                name, event = self._key(key), self._next()
                if name == "items" and isinstance(event, yaml.SequenceStartEvent) and not event.anchor:
                    yield from self._items(value)
                    self._lines = lines
                else:
                    self._put(value, key, name, self._value(event, 1))
        if value is not None:
            yield self._finish(start, value)

    def _items(self, parent: dict[str, Any]) -> Iterator[Document]:
        """Yields a List's items up to the first that names no kind. That one and the rest are put in the parent."""
        held: list[Document] = []
        while not isinstance(start := self._next(), yaml.SequenceEndEvent):
            self._begin(start)
            document = self._finish(start, self._value(start, 2))
            if isinstance(document.value, dict) and document.value.get("kind") and not held:
                yield document
            else:
                held.append(document)  # it takes its kind from the list, which may name it last
        parent["items"] = held

    def _begin(self, start: Any) -> None:
        """Starts the lines and the counts afresh, for a document or an item of a List."""
        self._lines, self._values, self._start = {}, 0, start.start_mark.index
        self._written.clear()

    def _finish(self, start: Any, value: Any) -> Document:
        line = self._line(start)
        return Document(self._file, line, value, partial(_line_of, value, line, self._lines))

    def _line(self, event: Any) -> int:
        return self._first_line + int(event.start_mark.line)

    def _error(self, event: Any, cause: str) -> InputError:
        return InputError(self._file, self._line(event), cause)

    def _value(self, event: Any, depth: int) -> Any:
        """Returns the value that starts with this event, and remembers it if it has an anchor."""
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.anchor is None:
            return self._scalar(event) if kind is yaml.ScalarEvent else self._collection(event, depth)
        self._anchors[event.anchor] = None
        values, deepest, self._deepest = self._values, self._deepest, depth
        value = self._scalar(event) if kind is yaml.ScalarEvent else self._collection(event, depth)
        if self._anchors[event.anchor] is None:  # else a later anchor, inside this one, has taken the name
            self._anchors[event.anchor] = (value, self._values - values, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        """Returns the value of an alias's anchor. It counts towards the limits as if it were written out."""
        anchor = self._anchors.get(event.anchor)
        if anchor is None:
            problem = "refers to itself" if event.anchor in self._anchors else "has no anchor before it"
            raise self._error(event, f"the alias {quote(event.anchor)} {problem}")
        value, size, height = anchor
        self._values += size
        self.aliased += size
        self._deepest = max(self._deepest, depth + height)
        if self._values > MAX_OBJECT_VALUES or self.aliased > MAX_ALIASED_VALUES:
            limits = f"{MAX_OBJECT_VALUES:,} values in one object or {MAX_ALIASED_VALUES:,} in one file"
            raise self._error(event, f"aliases expand to more than {limits}")
        if depth + height > MAX_DEPTH:
            raise self._error(event, TOO_DEEP)
        return value

    def _too_many_values(self, event: Any) -> InputError:
        """Returns the error for an object that has passed the limit on its values."""
        large = event.end_mark.index - self._start > MAX_OBJECT_CHARACTERS - 32
        return self._error(event, TOO_LARGE if large else f"one object has more than {MAX_OBJECT_VALUES:,} values")

    def _scalar(self, event: Any) -> Any:
        written: str = event.value
        if "\ufdd0" in written:
            written = _PADDING.sub("", written)
        self._values += 1 + len(written) // 32  # long text counts as many values, or aliases could multiply it
        if self._values > MAX_OBJECT_VALUES:
            raise self._too_many_values(event)
        try:
            if event.tag is None:
                value = written if event.style else resolve(written)
                # Our formats take a whole number as text, where 12.0 must not become "12".
                return written if self._strict and type(value) is int and str(value) != written else value
            if event.tag == _TAG + "binary":
                return base64.b64decode(written).decode(errors="replace")
            typed = event.tag.removeprefix(_TAG) in ("int", "float", "bool", "null")
            return resolve(written) if typed else written
        except ValueError as error:
            raise self._error(event, str(error)) from None

    def _open(self, value: Any) -> Any:
        """Returns the new mapping or list, after making room for the lines of its entries."""
        self._lines[id(value)] = (value, {})
        return value

    def _collection(self, start: Any, depth: int) -> Any:
        self._values += 1
        if self._values > MAX_OBJECT_VALUES:
            raise self._too_many_values(start)
        if depth >= self._deepest:
            self._deepest = depth + 1
            if depth >= MAX_DEPTH:
                raise self._error(start, TOO_DEEP)
        if type(start) is yaml.MappingStartEvent:
            fields = self._open({})
            while type(key := self._next()) is not yaml.MappingEndEvent:
                self._put(fields, key, self._key(key), self._value(self._next(), depth + 1))
            return fields
        items = self._open([])
        lines = self._lines[id(items)][1]
        while type(item := self._next()) is not yaml.SequenceEndEvent:
            lines[len(items)] = self._line(item)
            items.append(self._value(item, depth + 1))
        return items

    def _key(self, event: Any) -> str:
        """Returns a mapping's key as text, which a number or a boolean becomes too."""
        if type(event) is yaml.ScalarEvent and event.anchor is None:  # nearly every key is
            key = self._scalar(event)
        else:
            key = self._value(event, MAX_DEPTH) if isinstance(event, yaml.ScalarEvent | yaml.AliasEvent) else None
        if isinstance(key, str):
            return key
        if key is None or isinstance(key, dict | list):
            raise self._error(event, "not valid YAML: a key must be text. If this is a template, render it first")
        return as_text(key, ())

    def _put(self, fields: dict[str, Any], key: Any, name: str, value: Any) -> None:
        """Sets a field and records its line, or for the key `<<` merges the value in. `key` is the key's event."""
        lines = self._lines[id(fields)][1]
        if name == "<<" and not getattr(key, "style", None) and getattr(key, "tag", None) != _TAG + "str":
            # kubectl merges where the key stands, so a merge overrides the keys before it.
            for source in reversed(value) if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise self._error(key, "a merge key (<<) takes a mapping or a list of mappings")
                self._merge(fields, source, self._line(key))
            return
        if self._strict:
            if (id(fields), name) in self._written:
                raise self._error(key, f"{quote(name)} is repeated; it is on line {lines[name]} too")
            self._written.add((id(fields), name))
        fields[name] = value
        lines[name] = self._first_line + key.start_mark.line

    def _merge(self, fields: dict[str, Any], source: dict[str, Any], line: int) -> None:
        """Copies the source's fields, with their lines. If strict, a field that is written out is kept."""
        lines, source_lines = self._lines[id(fields)][1], self._lines.get(id(source), (None, {}))[1]
        for name, value in source.items():
            if (id(fields), name) not in self._written:
                fields[name], lines[name] = value, source_lines.get(name, line)
