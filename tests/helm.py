"""Runs the real Helm, apart from the settings and the cluster of whoever runs the tests."""

import json
import subprocess
import tempfile

from dev.programs import ROOT, program

CHART = ROOT / "deploy/helm/gpu-policy"


def helm(*arguments, values=None, plane=None, check=True):
    command = [program("helm"), *map(str, arguments), *(["--values=-"] if values is not None else ())]
    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "KUBECONFIG": str(plane.kubeconfig) if plane else "no-kubeconfig"}
        done = subprocess.run(command, input=json.dumps(values), env=env, capture_output=True, text=True, timeout=120)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done
