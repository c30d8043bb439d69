"""Finds the files to read below the paths that a user gives, without those that are excluded."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from webhook.files.document import InputError

_SUFFIXES = (".yaml", ".yml", ".json")
KUSTOMIZATION_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def absolute(path: str) -> str:
    """Returns the absolute, normal form of a path. Resolving links is slow, and not wanted."""
    return os.path.abspath(path)  # noqa: PTH100


def parent_of(path: str) -> str:
    """Returns the folder of an absolute path. The root is its own."""
    return path.rpartition(os.sep)[0] or os.sep  # it runs for every file, and Path is many times slower


def is_file(*parts: str) -> bool:
    """Returns whether the parts together name a regular file. Unlike Path.is_file, it never raises."""
    return os.path.isfile(os.path.join(*parts))  # noqa: PTH113, PTH118


def is_folder(path: str) -> bool:
    """Returns whether the path names a folder. Unlike Path.is_dir, it never raises."""
    return os.path.isdir(path)  # noqa: PTH112


def shown(path: str) -> str:
    """Returns an absolute path as a user would write it: from the working folder, if it lies below that."""
    return str(Path(path).relative_to(Path.cwd())) if Path(path).is_relative_to(Path.cwd()) else path


class Exclusions:
    """Patterns as in .gitignore. They count from the working folder, and from the folder that is being searched."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self.matched: list[str] = []  # the files and folders that were left out
        self._patterns = None
        if patterns:
            from pathspec import GitIgnoreSpec  # slow to import, and most runs exclude nothing

            # A shell completes a name to ./name, which .gitignore writes as /name.
            lines = [pattern[1:] if pattern.startswith("./") else pattern for pattern in patterns]
            try:
                self._patterns = GitIgnoreSpec.from_lines(lines)
            except ValueError as error:
                raise InputError("--exclude", None, str(error)) from None

    def covers(self, path: str, searched: str = ".", ending: str = "") -> bool:
        """Returns whether the patterns match a path. `ending` is "/" for a folder."""
        if self._patterns is None:
            return False
        whole, roots = Path(absolute(path)), {Path.cwd(), Path(absolute(searched))}
        names = (whole.relative_to(root).as_posix() for root in roots if root in whole.parents)
        return any(self._patterns.match_file(name + ending) for name in names)

    def leave_out(self, path: str, searched: str = ".", ending: str = "") -> bool:
        """Returns what `covers` does, and remembers the path if it is left out."""
        if covered := self.covers(path, searched, ending):
            self.matched.append(path)
        return covered


def files_below(top: str, exclusions: Exclusions) -> Iterator[str]:
    """Yields the YAML and JSON files and the kustomizations at any depth, without hidden names."""
    unreadable: list[OSError] = []
    for folder, folders, names in os.walk(top, onerror=unreadable.append):
        prefix = str(Path(folder, "_"))[:-1]  # it has no leading ./ and no doubled slash
        folders[:] = [name for name in _visible(folders) if not exclusions.leave_out(prefix + name, top, "/")]
        wanted = (name for name in _visible(names) if name.lower().endswith(_SUFFIXES) or name in KUSTOMIZATION_NAMES)
        yield from (prefix + name for name in wanted if not exclusions.leave_out(prefix + name, top))
    yield from (error.filename for error in unreadable)  # opening them reports the cause


def _visible(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))
