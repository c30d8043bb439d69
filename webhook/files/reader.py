"""Turns paths into documents. It deals with folders, standard input, encodings and Lists."""

import io
import json
import os
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, TextIO

from webhook.files.document import MAX_FILE_BYTES, MAX_OBJECT_CHARACTERS, MIB, Document, InputError
from webhook.files.folders import Exclusions, files_below, is_file, is_folder
from webhook.files.json_reader import EndOfJson, NotJson, read_json
from webhook.files.yaml_reader import advice_on, read_yaml
from webhook.kube.fields import FieldPath, text_at, type_name
from webhook.text import quote

STDIN = "-"


def expand(paths: Iterable[str]) -> Iterator[str]:
    """Yields each file that is given, and the YAML and JSON files below each folder, without the hidden ones."""
    for path in paths:
        yield from files_below(path, Exclusions()) if path != STDIN and is_folder(path) else [path]


def read_objects(path: str, limit: int = MAX_FILE_BYTES, *, dump: bool = False) -> Iterator[Document | InputError]:
    """Yields every mapping in a file, with Lists taken apart. A broken document is an error that hides no other.

    With `dump`, an empty file is an error. A dump of nothing still holds a List, so the command that wrote it must have
    failed.
    """
    try:
        empty = True
        with _open_binary(path, limit) as binary:
            stream = decode(binary)  # it closes the file when it is collected, so it is held until the end
            for item in _parse(stream, path):
                empty = False
                if isinstance(item, InputError):
                    yield item
                else:
                    yield from _flatten(item)
        if empty and dump:
            yield InputError(path, 1, "the file is empty. Did the command that wrote it fail?")
    except InputError as error:
        yield error


def read_all(path: str, limit: int = MAX_FILE_BYTES, *, dump: bool = False) -> Iterator[Document]:
    """Yields what `read_objects` does, but raises the first error. It is for input that is of no use unless whole."""
    return _raising(read_objects(path, limit, dump=dump))


def _raising(items: Iterable[Document | InputError]) -> Iterator[Document]:
    for item in items:
        if isinstance(item, InputError):
            raise item
        yield item


def read_bytes(path: str) -> bytes:
    with _open_binary(path, MAX_FILE_BYTES) as stream:
        return stream.read()


def read_text(file: str) -> str:
    """Returns the start of a regular file, up to the size of one object, or "" if it cannot be read."""
    try:
        if is_file(file):
            with Path(file).open("rb") as binary:
                return decode(binary).read(MAX_OBJECT_CHARACTERS)
    except OSError:
        pass
    return ""


def parse_all(data: bytes, file: str, first_line: int = 1) -> list[Document]:
    """Returns the documents in a file of one of our own formats, in which a repeated key is an error."""
    return list(_raising(read_yaml(decode(io.BytesIO(data)), file, strict=True, first_line=first_line)))


def parse_one(data: bytes, file: str, first_line: int = 1) -> Document:
    """Returns the only document in a file of one of our own formats."""
    return only_document(parse_all(data, file, first_line), file, first_line)


def only_document(found: list[Document], file: str, first_line: int = 1) -> Document:
    """Returns a file's one document. Raises InputError if it has none, or more."""
    if not found:
        raise InputError(file, first_line, "the file is empty")
    if len(found) > 1:
        raise InputError(file, found[1].line, "a second document starts here, but the file takes only one")
    return found[0]


