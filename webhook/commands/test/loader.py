"""Finds suites, and reads them with the policy, fleet and manifests that they name or hold."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from webhook.clock import today
from webhook.commands.test.schema import KIND, Suite
from webhook.engine.engine import Engine
from webhook.files.document import MAX_DUMP_BYTES, MAX_FILE_BYTES, Document, InputError
from webhook.files.reader import STDIN, child, expand, parse_one, read_all, read_bytes, read_objects
from webhook.files.strict import validate
from webhook.fleet.snapshot import Snapshot, snapshot_of
from webhook.kube.fields import FieldPath, Json, dotted, text_at, type_name
from webhook.policy.loader import compile_policy, load_policy
from webhook.policy.policy import Policy
from webhook.policy.policy_file import with_header
from webhook.policy.schema import API_VERSION
from webhook.text import quote


@dataclass(frozen=True, slots=True)
class LoadedSuite:
    document: Document
    source: Suite
    engine: Engine

    def manifests(self, case: int) -> Iterator[Document]:
        return _objects(self.document, ("cases", case, "manifests"), self.source.cases[case].manifests, MAX_FILE_BYTES)


def find_suites(path: str) -> list[str]:
    """Returns the files below a folder that are meant as suites. Any other path is returned as it is."""
    if path == STDIN or not Path(path).is_dir():
        return [path]
    if found := list(filter(_is_meant_as_suite, expand([path]))):
        return found
    raise InputError(path, None, f"no file here has kind: {KIND}")


def _is_meant_as_suite(file: str) -> bool:
    """Returns whether the file looks like a suite, valid or not.

    A suite with a slip in it must be reported, not passed over as some other YAML file.
    """
    try:
        if Path(file).stat().st_size > MAX_FILE_BYTES:
            return False
        text = read_bytes(file).replace(b"\0", b"").lower()  # without its zeros, UTF-16 can be searched too
    except (OSError, InputError):
        return True  # loading it gives the cause
    named = KIND.lower().encode() in text
    if not named and b"cases" not in text:
        return False
    is_ours = named or API_VERSION.encode() in text  # all there is to go by where the file does not parse
    return any(is_ours if isinstance(item, InputError) else _is_like_suite(item.value) for item in read_objects(file))


def _is_like_suite(value: Json) -> bool:
    """Returns whether the object has a suite's kind, or has `cases` beside a policy or our apiVersion."""
    if text_at(value, "kind").lower().startswith(KIND.lower()):
        return True
    return "cases" in value and ("policy" in value or value.get("apiVersion") == API_VERSION)


def load_suite(file: str, fallback_fleet: Snapshot | None) -> LoadedSuite:
    document = parse_one(read_bytes(file), file)
    if (kind := text_at(document.value, "kind")) and kind != KIND:
        raise document.error(("kind",), f"kind is {quote(kind)}, but a test suite has kind: {KIND}")
    source = validate(Suite, document)
    names = set()
    for index, case in enumerate(source.cases):
        if case.name in names:
            raise document.error(("cases", index, "name"), f"two cases are named {quote(case.name)}")
        names.add(case.name)
    fleet = fallback_fleet
    if source.fleet is not None:
        fleet = snapshot_of(_objects(document, ("fleet",), source.fleet, MAX_DUMP_BYTES))
    return LoadedSuite(document, source, Engine(_policy(document, source.policy).on(source.date or today()), fleet))


def _policy(suite: Document, value: Any) -> Policy:
    """Returns the policy that the suite names by a path, or holds inline."""
    if isinstance(value, str):
        return load_policy(_path(suite, ("policy",), value))
    if isinstance(value, dict):
        return compile_policy(with_header(child(suite, ("policy",), value)))
    raise suite.error(("policy",), f"policy must be a path or a mapping, but is {type_name(value)}")


def _objects(suite: Document, field: FieldPath, value: Any, limit: int) -> Iterator[Document]:
    """Yields the objects that a field of the suite gives: by a path, inline, or as a list of either."""
    if isinstance(value, str):
        for file in expand([_path(suite, field, value)]):
            yield from read_all(file, limit)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _objects(suite, (*field, index), item, limit)
    elif not isinstance(value, dict):
        raise suite.error(field, f"{dotted(field)} must be a path, an object or a list, but is {type_name(value)}")
    elif isinstance(value.get("items"), list):
        yield from _objects(suite, (*field, "items"), value["items"], limit)
    elif not text_at(value, "kind"):
        raise suite.error(field, f"{dotted(field)} needs a kind, such as {'Node' if field[0] == 'fleet' else 'Pod'}")
    else:
        yield child(suite, field, value)


def _path(suite: Document, field: FieldPath, written: str) -> str:
    """Returns the path, taken from the suite's folder. Raises InputError if nothing is there."""
    path = Path(suite.file).parent / written
    if not written or not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name that is too long
        raise suite.error(field, f"{dotted(field)}: there is no {quote(written)}. Paths start at the suite's folder")
    return f"./{path}" if str(path) == STDIN else str(path)
