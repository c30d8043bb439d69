"""Runs the user's own `helm template` and `kubectl kustomize`, and traces what they print back to its files."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

from webhook.files.charts import CHART_FILE, Charts, TemplateLines
from webhook.files.document import Document, InputError
from webhook.files.folders import absolute, shown
from webhook.files.kustomize import Kustomization
from webhook.files.reader import read_objects, read_text
from webhook.kube.fields import FieldPath, text_at
from webhook.text import shorten

RENDER_SECONDS = 120
_MESSAGE_CHARACTERS = 1000


class MissingProgram(InputError):
    def __init__(self, file: str, program: str) -> None:
        super().__init__(file, None, f"--render needs {program}, which is not on PATH. Install it, or use --exclude")
        self.program = program


def render_chart(chart: str, charts: Charts, namespace: str, values: Sequence[str]) -> Iterator[Document | InputError]:
    """Yields the chart's objects, each as a document of its template. Raises InputError if Helm fails."""
    chart_file = shown(str(Path(chart, CHART_FILE)))
    # Paths are absolute, so that Helm takes none for a flag, a URL or a repository's chart. It reads --values as CSV.
    quoted = (absolute(file).replace('"', '""') for file in values)
    arguments = ["template", chart, f"--namespace={namespace}", *(f'--values="{file}"' for file in quoted)]
    templates: dict[str, TemplateLines] = {}
    for item in _run("helm", arguments, chart_file):
        if isinstance(item, InputError):
            yield item
            continue
        file = shown(charts.source_of(chart, item.rendered_from))
        if Path(file).name == CHART_FILE:
            yield _placed(item, file, lambda _: 1)
        else:
            lines = templates.setdefault(file, TemplateLines(file))
            yield _placed(item, file, partial(lines.line_of, text_at(item.value, "kind")))


def render_kustomization(kustomization: Kustomization) -> Iterator[Document | InputError]:
    """Yields the objects that it makes, each as a document of its file. Raises InputError if kubectl fails."""
    source = kustomization.document
    for item in _run("kubectl", ["kustomize", absolute(kustomization.folder)], source.file):
        yield item if isinstance(item, InputError) else _placed(item, source.file, lambda _: source.line)


def _placed(rendered: Document, file: str, line_of: Callable[[FieldPath], int]) -> Document:
    return replace(rendered, file=file, line=line_of(()), line_of=line_of, is_traced=True)


def _run(program: str, arguments: list[str], file: str) -> Iterator[Document | InputError]:
    """Yields the objects that a program prints. Raises InputError, at `file`, if the program fails."""
    if not (found := shutil.which(program)):
        raise MissingProgram(file, program)
    what = f"{program} {arguments[0]}"
    with tempfile.TemporaryDirectory() as folder:
        output, errors = Path(folder, "output.yaml"), Path(folder, "errors")
        try:
            with output.open("wb") as stdout, errors.open("wb") as stderr:
                status = _wait_for([found, *arguments], stdout, stderr)
        except subprocess.TimeoutExpired:
            raise InputError(file, None, f"{what} did not finish in {RENDER_SECONDS:g} s") from None
        except OSError as error:
            raise InputError(file, None, f"{found} cannot be run: {error.strerror}") from None
        if status:
            raise InputError(file, None, f"{what} failed: {_message(read_text(str(errors))) or f'status {status}'}")
        for item in read_objects(str(output)):
            yield (
                InputError(file, None, f"in what {what} prints: {item.cause}") if isinstance(item, InputError) else item
            )


def _wait_for(command: list[str], stdout: IO[bytes], stderr: IO[bytes]) -> int:
    """Runs a command, and returns its exit status. If it is given up on, what it has started ends with it."""
    # In a session of its own it also has no terminal, on which git would ask for a password.
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, start_new_session=True)
    try:
        return process.wait(RENDER_SECONDS)
    finally:
        if process.returncode is None:
            if os.name == "posix":
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()


def _message(stderr: str) -> str:
    """Returns the program's error as one line, without the warnings that it printed first."""
    lines = stderr.splitlines()
    first = next((index for index, line in enumerate(lines) if line.lower().startswith("error")), 0)
    return shorten(" ".join(" ".join(lines[first:]).split()), _MESSAGE_CHARACTERS)