@contextmanager
def _open_binary(path: str, limit: int) -> Iterator[IO[bytes]]:
    """Opens a file or standard input as a stream that can seek. Raises InputError if it is unreadable or too large."""
    too_large = InputError(path, None, f"the file is larger than {limit // MIB:,} MiB")
    try:
        # Making a Path for each of thousands of small files takes longer than opening them.
        if path != STDIN and stat.S_ISREG((status := os.stat(path)).st_mode):  # noqa: PTH116
            if status.st_size > limit:
                raise too_large
            with open(path, "rb") as file:  # noqa: PTH123
                yield file
            return
        # A pipe is copied, because text that turns out not to be JSON is read again as YAML.
        with tempfile.SpooledTemporaryFile(MAX_FILE_BYTES) as copy:
            with sys.stdin.buffer if path == STDIN else Path(path).open("rb") as pipe:
                while chunk := pipe.read(MIB):
                    if copy.tell() + len(chunk) > limit:
                        raise too_large
                    copy.write(chunk)
            copy.seek(0)
            yield copy
    except (OSError, ValueError) as error:
        raise InputError(path, None, f"cannot be read: {getattr(error, 'strerror', None) or error}") from None


def decode(binary: IO[bytes]) -> TextIO:
    """Returns the stream as text, in the encoding that its first bytes show: UTF-8, UTF-16 or UTF-32."""
    encoding = json.detect_encoding(binary.read(4))
    binary.seek(0)
    # kubectl replaces bytes that are not UTF-8 too, so a Latin-1 comment does no harm.
    return io.TextIOWrapper(binary, encoding=encoding, errors="replace")


def _parse(stream: TextIO, file: str) -> Iterator[Document | InputError]:
    """Yields the documents of a stream. One that starts with a brace is read as JSON, and if that fails, as YAML.

    If it is not YAML either, the JSON error is raised where that is the likelier cause.
    """
    looks_like_json = stream.read(4096).lstrip().startswith("{")
    stream.seek(0)
    given, first_line, json_error = 0, 1, None  # `given` counts the documents that were yielded as JSON
    if looks_like_json:
        try:
            for document in read_json(stream, file):
                given += 1
                yield document
            return
        except NotJson as error:
            json_error = error
            stream.seek(0)
    if isinstance(json_error, EndOfJson):  # kubectl reads the rest as YAML
        given, first_line = 0, json_error.line or 1
        for _ in range(first_line - 1):
            stream.readline()
    for index, item in enumerate(read_yaml(stream, file, strict=False, first_line=first_line)):
        if isinstance(item, InputError) and json_error and index <= given and (index < given or file.endswith(".json")):
            raise json_error
        if index >= given:
            yield item


def _flatten(document: Document) -> Iterator[Document | InputError]:
    """Yields the objects in a document: itself, or the items of a list or a List. What is no object is an error."""
    value = document.value
    if isinstance(value, list):  # a JSON patch, or what jq prints
        for index, item in enumerate(value):
            if isinstance(item, dict):
                yield from _flatten(child(document, (index,), item))
    elif not isinstance(value, dict):
        found = f"the text {quote(value)}{advice_on(value)}" if isinstance(value, str) else type_name(value)
        yield document.error((), f"expected a Kubernetes object, but found {found}")
    elif isinstance(value.get("items"), list):
        inherited = {"apiVersion": value.get("apiVersion"), "kind": text_at(value, "kind").removesuffix("List")}
        for index, item in enumerate(value["items"]):
            entry = item if isinstance(item, Document) else child(document, ("items", index), item)
            if isinstance(entry.value, dict):
                if not entry.value.get("kind"):
                    entry = replace(entry, value=inherited | entry.value | {"kind": inherited["kind"]})
                yield from _flatten(entry)
            elif entry.value is not None and value.get("kind"):
                yield entry.error((), f"expected a Kubernetes object, but found {type_name(entry.value)}")
    elif not (text_at(value, "kind").endswith("List") and value.get("items", ()) is None):
        yield document


def child(parent: Document, prefix: FieldPath, value: object) -> Document:
    """Returns a document for the value that lies at `prefix` in its parent."""
    line_of = partial(_line_below, parent, prefix)
    return Document(parent.file, parent.line_of(prefix), value, line_of, parent.rendered_from)


def _line_below(parent: Document, prefix: FieldPath, path: FieldPath) -> int:
    return parent.line_of(prefix + path)
