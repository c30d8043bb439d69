"""Turns the paths that a user gives into objects, and keeps account of what it leaves out.

A file that is named must be readable. A folder may be a whole repository, with charts, templates and other data.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from webhook.files.charts import CHART_FILE, VALUES_FILE, Charts, is_in_templates, is_library, parent_chart
from webhook.files.document import Document, InputError
from webhook.files.folders import KUSTOMIZATION_NAMES, Exclusions, absolute, files_below, is_folder, parent_of
from webhook.files.kustomize import Kustomization, top_kustomizations
from webhook.files.reader import STDIN, read_objects, read_text
from webhook.files.unreadable import is_other_data, is_template

Reason = Literal["chart-template", "template", "not-a-manifest", "excluded"]


@dataclass(frozen=True)
class Selection:
    """Says which files to read, and whether to render charts and kustomizations."""

    paths: Sequence[str]
    exclude: Sequence[str] = ()
    render: bool = False
    values: Sequence[str] = ()


class Inputs:
    """The input of one run. What is said of skipped files and charts is complete once `read` has ended."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self._exclusions, self._charts = Exclusions(selection.exclude), Charts()
        self._folders = {absolute(path): path for path in selection.paths if path != STDIN and is_folder(path)}
        self._named = {path for path in selection.paths if path == STDIN or absolute(path) not in self._folders}
        self._files = [(file, absolute(file)) for path in selection.paths for file in self._expand(path)]
        self.files = 0  # how many were read or rendered
        self.skipped: dict[str, Reason] = dict.fromkeys(self._exclusions.matched, "excluded")
        self.charts: dict[str, list[str]] = {}  # for each top chart, its templates and its values
        self.kustomizations = top_kustomizations(
            filter(self._is_kustomization, (file for file, _ in self._files)), {path for _, path in self._files}
        )
        self.rendered: list[str | Kustomization] = []  # the charts and kustomizations that were rendered

    def _expand(self, path: str) -> Iterable[str]:
        if path in self._named:
            return [path] if path == STDIN or not self._exclusions.leave_out(path) else []
        return [] if self._exclusions.leave_out(path, ending="/") else files_below(path, self._exclusions)

    def _is_kustomization(self, file: str) -> bool:
        if file.rpartition(os.sep)[2] not in KUSTOMIZATION_NAMES:
            return False
        chart = self._charts.around(absolute(file))
        return not (chart and is_in_templates(absolute(file), chart))

    def read(self, namespace: str) -> Iterator[Document | InputError]:
        """Yields every object, and an error for each thing that is broken. Charts are rendered into `namespace`."""
        missing: set[str] = set()  # the programs that have been reported as missing
        replaced: set[str] = set()  # the files that a rendering stands for
        if self.selection.render:
            for top in self.kustomizations:
                yield from self._render(top, namespace, missing)
                if self.rendered[-1:] == [top]:
                    for each in top.with_included():
                        replaced.update((absolute(each.document.file), *each.files))
        for file, path in self._files:
            if path not in replaced:
                yield from self._read_file(file, path)
        if self.selection.render:
            for chart in self.charts:
                if not is_library(chart):
                    yield from self._render(chart, namespace, missing)
        self.files = len(self._files) - sum(file in self.skipped for file, _ in self._files)

    def _read_file(self, file: str, path: str) -> Iterable[Document | InputError]:
        """Returns the objects and errors of a file, or nothing if it is skipped or left to Helm."""
        is_named = file in self._named
        if file == STDIN or (is_named and not self.selection.render):
            return read_objects(file)
        chart = self._charts.around(path)
        if chart and is_in_templates(path, chart):
            return self._leave_to_helm(file, chart)
        items = list(read_objects(file))
        if errors := [item for item in items if isinstance(item, InputError)]:
            return items if is_named else self._unless_skipped(file, chart, items, errors)
        if chart == parent_of(path) and _configures_chart(Path(path).name, items):
            self.charts.setdefault(self._top_chart(chart), []).append(file)
        return items

    def _unless_skipped(
        self, file: str, chart: str, items: list[Document | InputError], errors: list[InputError]
    ) -> list[Document | InputError]:
        """Returns the items of a file with errors if it is really broken, and otherwise skips it."""
        text = read_text(file)
        if is_template(text, errors):
            if chart and "{{" in text:  # the chart reads it, with .Files
                return self._leave_to_helm(file, chart)
            self.skipped[file] = "template"
        elif is_other_data(file, text, errors):
            self.skipped[file] = "not-a-manifest"
        else:
            return items
        return []

    def _leave_to_helm(self, file: str, chart: str) -> list[Document | InputError]:
        self.charts.setdefault(self._top_chart(chart), []).append(file)
        if not self.selection.render:
            self.skipped[file] = "chart-template"
        return []

    def _top_chart(self, chart: str) -> str:
        """Returns the chart that renders this one: its outermost parent, or the first whose folder was given."""
        while chart not in self._folders and (parent := parent_chart(chart)):
            chart = parent
        return chart

    def _render(self, what: str | Kustomization, namespace: str, missing: set[str]) -> Iterator[Document | InputError]:
        """Yields the objects of a chart or a kustomization, or why there are none."""
        from webhook.cli import render  # most runs start no program

        if isinstance(what, str):
            items = render.render_chart(what, self._charts, namespace, self.selection.values)
        else:
            items = render.render_kustomization(what)
        try:
            yield from (item for item in items if not self._is_excluded(item.file))
        except render.MissingProgram as error:
            if error.program not in missing:
                yield error
            missing.add(error.program)
        except InputError as error:
            yield error
        else:
            self.rendered.append(what)

    def _is_excluded(self, file: str) -> bool:
        return any(self._exclusions.covers(file, searched) for searched in (".", *self._folders))

    def is_applied_values(self, file: str) -> bool:
        """Returns whether the file holds values that a chart is rendered with."""
        path = absolute(file)
        is_default = Path(path).name == VALUES_FILE and self._charts.around(path) == parent_of(path)
        return self.selection.render and (is_default or path in map(absolute, self.selection.values))


def _configures_chart(name: str, items: list[Document | InputError]) -> bool:
    """Returns whether a file in a chart's own folder is its Chart.yaml or holds values."""
    has_objects = any(isinstance(item, Document) and "apiVersion" in item.value for item in items)
    return name == CHART_FILE or ("values" in name and not name.endswith(".schema.json") and not has_objects)
