"""Tells why a file in a folder does not read as manifests: it is a template, it is something else, or it is broken."""

import bisect
import re
from collections.abc import Sequence
from operator import itemgetter

from webhook.files.document import BadSyntax, InputError

# An action of Go templates or Jinja that starts a line or a value. One `if` can break a file far from where it stands.
_ACTION = re.compile(r"(^|[:,\[-])\s*(\{\{|\{%)")
# Text in good manifests has most of these too, so they count only where the parser stopped.
_PLACEHOLDER = re.compile(
    r"""
      \{\{ | \{% | \{\#                           # Go templates and Jinja, anywhere in the line
    | \$\{ | %\{ | (^|[\[{,])\s*\$[A-Za-z_(]      # envsubst, Terraform and the shell
    | <% | \[\[\ ?\.                              # ERB, and Go templates with other delimiters
    | %\([\w-]+\)s | (^|[:-]\s)\s*%[sdv]\b        # printf
    | (^|[:-]\s)\s*(\{[\w.-]+\}\S | @\w+@ | %\w+%)  # str.format, and what sed is to replace
    | ^\s*(\{\w+\}|<[\w -]+>|__\w+__)\s*$         # a whole line to replace
    """,
    re.VERBOSE,
)
_LINES_BEFORE = 2  # the parser often notices only at the next line
_MANIFEST_KEY = re.compile(r"\bapiVersion\b|\bkind\W{0,3}[A-Z]")


def is_template(text: str, errors: Sequence[InputError]) -> bool:
    """Returns whether the text, which gave these errors, has the marks of a template."""
    lines = text.split("\n")
    content = [(number, line) for number, line in enumerate(lines, 1) if line.strip()[:1] not in ("", "#")]
    if any(_ACTION.search(line) for _, line in content):
        return True
    ends = (bisect.bisect(content, error.line or 0, key=itemgetter(0)) for error in errors)
    near = {index for end in ends for index in range(max(0, end - 1 - _LINES_BEFORE), end)}
    return any(_PLACEHOLDER.search(content[index][1]) for index in near)


def is_other_data(file: str, text: str, errors: Sequence[InputError]) -> bool:
    """Returns whether the file is sound in its own way, and was never meant for kubectl.

    Examples are JSON with comments, a large data set, and YAML with values that JSON lacks.
    """
    if not text or _MANIFEST_KEY.search(text):
        return False
    return file.lower().endswith(".json") or not any(isinstance(error, BadSyntax) for error in errors)
