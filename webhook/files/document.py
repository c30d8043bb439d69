"""Defines the documents and errors that the readers give, and the limits that they share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from webhook.kube.fields import FieldPath
from webhook.text import printable

MIB = 2**20
MAX_FILE_BYTES = 64 * MIB
MAX_DUMP_BYTES = 2048 * MIB  # what kubectl prints for a whole cluster
MAX_OBJECT_CHARACTERS = 16 * MIB
MAX_OBJECT_VALUES = 500_000
MAX_ALIASED_VALUES = 2_000_000  # in one file
MAX_DEPTH = 200

TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
TOO_LARGE = f"one object is larger than {MAX_OBJECT_CHARACTERS // MIB} MiB"


class InputError(Exception):
    """Input that cannot be used."""

    def __init__(self, file: str, line: int | None, cause: str) -> None:
        self.file, self.line, self.cause = file, line, printable(cause)
        where = f"{file}:{line}" if line else file
        super().__init__(f"{printable(where)}: {self.cause}")


class BadSyntax(InputError):
    """Text that no YAML parser would take."""


@dataclass(slots=True)
class Document:
    """A top-level value of a file, or an item of a List."""

    file: str
    line: int
    value: Any
    line_of: Callable[[FieldPath], int]  # returns the line of a field, or of its nearest ancestor that is there
    rendered_from: str = ""  # the template that Helm names above it
    is_traced: bool = False  # it is rendered, but `file` and its lines are those of the source

    def error(self, path: FieldPath, cause: str) -> InputError:
        """Returns an error that points at the line of this field."""
        return InputError(self.file, self.line_of(path), cause)


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
        if not level:
            return False
    return True
