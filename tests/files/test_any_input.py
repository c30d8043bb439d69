"""Whatever the bytes, the readers give documents or an InputError."""

import json
import tempfile

from hypothesis import given, settings
from hypothesis import strategies as st

from webhook.files.document import InputError
from webhook.files.reader import read_objects
from webhook.files.writer import dump_yaml

SYNTAX = [
    *"{}[],:-?|>#'\"\\%@`\t\r\n\x00\x85\ufeff\u2028",
    *["\n  ", ": ", "- ", "\n---\n", "--- ", "\n...\n", "&a ", "*a ", "<<: ", "! ", "!%ff ", "!!binary ", "!!int "],
    *["items: ", '"items": ', "kind: List\n", '"kind": ', '{"a": ', "a", "é", "0x", "1e999", ".nan", "~", "\\ud800"],
]
TEXT = st.text(max_size=8) | st.lists(st.sampled_from(SYNTAX), max_size=4).map("".join)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(-1e9, 1e9) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


def read(data):
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        return list(read_objects(file.name))


def paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield from paths(value[step], (*path, step))


@settings(max_examples=500)
@given(st.lists(st.sampled_from(SYNTAX), max_size=25).map(lambda parts: "".join(parts).encode()) | st.binary())
def test_any_bytes_give_json_objects_or_one_line_errors(data):
    for item in read(data):
        if isinstance(item, InputError):
            assert item.cause
            assert str(item).isprintable()
            assert item.line, "the file itself can be read, so the fault has a line"
        else:
            assert json.dumps(item.value, allow_nan=False).startswith("{")
            assert all(item.line_of(path) >= 1 for path in paths(item.value))


@given(VALUES)
def test_written_yaml_reads_back(value):
    assert [item.value for item in read(dump_yaml([{"v": value}] * 2).encode())] == [{"v": value}] * 2


@given(VALUES, st.booleans())
def test_json_reads_back_with_each_key_on_its_line(value, ascii_only):
    text = json.dumps({"v": value}, indent=1, ensure_ascii=ascii_only)
    (document,) = read(text.encode())
    assert document.value == {"v": value}
    for path in paths(document.value):
        if path and isinstance(path[-1], str):
            line = text.split("\n")[document.line_of(path) - 1]
            assert line.startswith(" " * len(path) + json.dumps(path[-1], ensure_ascii=ascii_only))
