"""Reads kustomizations: which files are patches, and where the files alone are not what gets applied."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from webhook.files.document import Document
from webhook.files.reader import STDIN, expand, read_objects
from webhook.kube.fields import text_at

_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
# No verdict on a pod spec depends on these.
_HARMLESS = [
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
]
_INCLUDING = ("resources", "bases")
_LEVELS = 3  # a patch may be in a folder below its kustomization


class Patches:
    """Tells, by `file in patches`, whether a kustomization in the file's folder or just above names it as a patch."""

    def __init__(self) -> None:
        self._by_folder: dict[str, set[str]] = {}

    def __contains__(self, file: str) -> bool:
        if file == STDIN:
            return False
        path = folder = os.path.abspath(file)  # noqa: PTH100 (resolving links is slow, and not wanted)
        for _ in range(_LEVELS):
            folder = folder.rpartition(os.sep)[0]
            if folder not in self._by_folder:
                self._by_folder[folder] = _patches_in(Path(folder or os.sep))
            if path in self._by_folder[folder]:
                return True
        return False


def _patches_in(folder: Path) -> set[str]:
    """Returns the paths of the files that the folder's kustomization names as patches."""
    files = (str(folder / name) for name in _NAMES)
    documents = _readable(filter(os.path.isfile, files))
    lists = (document.value.get(key) for document in documents for key in ("patches", "patchesStrategicMerge"))
    entries = (entry for found in lists if isinstance(found, list) for entry in found)
    return {os.path.normpath(folder / (e if isinstance(e, str) else text_at(e, "path"))) for e in entries}


def unrendered(paths: Iterable[str]) -> Iterator[tuple[Document, str]]:
    """Yields each kustomization that changes its files or takes in others than these, with the first key that does."""
    files = [file for path in paths for file in (*expand([path]), *_without_suffix(path))]
    found = [file for file in dict.fromkeys(files) if file.rpartition(os.sep)[2] in _NAMES]
    if not found:
        return
    given = {_at(Path(), each) for each in (*files, *(Path(file).parent for file in found))}
    for document in _readable(found):
        if text_at(document.value, "apiVersion").startswith("kustomize.toolkit.fluxcd.io/"):
            continue  # Flux's object of the same name
        folder = Path(document.file).parent
        for key, value in document.value.items():
            lists_files = key in _INCLUDING and isinstance(value, list)
            if value and key not in _HARMLESS and not (lists_files and all(_at(folder, v) in given for v in value)):
                yield document, key
                break


def _readable(files: Iterable[str]) -> Iterator[Document]:
    """Yields the documents in these files, and passes over those that cannot be read."""
    return (item for file in files for item in read_objects(file) if isinstance(item, Document))


def _without_suffix(path: str) -> list[str]:
    """Returns the folder's file named Kustomization, if it has one. `expand` finds only YAML and JSON files."""
    return [file] if os.path.isfile(file := str(Path(path, "Kustomization"))) else []  # noqa: PTH113 (it never raises)


def _at(folder: Path, entry: object) -> Path:
    """Returns the absolute path of an entry in a folder, without resolving links."""
    return Path(os.path.normpath(folder.absolute() / str(entry)))
