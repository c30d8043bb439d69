"""Tells a Kustomize patch from a manifest, by the kustomization that names it."""

import os
from pathlib import Path

from webhook.files.document import Document
from webhook.files.reader import STDIN, read_objects
from webhook.kube.fields import text_at

_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_LEVELS = 3  # a patch may be in a folder below its kustomization


class Patches:
    def __init__(self) -> None:
        self._by_folder: dict[str, set[str]] = {}

    def __contains__(self, file: str) -> bool:
        path = folder = os.path.abspath(file)  # noqa: PTH100 (resolving links is slow, and not wanted)
        for _ in range(0 if file == STDIN else _LEVELS):
            folder = folder.rpartition(os.sep)[0]
            if folder not in self._by_folder:
                self._by_folder[folder] = _patches_in(Path(folder or os.sep))
            if path in self._by_folder[folder]:
                return True
        return False


def _patches_in(folder: Path) -> set[str]:
    files = (str(folder / name) for name in _NAMES)
    documents = (item for file in files if os.path.isfile(file) for item in read_objects(file))  # noqa: PTH113
    lists = (
        d.value.get(key) for d in documents if isinstance(d, Document) for key in ("patches", "patchesStrategicMerge")
    )
    entries = (entry for found in lists if isinstance(found, list) for entry in found)
    return {os.path.normpath(folder / (e if isinstance(e, str) else text_at(e, "path"))) for e in entries}
