"""What a release is made of, and the workflows that publish it. GitHub does not run here, so those are only linted."""

import subprocess
import sys

import pytest
import yaml

from dev.programs import ROOT, program
from tests.helm import helm
from webhook import __version__

IMAGE = "registry.example.com/team/gpu-policy"


def release(tag, folder):
    command = [sys.executable, "-m", "dev.release", "--tag", tag, "--image", IMAGE, "--output", folder]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)


def test_one_version_serves_the_package_the_chart_and_the_image(tmp_path, real_programs):
    done = release(f"v{__version__}", tmp_path)
    assert done.returncode == 0, done.stderr
    chart = tmp_path / f"gpu-policy-{__version__}.tgz"
    assert set(tmp_path.iterdir()) == {chart, tmp_path / f"gpu_policy-{__version__}-py3-none-any.whl"}
    objects = yaml.safe_load_all(helm("template", "gpu-policy", chart, "--namespace=gpu-policy").stdout)
    (deployment,) = (obj for obj in objects if obj["kind"] == "Deployment")
    assert deployment["spec"]["template"]["spec"]["containers"][0]["image"] == f"{IMAGE}:{__version__}"


@pytest.mark.parametrize("tag", ["v99.0.0", __version__, ""])
def test_a_tag_that_is_not_the_version_builds_nothing(tag, tmp_path):
    done = release(tag, tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert f"has version {__version__}" in done.stderr


def test_the_workflows_pass_actionlint(real_programs):
    workflows = sorted((ROOT / ".github/workflows").glob("*.yml"))
    assert [path.stem for path in workflows] == ["release", "test"]
    done = subprocess.run([program("actionlint"), *workflows], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
