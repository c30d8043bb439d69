import re
from pathlib import Path

import pytest

from webhook.files.json_schema import json_schema
from webhook.policy.loader import parse_policy
from webhook.policy.schema import GPUPolicy

PAGE = (Path(__file__).parents[2] / "docs/reference/policy.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.split(":")[0])
def test_an_example_loads_and_has_a_rule_or_a_model(example):
    head = "" if "apiVersion" in example else "apiVersion: gpu-policy/v1\nkind: GPUPolicy\n"
    source = parse_policy((head + example).encode(), "docs/reference/policy.md").source
    assert source.rules or source.models or source.pools


def test_the_page_names_every_field():
    schema = json_schema(GPUPolicy)
    fields = [name for section in (schema, *schema["$defs"].values()) for name in section["properties"]]
    named = set(re.findall(r"`(?:match\.|set\.|exempt\.(?=namespaces))?([^`\n]+)`", PAGE)) | {"exempt"}
    assert [name for name in fields if name not in named] == []
