"""The walk and the task pages, followed in a shell on the practice cluster, as their readers follow them."""

import os
import re
import signal
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import pytest

from dev.programs import ROOT, program
from tests.manual import PAGES, START_PRACTICE, code_blocks, commands_of, shows, without_chance

_PATIENCE_SECONDS = 30  # a reader is slower than a test, which may have to ask again until a controller has caught up


@pytest.fixture
def shell(real_programs, tmp_path):
    """Starts what `make practice` starts, and yields a function that runs a command with the settings it prints."""
    for name in ("examples", "deploy"):
        (tmp_path / name).symlink_to(ROOT / name)
    settings = os.environ | {"COLUMNS": "110", "KUBECACHEDIR": str(tmp_path / "cache")}
    settings["PATH"] = f"{Path(program('helm')).parent}:{settings['PATH']}"
    command = [sys.executable, "-m", "dev.practice"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as practice:
        try:
            exports = list(islice((line for line in practice.stdout if line.startswith("  export ")), 2))
            assert len(exports) == 2, "the practice cluster did not start"

            def run(command):
                script = ["bash", "-e", "-o", "pipefail", "-c", "".join((*exports, "exec 2>&1\n", command))]
                return subprocess.run(script, cwd=tmp_path, env=settings, capture_output=True, text=True, timeout=180)

            yield run
        finally:
            practice.send_signal(signal.SIGINT)
            practice.communicate(timeout=60)
    assert practice.returncode == 0


@pytest.mark.parametrize("page", [p for p in PAGES if START_PRACTICE in p.read_text()], ids=lambda page: page.name)
def test_the_page_can_be_followed(page, shell):
    first, *steps = commands_of(page)
    assert first == ("make practice\n", None)
    for command, shown in steps:
        deadline, done = time.monotonic() + _PATIENCE_SECONDS, shell(command)
        if shown is None:
            assert done.returncode == 0, f"{command}\n{done.stdout}"
            continue
        while not shows(without_chance(shown), without_chance(done.stdout)):
            assert time.monotonic() < deadline, f"{command}\n{done.stdout}"
            time.sleep(0.5)
            done = shell(command)


def test_both_ways_to_install_and_to_uninstall_work_as_written(shell, tmp_path):
    """Only the line that builds the image is left out, since there is no container engine."""
    by_helm = ROOT / "docs/platform/helm.md"
    (tmp_path / "values.yaml").write_text(code_blocks(by_helm, "yaml")[0])
    for page, count in ((ROOT / "docs/platform/install.md", 3), (by_helm, 2)):
        install, *uninstall = code_blocks(page, "sh")[:count]
        shell(re.sub(r"(?m)^docker .*", "", install)).check_returncode()
        assert "[never-fits]" in shell("kubectl apply --dry-run=server -f examples/pods/too-big.yaml").stdout
        shell("".join(uninstall)).check_returncode()
        kinds = "namespaces,clusterroles,priorityclasses,mutatingwebhookconfigurations,validatingwebhookconfigurations"
        assert "gpu-policy" not in shell(f"kubectl get {kinds} --output name").stdout
