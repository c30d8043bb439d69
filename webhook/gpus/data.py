"""Loads the built-in catalogue."""

from functools import cache
from pathlib import Path

import yaml

from webhook.kube.fields import Json


@cache
def built_in() -> Json:
    text = Path(__file__).with_name("catalogue.yaml").read_text(encoding="utf-8")
    data: Json = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return data
