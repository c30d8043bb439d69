"""Writes YAML that kubectl and our own reader read back to the same values."""

from collections.abc import Iterable
from typing import Any

import yaml

from webhook.files.scalars import resolve


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: Any, text: str) -> Any:
    """Returns the node for a text: a block if it has several lines, and quoted if kubectl would read another value."""
    try:
        quotes = None if resolve(text) == text else '"'
    except ValueError:
        quotes = '"'
    # JSON can carry half a surrogate pair, which UTF-8 cannot.
    text = text.encode(errors="replace").decode()
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else quotes)


_Dumper.add_representer(str, _represent_text)


def dump_yaml(documents: Iterable[Any]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=4096, allow_unicode=True)
