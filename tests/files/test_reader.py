import json
import os
import threading

import pytest

from tests.builders import pod
from webhook.files import json_reader
from webhook.files.document import MAX_DEPTH, MAX_FILE_BYTES, MIB, InputError
from webhook.files.reader import expand, read_objects

LIMIT = ("spec", "containers", 0, "resources", "limits", "nvidia.com/gpu")
POD = """\
apiVersion: v1
kind: Pod
spec:
  # a comment
  containers:
  - name: main
    resources:
      limits:
        nvidia.com/gpu: 1
"""
ITEM = "- " + POD.replace("\n", "\n  ").rstrip(" ")
TWO = {"apiVersion": "v1", "items": [pod("a"), pod("b")], "kind": "List"}
LAYOUTS = {
    "YAML": f"# head\n---\n{POD}---\n\n---\n{POD}",
    "CRLF": f"{POD}---\n{POD}".replace("\n", "\r\n"),
    "YAML List": f"items:\n{ITEM}{ITEM}kind: List\n",
    "typed YAML List": f"items:\n{ITEM}{ITEM}kind: PodList\n".replace("kind: Pod\n", "a: b\n"),
    "anchored YAML List": f"kind: List\nitems: &all\n{ITEM}{ITEM}",
    "JSON stream": "\n\n" + json.dumps(pod(), indent=2) + "\n" + json.dumps(pod(), indent="\t"),
    "JSON List": json.dumps(TWO, indent=4),
    "JSON with values below their keys": json.dumps(TWO, indent=1, separators=(",", ":\n")),
    "JSON array": json.dumps(TWO["items"], indent=2),
    "JSON that YAML cannot read": json.dumps(pod(hostname="😀", **{"k" * 2000: {}}), indent=1, sort_keys=True),
    "JSON then YAML": json.dumps(pod(), indent=2) + f"\n---\n{POD}",
    "nested Lists": json.dumps({"kind": "List", "items": [TWO, TWO]}, indent=2),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_field_is_found_on_its_line(layout, read):
    text = LAYOUTS[layout]
    expected = [number for number, line in enumerate(text.splitlines(), 1) if "nvidia.com/gpu" in line]
    assert [document.line_of(LIMIT) for document in read(text)] == expected


@pytest.mark.parametrize(("text", "line"), [(POD, 8), ('{"spec": {"containers": [\n1,\n{}]}}', 2)])
def test_a_missing_field_is_found_at_its_nearest_ancestor(text, line, read):
    assert read(text)[0].line_of((*LIMIT[:-1], "cpu", 3)) == line


def test_a_repeated_or_merged_key_is_found_where_its_value_comes_from(read):
    (merged,) = read("base: &base\n  a: 1\nv:\n  a: 0\n  b: 0\n  <<: *base\n  b: 2\n")
    assert [merged.line_of(("v", key)) for key in "ab"] == [2, 7]
    assert read('{"v": {\n"a": 1,\n"a": 2}}')[0].line_of(("v", "a")) == 3


def test_finding_every_line_of_a_json_object_scans_it_once_for_each_level(read, monkeypatch):
    text = json.dumps({"spec": {"containers": [{"name": str(index)} for index in range(2000)]}}, indent=1)
    (document,) = read(text)
    scanned, decode = [], json_reader._DECODER.raw_decode

    def counting(source, start):
        value, end = decode(source, start)
        scanned.append(end - start)
        return value, end

    monkeypatch.setattr(json_reader._DECODER, "raw_decode", counting)
    assert [document.line_of(("spec", "containers", i, "name")) for i in range(2000)] == list(range(5, 6005, 3))
    assert sum(scanned) < 3 * len(text)


def test_a_json_dump_is_read_across_chunks(read):
    items = [pod(str(index), annotations={"text": "é" * 1000}) for index in range(1200)]
    text = json.dumps({"items": items, "kind": "List"}, indent=1, ensure_ascii=False)
    documents = read(text)
    assert len(text) > MIB
    assert [document.value for document in documents] == items
    assert "nvidia.com/gpu" in text.splitlines()[documents[-1].line_of(LIMIT) - 1]


def test_a_broken_document_does_not_hide_the_others(read):
    first, error, last = read("a: 1\n---\nb: 1\n\tc: 2\n---\nd: 1\n")
    assert (first.value, error.line, last.value, last.line) == ({"a": 1}, 4, {"d": 1}, 6)


@pytest.mark.parametrize(
    ("name", "text", "line", "cause"),
    [
        ("a.yaml", "a:\n\tb: 1", 2, "Indent with spaces"),
        ("a.yaml", "a: 1\n{{- if .Values.b }}\nb: 1", 3, "render it first"),
        ("a.yaml", "a: 1\nb: {{ .Values.b }}", 2, "render it first"),
        ("a.yaml", "a: 1\nb: \x00\nc: 1", 2, "not text"),
        ("a.yaml", "\njust words", 2, "expected a Kubernetes object, but found the text"),
        ("a.yaml", "a:\xa01\nb: 1", 2, "no-break space"),
        ("a.yaml", "a:\xa01", 1, "no-break space"),
        ("a.yaml", "```yaml\na: 1\n```", 1, "Take out the ``` lines"),
        ("a.json", '// note\n{\n"a": 1\n}', 3, "// comments"),
        ("a.yaml", "kind: List\nitems:\n- 3", 3, "expected a Kubernetes object, but found a number"),
        ("a.json", '{"a": {\n"b": 1\n"c": 2}}', 3, "not valid JSON"),
        ("a.json", '{"a": 1}\n}', 2, "not valid JSON"),
    ],
)
def test_an_error_gives_the_line_and_the_cause(name, text, line, cause, read):
    error = read(text, name)[-1]
    assert (error.line, cause in error.cause) == (line, True), error


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"])
def test_more_encodings_than_kubectl_takes(encoding, read):
    assert read("a: é".encode(encoding))[0].value == {"a": "é"}


def bomb(leaf, opening="[", closing="]"):
    levels = (f"a{n}: &a{n} {opening}{', '.join([f'*a{n - 1}'] * 9)}{closing}" for n in range(1, 12))
    return "\n".join([f"a0: &a0 {leaf}", *levels])


PAST_A_LIMIT = {
    "alias bomb": (lambda: bomb("[x]"), "aliases expand to more than"),
    "merge bomb": (lambda: bomb("{k: v}", "{<<: [", "]}"), "aliases expand to more than"),
    "long text repeated": (lambda: f"a: &a {'x' * MIB}\nb: [{'*a, ' * 100}]", "aliases expand to more than"),
    "many small bombs": (lambda: "\n---\n".join([bomb("[x]").split("\na6")[0]] * 100), "2,000,000 in one file"),
    "cyclic list": (lambda: "a: &a [*a]", "refers to itself"),
    "cyclic merge": (lambda: "&a\nb: {<<: *a}", "refers to itself"),
    "deep YAML": (lambda: "a: " + "[" * 100_000, "nested more than 200"),
    "deep block YAML": (lambda: "a:\n" + "- " * 100_000 + "b", "nested more than 200"),
    "deep by aliases": (lambda: f"a: &a {'[' * 150}{']' * 150}\nb: {'[' * 150}*a{']' * 150}", "nested more than 200"),
    "deep JSON": (lambda: '{"a": ' + "[" * 300 + "]" * 300 + "}", "nested more than 200"),
    "very deep JSON": (lambda: '{"a": ' * 100_000, "nested more than 200"),
    "large YAML object": (lambda: "a: " + "x" * 17 * MIB, "larger than 16 MiB"),
    "large JSON object": (lambda: '{"a": "' + "x" * 17 * MIB + '"}', "larger than 16 MiB"),
    "many values": (lambda: "a: [" + "x," * 500_000 + "]", "more than 500,000 values"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(case, read):
    make, cause = PAST_A_LIMIT[case]
    assert cause in read(make())[-1].cause


@pytest.mark.parametrize("form", ["a: %s", '{"a": %s}'])
def test_nesting_up_to_the_limit_is_read(form, read):
    nested = "[" * (MAX_DEPTH - 1) + "]" * (MAX_DEPTH - 1)
    assert read(form % nested)[0].value == {"a": json.loads(nested)}


def test_a_large_file_is_refused_unread(tmp_path):
    with (tmp_path / "large.yaml").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    assert [error.cause for error in read_objects(file.name)] == ["the file is larger than 64 MiB"]


@pytest.mark.parametrize(("size", "expected"), [(10, "xxxxxxxxxx"), (MIB, "the file is larger than 1 MiB")])
def test_a_pipe_is_read_up_to_the_limit(size, expected, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=("{a: " + "x" * size + "}",), daemon=True).start()
    (item,) = read_objects(str(pipe), MIB)
    assert (item.cause if isinstance(item, InputError) else item.value["a"]) == expected


def test_a_folder_gives_its_manifests_in_order_without_hidden_ones(tmp_path):
    for name in ("b.yml", "a.JSON", "sub/c.yaml", "notes.md", ".hidden.yaml", ".git/d.yaml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    expected = [str(tmp_path / name) for name in ("a.JSON", "b.yml", "sub/c.yaml")]
    assert list(expand([str(tmp_path), "-", "named.txt"])) == [*expected, "-", "named.txt"]
