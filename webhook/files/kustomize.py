"""Reads kustomizations: which files are patches, what each one reads, and whether it changes what it reads."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from webhook.files.document import Document
from webhook.files.folders import KUSTOMIZATION_NAMES, absolute, is_file, parent_of
from webhook.files.reader import STDIN, read_objects
from webhook.kube.fields import Json, list_at, text_at

# No verdict on a pod spec depends on these.
_HARMLESS = (
    "apiVersion",
    "kind",
    "metadata",
    "images",
    "namePrefix",
    "nameSuffix",
    "configMapGenerator",
    "secretGenerator",
    "generatorOptions",
    "sortOptions",
    "buildMetadata",
)
_INCLUDING = ("resources", "bases")
_PATCHING = ("patches", "patchesStrategicMerge")
# The other lists whose entries name files or folders, by themselves or under one of _PATH_KEYS.
_READING = ("components", "patchesJson6902", "replacements", "transformers", "generators", "helmCharts")
_PATH_KEYS = ("path", "valuesFile")
_REMOTE = re.compile(r"\w+://|git@|git::|[\w-]+(\.[\w-]+)+[/:]")
_LEVELS = 3  # a patch may be in a folder below its kustomization


class Patches:
    """Tells, by `file in patches`, whether a kustomization in the file's folder or just above names it as a patch."""

    def __init__(self) -> None:
        self._by_folder: dict[str, set[str]] = {}

    def __contains__(self, file: str) -> bool:
        if file == STDIN:
            return False
        path = folder = absolute(file)
        for _ in range(_LEVELS):
            folder = parent_of(folder)
            if folder not in self._by_folder:
                self._by_folder[folder] = _patches_in(folder)
            if path in self._by_folder[folder]:
                return True
        return False


def _patches_in(folder: str) -> set[str]:
    """Returns the paths of the files that the folder's kustomization names as patches."""
    document = _read(_file_in(folder))
    entries = (entry for key in _PATCHING for entry in list_at(document and document.value, key))
    return {_at(folder, path) for entry in entries for path in _paths_in(entry)}


@dataclass(eq=False)
class Kustomization:
    """One kustomization file, with what it names itself. Its `files` are absolute paths."""

    document: Document
    files: list[str] = field(default_factory=list)
    included: list["Kustomization"] = field(default_factory=list)
    remote_key: str = ""  # the first key that names a remote base or chart
    changing_key: str = ""  # the first key by which it makes something other than the files that are checked

    @property
    def folder(self) -> str:
        return str(Path(self.document.file).parent)

    @property
    def is_component(self) -> bool:
        """Returns whether it only has a meaning inside another kustomization."""
        return bool(self.document.value.get("kind") == "Component")

    def with_included(self) -> list["Kustomization"]:
        """Returns itself, and then all that it includes at any depth, each once."""
        found, seen = [self], {self}
        for each in found:
            new = [other for other in dict.fromkeys(each.included) if other not in seen]
            seen.update(new)
            found += new
        return found


def top_kustomizations(files: Iterable[str], checked: set[str]) -> list[Kustomization]:
    """Returns the kustomizations in these files that none of the others includes.

    `checked` has the absolute paths of all files that are being checked.
    """
    known = {absolute(file): Kustomization(document) for file in files if (document := _read(file))}
    given, unlinked = list(known.values()), list(known.values())
    while unlinked:
        kustomization = unlinked.pop()
        for file in _link(kustomization, checked):
            if file not in known and (document := _read(file)):
                known[file] = Kustomization(document)
                unlinked.append(known[file])
            if file in known:
                kustomization.included.append(known[file])
    included = {other for each in known.values() for other in each.included}
    tops = [each for each in given if each not in included]
    reached = {other for top in tops for other in top.with_included()}
    for each in given:
        if each not in reached:  # it is in a cycle, which kubectl reports
            tops.append(each)
            reached.update(each.with_included())
    return [top for top in tops if not top.is_component]


def _link(kustomization: Kustomization, checked: set[str]) -> Iterator[str]:
    """Fills in what the kustomization reads and changes, and yields the file of each one that it includes."""
    folder = absolute(kustomization.folder)
    for key, value in kustomization.document.value.items():
        if not value or key in _HARMLESS:
            continue
        changes = key not in _INCLUDING or not isinstance(value, list)
        for entry in value if isinstance(value, list) and key in (*_INCLUDING, *_PATCHING, *_READING) else ():
            is_remote = key == "helmCharts" and bool(text_at(entry, "repo"))
            for written in _paths_in(entry):
                path = _at(folder, written)
                if is_file(path):
                    kustomization.files.append(path)
                    changes = changes or path not in checked
                elif included := _file_in(path):
                    yield included
                    changes = changes or included not in checked
                elif _REMOTE.match(written):
                    is_remote = True
                else:  # it is missing, or the text of a patch
                    changes = True
            if is_remote:
                kustomization.remote_key = kustomization.remote_key or key
        if changes:
            kustomization.changing_key = kustomization.changing_key or key


def _paths_in(entry: Any) -> list[str]:
    """Returns what an entry of a list may name as files or folders."""
    paths = [entry] if isinstance(entry, str) else [text_at(entry, key) for key in _PATH_KEYS]
    paths += (each for each in list_at(entry, "additionalValuesFiles") if isinstance(each, str))
    return list(filter(None, paths))


def _file_in(folder: str) -> str:
    """Returns the path of the folder's kustomization, or "" if it has none."""
    return next((_at(folder, name) for name in KUSTOMIZATION_NAMES if is_file(folder, name)), "")


def _read(file: str) -> Document | None:
    """Returns the kustomization in a file, or None if there is none that can be read."""
    documents = (item for item in read_objects(file) if isinstance(item, Document)) if is_file(file) else ()
    return next((document for document in documents if _is_kustomization(document.value)), None)


def _is_kustomization(value: Json) -> bool:
    """Returns False for Flux's object of the same name, and for any other object in a file so named."""
    return text_at(value, "apiVersion").partition("/")[0] in ("", "kustomize.config.k8s.io")


def _at(folder: str, entry: str) -> str:
    """Returns the absolute path of an entry in a folder, without resolving links."""
    return os.path.normpath(Path(folder, entry))
