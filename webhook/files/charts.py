"""Knows how a Helm chart lies on disk: which files belong to it, and which file a rendered object came from."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from webhook.files.document import Document
from webhook.files.folders import absolute, is_file, parent_of
from webhook.files.reader import read_objects, read_text
from webhook.kube.fields import FieldPath, Json, list_at, text_at

CHART_FILE, VALUES_FILE = "Chart.yaml", "values.yaml"
_KEY = re.compile(r"""[\s-]*["']?([\w./-]+)["']?:""")


class Charts:
    """Finds the chart of a file, and remembers what it has looked up. A chart is the absolute path of its folder."""

    def __init__(self) -> None:
        self._by_folder: dict[str, str] = {}
        self._subcharts: dict[str, dict[str, str]] = {}

    def around(self, path: str) -> str:
        """Returns the nearest chart that holds the file at this absolute path, or "" if none does."""
        climbed, folder = [], parent_of(path)
        while folder not in self._by_folder:
            climbed.append(folder)
            if is_file(folder, CHART_FILE):
                self._by_folder[folder] = folder
            elif parent_of(folder) == folder:
                self._by_folder[folder] = ""
            else:
                folder = parent_of(folder)
        self._by_folder.update(dict.fromkeys(climbed, self._by_folder[folder]))
        return self._by_folder[folder]

    def source_of(self, chart: str, source: str) -> str:
        """Returns the file that Helm calls `source`, as in "shop/charts/db/templates/job.yaml".

        Helm goes by the names of charts, not of folders. A subchart that is only an archive has no such file, and then
        the result is the Chart.yaml that depends on it.
        """
        steps = source.split("/")[1:]
        while len(steps) > 2 and steps[0] == "charts":
            if chart not in self._subcharts:
                self._subcharts[chart] = dict(_subcharts(chart))
            if steps[1] not in self._subcharts[chart]:
                return str(Path(chart, CHART_FILE))
            chart, steps = self._subcharts[chart][steps[1]], steps[2:]
        return str(Path(chart, *steps) if steps and is_file(chart, *steps) else Path(chart, CHART_FILE))


def is_in_templates(path: str, chart: str) -> bool:
    """Returns whether the file at this absolute path is below the chart's templates/."""
    return path.startswith(f"{chart.rstrip(os.sep)}{os.sep}templates{os.sep}")


def parent_chart(chart: str) -> str:
    """Returns the chart that has this one in its charts/, or "" if it is no subchart."""
    folder = Path(chart).parent
    return str(folder.parent) if folder.name == "charts" and is_file(str(folder.parent), CHART_FILE) else ""


def is_library(chart: str) -> bool:
    """Returns whether the chart only lends its templates to others. Helm refuses to render such a chart."""
    return _metadata(chart).get("type") == "library"


def _metadata(chart: str) -> Json:
    """Returns the content of Chart.yaml, or nothing if it cannot be read. Helm reports that itself."""
    documents = read_objects(str(Path(chart, CHART_FILE))) if is_file(chart, CHART_FILE) else ()
    return next((document.value for document in documents if isinstance(document, Document)), {})


def _subcharts(chart: str) -> Iterator[tuple[str, str]]:
    """Yields each name and alias of a subchart whose files are on disk, with its folder."""
    folders: dict[str, str] = {}
    with suppress(OSError):
        folders = {text_at(_metadata(str(each)), "name"): str(each) for each in Path(chart, "charts").iterdir()}
    yield from folders.items()
    for dependency in list_at(_metadata(chart), "dependencies"):
        name, repository = text_at(dependency, "name"), text_at(dependency, "repository")
        local = absolute(str(Path(chart, repository.removeprefix("file://"))))
        folder = folders.get(name) or (local if repository.startswith("file://") else "")
        if is_file(folder or os.devnull, CHART_FILE):
            yield text_at(dependency, "alias") or name, folder


class TemplateLines:
    """Finds the line of a template that most likely wrote a field, since Helm keeps no record of it."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._keys: list[tuple[int, str, str]] | None = None

    def line_of(self, kind: str, path: FieldPath) -> int:
        """Returns the line of the last of the path's keys that stand, in their order, after the object's kind."""
        if self._keys is None:
            lines = enumerate(read_text(self._file).split("\n"), 1)
            self._keys = [(at, key[1], line[key.end() :].strip()) for at, line in lines if (key := _KEY.match(line))]
        found = next((at for at, key, value in self._keys if (key, value) == ("kind", kind)), 0)
        for step in path:
            found = next((at for at, key, _ in self._keys if at > found and key == step), found)
        return found or 1
