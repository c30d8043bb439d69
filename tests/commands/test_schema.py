import json
import re

import jsonschema
import pytest
from hypothesis import given

from tests.builders import cli, policy
from tests.policy.test_loading import FULL_VALUE, edited_policies
from webhook.files.document import InputError
from webhook.policy.loader import parse_policy

SCHEMA = json.loads(cli("schema").stdout)
FIELDS = [item for section in (SCHEMA, *SCHEMA["$defs"].values()) for item in section["properties"].items()]


@pytest.fixture(scope="module")
def validator():
    kind = jsonschema.validators.validator_for(SCHEMA)
    kind.check_schema(SCHEMA)
    return kind(SCHEMA)


def test_every_field_is_described():
    assert [name for name, field in FIELDS if not field.get("description")] == []


def test_the_full_policy_uses_every_field():
    assert {name for name, _ in FIELDS} - set(re.findall(r'"(\w+)":', json.dumps(FULL_VALUE))) == set()


def test_the_full_policy_is_valid(validator):
    assert list(validator.iter_errors(FULL_VALUE)) == []


@given(edited=edited_policies())
def test_an_editor_never_marks_what_the_loader_takes(validator, edited):
    if not validator.is_valid(edited):
        with pytest.raises(InputError):
            parse_policy(json.dumps(edited, ensure_ascii=False).encode(), "policy.yaml")


@pytest.mark.parametrize(
    "fields",
    [
        {"rule": []},
        {"mode": "strict"},
        {"kind": None},
        {"checks": {"never-fit": "warn"}},
        {"exempt": {"namespaces": "kube-*"}},
        {"modelLabels": ["a b"]},
        {"pools": [{"name": "a", "labels": {"a b": "c"}}]},
        {"pools": [{"name": "a", "labels": {"a": True}}]},
        {"rules": [{}]},
        {"rules": [{"name": "a", "maxGpusPerPod": -1}]},
        {"rules": [{"name": "a", "match": {"namespaces": []}}]},
    ],
    ids=json.dumps,
)
def test_an_editor_marks_what_the_loader_refuses(validator, fields):
    assert not validator.is_valid({"apiVersion": "gpu-policy/v1", "kind": "GPUPolicy", **fields})
    with pytest.raises(InputError):
        policy(**fields)
