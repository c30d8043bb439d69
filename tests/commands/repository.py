"""A small repository with a chart, a subchart, an overlay and files that are no manifests."""

import json
from pathlib import Path

import yaml

from tests.builders import GPU, cli, pod

TEMPLATE = """\
{{- if .Values.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Chart.Name }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ .Chart.Name }}
spec:
  containers:
    - name: main
      image: example/app
      resources:
        limits:
          RESOURCE: {{ .Values.amount }}
{{- end }}
"""
AMOUNT_LINE = 17


def put(files):
    """Writes text as it is, and anything else as YAML."""
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))


def chart(folder, name, resource=GPU, amount=1, **metadata):
    return {
        f"{folder}/Chart.yaml": {"apiVersion": "v2", "name": name, "version": "1.0.0", **metadata},
        f"{folder}/values.yaml": {"enabled": True, "amount": amount},
        f"{folder}/templates/pod.yaml": TEMPLATE.replace("RESOURCE", resource),
    }


def overlay(amount):
    return {
        "base/pod.yaml": pod("based"),
        "base/kustomization.yaml": {"resources": ["pod.yaml"]},
        "prod/more.yaml": pod("based", limits={GPU: amount}),
        "prod/kustomization.yaml": {"resources": ["../base"], "patches": [{"path": "more.yaml"}]},
    }


def report(*arguments, stdin=None):
    return json.loads(cli("check", *arguments, "-o", "json", stdin=stdin).stdout)


def findings(*arguments):
    found = report(*arguments)
    assert found["errors"] == []
    return [(r["file"], f["line"], f["code"]) for r in found["results"] for f in r["findings"]]
