"""The reader and the real kubectl give the same values for the same bytes."""

import codecs
import json
import os
import subprocess

import pytest

from dev.programs import program
from webhook.files.document import InputError
from webhook.files.writer import dump_yaml

pytestmark = pytest.mark.usefixtures("real_programs")

HEAD = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\n"
THING = {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "a"}}
JSON = json.dumps(THING)[:-1] + ', "v": %s}'
SCALARS = """
    = 12:30 1:2:3 190:20:30.15 2024-13-45 2024-01-02 2024-01-02T03:04:05Z y n Y yEs on OFF ~ null Null nULL << . + 1,5
    010 08 0o17 0x1F -0x1f 0x 0b11 1_000 _1 1_ +1 -0 1. .5 +.5 1.0 0.1 1e3 1E3 1e+3 1.5e-3 1e 1e21 1e999 1e999999999
    1e-999 9223372036854775807 123456789012345678901234567890 0.1234567890123456789 500m 16Gi ٣ 😀
""".split()  # noqa: SIM905

CASES = {
    "scalars": HEAD + "v:\n" + "".join(f"- {scalar}\n" for scalar in SCALARS),
    "keys that are not text": HEAD + "v: {1: a, y: b, 1.5: c, 0x10: d, 2024-01-02: e, =: f}",
    "tags": HEAD + "v: [!!str 1, !!int '1', !!float 1, !!binary aGk=, !own 1, !!null '', !!set {a}]",
    "several and empty documents": f"---\n---\n# only this\n---\n{HEAD}--- # next\n{HEAD}v: 1\n--- \t\nnull\n---\n",
    "end of document": f"{HEAD}...\nignored: 1\n---\n{HEAD}v: 2\n...\n",
    "separator in a block": HEAD + "v: |\n  a\n  ---\n  b\n",
    "block with no last line break": HEAD + "v: |\n  a",
    "trailing tabs": HEAD + "a: b\t\nc:\t\n  d:\t1\t# e\nf: 'g'\t\n",
    "escaped apostrophes": HEAD + r"""v: ["a\'b", "a\\'b", "a\\\'b", 'a\', 'a\''b', a\'b]""" + "\nw: |\n  a\\'b\n",
    "colons in flow lists": HEAD + 'v: [a:, http://b:80/c, {d:, e: 1}, {"f":[1],"g":{}}, "h:]", i:]\nw: j:,k',
    "repeated keys": HEAD + "v: {a: 1}\nv: {b: 1, b: 2}",
    "null lists": HEAD + "spec:\n  containers:\n  tolerations: ~\n  volumes: [null]",
    "anchors": HEAD + "a: &x {b: &y [1]}\nc: *x\nd: *y\ne: &y 2\nf: *y\ng: &z [&z 3]\nh: *z",
    "merge order": HEAD
    + "a: &a {k: 1, a: 1}\nb: &b {k: 2, b: 2}\nbefore: {k: 0, <<: *a}\nafter: {<<: *a, k: 0}\n"
    + "listed: {<<: [*a, *b]}\ntwice: {<<: *a, <<: *b}\nnested: {<<: {<<: *a, c: 3}}",
    "not a merge": HEAD + "a: {'<<': {k: 1}}\nb: {!!str <<: {k: 1}}",
    "CRLF": f"{HEAD}v: |\n  a\n  b\n---\n{HEAD}".replace("\n", "\r\n"),
    "UTF-8 BOM": "\ufeff" + HEAD + "v: é",
    "BOM in the second file of a cat": f"{HEAD}---\n\ufeff{HEAD}",
    "UTF-16 LE": codecs.BOM_UTF16_LE + f"{HEAD}v: é😀\r\n---\r\n{HEAD}".encode("utf-16-le"),
    "UTF-16 BE": codecs.BOM_UTF16_BE + HEAD.encode("utf-16-be"),
    "Latin-1": (HEAD + "v: café # é").encode("latin-1"),
    "JSON": JSON % r'[1e3, 1.0, -1234567890123456789, 12345678901234567890123, "\ud83d\ude00\/", {"a": 1, "a": 2}]',
    "JSON in UTF-16": (JSON % 1).encode("utf-16"),
    "JSON with a BOM and tabs": "\ufeff" + json.dumps(THING, indent="\t"),
    "JSON stream": JSON % 1 + JSON % 2 + "\n" + JSON % 3,
    "JSON between separators": f"{JSON % 1}\n---\n{JSON % 2}\n---\n{HEAD}",
    "JSON then YAML": f"{JSON % 1}\n{HEAD}",
    "YAML that starts like JSON": JSON % "[yes, 'a',]" + " # comment\n",
    "List": f"apiVersion: v1\nitems:\n- &a {JSON % 1}\n- {{<<: *a, v: 2}}\nkind: List",
    "JSON List": json.dumps({"apiVersion": "v1", "items": [THING, THING], "kind": "List"}),
    "typed List": "apiVersion: example.com/v1\nitems:\n- {metadata: {name: a}}\n- {kind: '', v: 1}\nkind: ThingList",
    "empty Lists": f"apiVersion: v1\nkind: List\nitems:\n---\napiVersion: v1\nkind: List\nitems: []\n---\n{HEAD}",
}
REFUSED = {
    "tab as indent": HEAD + "v:\n\ta: 1",
    "infinity": HEAD + "v: .inf",
    "unknown alias": HEAD + "v: *a",
    "alias from another document": f"{HEAD}v: &a 1\n---\n{HEAD}v: *a",
    "cyclic alias": HEAD + "v: &a [*a]",
    "merge of a scalar": HEAD + "v: {<<: 1}",
    "Helm template": HEAD + "v: {{ .Values.gpus }}",
    "control character": HEAD + "v: \x1b",
    "cut short": (JSON % 1)[:-1],
}


def kubectl(path):
    """None if it refuses the file. With --local it calls no server."""
    command = [program("kubectl"), f"--kubeconfig={os.devnull}", "patch", "--local", "--type=merge", "--patch={}"]
    done = subprocess.run([*command, "-o", "json", "-f", path], capture_output=True, text=True, timeout=60, check=False)
    return None if done.returncode else json.loads("[" + done.stdout.replace("\n}\n{", "\n},{") + "]")


@pytest.mark.parametrize("case", CASES)
def test_same_values(case, read, tmp_path):
    assert [document.value for document in read(CASES[case])] == kubectl(tmp_path / "input.yaml")


@pytest.mark.parametrize("case", REFUSED)
def test_both_refuse(case, read, tmp_path):
    assert isinstance(read(REFUSED[case])[-1], InputError)
    assert kubectl(tmp_path / "input.yaml") is None


def test_kubectl_reads_back_what_we_write(tmp_path):
    texts = [*SCALARS, "", " a", "a\n", "a\n---\nb", ".inf", "a: b", "a\\'b"]
    written = {**THING, "values": texts, "keys": dict.fromkeys(texts, 1)}
    (tmp_path / "out.yaml").write_text(dump_yaml([written]), encoding="utf-8")
    assert kubectl(tmp_path / "out.yaml") == [written]
