"""The product as it is installed: by the Dockerfile's steps, from a wheel, and from a git URL.

No container is built. The Dockerfile's steps run in a temporary folder, on wheels that are fetched once into .tools/.
"""

import fcntl
import hashlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from dev.programs import ROOT, program
from dev.webhook_server import WebhookServer
from tests.builders import GPU, GPU_TAINT, node, pod, write
from tests.cluster.helpers import FLEET, refusal
from tests.cluster.installed import Install, forbidding, manifests

IMAGE_VENV = "/opt/gpu-policy"
EXAMPLES = ROOT / "examples"
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PROJECT = PYPROJECT["project"]
DEPENDENCIES = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dra"]


def lines_of(name):
    text = (ROOT / name).read_text().replace("\\\n", "")
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def stages():
    """Each stage of the Dockerfile, as (instruction, argument) pairs."""
    found = []
    for line in lines_of("Dockerfile"):
        if line.startswith("FROM "):
            found.append([])
        found[-1].append(tuple(line.split(" ", 1)))
    return found


def run(*command, cwd, status=0, **variables):
    """Without the variables that could lead Python or git back to the checkout."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=inherited | variables, capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def pip(venv, *arguments):
    return run(sys.executable, "-m", "pip", "--python", venv, *arguments, cwd=venv)


def site_packages(venv):
    return next(venv.glob("lib/python*/site-packages"))


def copy(names, folder):
    """As COPY does: a folder's contents, or files."""
    for name in names:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder)


@pytest.fixture(scope="module")
def local_wheels():
    """Points pip at a folder of the locked wheels. Reading the index for them takes longer than all the rest."""
    lock, builders = ROOT / "requirements.lock", PYPROJECT["build-system"]["requires"]
    key = hashlib.sha256(f"{sys.version}{builders}{lock.read_text()}".encode()).hexdigest()[:12]
    folder = ROOT / ".tools/wheels" / key
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not (folder / "fetched").exists():
            run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-r", lock, cwd=folder)
            run(sys.executable, "-m", "pip", "wheel", *builders, cwd=folder)
            (folder / "fetched").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PIP_NO_INDEX", "1")
        patch.setenv("PIP_FIND_LINKS", folder.as_uri())
        # Compiling every module is slow too. Only those that are imported are compiled, once.
        patch.setenv("PIP_COMPILE", "0")
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield


@pytest.fixture(scope="module")
def image(local_wheels, tmp_path_factory):
    """The virtual environment that the build stage makes. Its sources are gone, as in the image."""
    venv, sources = tmp_path_factory.mktemp("image"), tmp_path_factory.mktemp("sources")
    for instruction, argument in stages()[0]:
        if instruction == "COPY":
            *names, target = argument.split()
            copy(names, sources / target)
        elif instruction == "RUN":
            script = argument.replace(IMAGE_VENV, shlex.quote(str(venv)))
            path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
            run("sh", "-c", script, cwd=sources, PATH=path)
        else:
            assert instruction in ("FROM", "WORKDIR") or argument == "PIP_NO_CACHE_DIR=1", "this test cannot replay it"
    shutil.rmtree(sources)
    return venv


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository of the working tree's files, committed or not."""
    folder = tmp_path_factory.mktemp("checkout")
    copy(["pyproject.toml", "README.md", ".gitignore"], folder)
    copy(["webhook"], folder / "webhook")
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.com")
    for arguments in (["init"], ["add", "."], ["commit", "--message=Test"]):
        run(*git, *arguments, cwd=folder, GIT_CONFIG_GLOBAL=os.devnull)
    return folder


@pytest.fixture(scope="module", params=["image", "wheel", "git"])
def installed(request, image, checkout, tmp_path_factory):
    """A virtual environment with gpu-policy in it."""
    if request.param == "image":
        return image
    venv = tmp_path_factory.mktemp(request.param)
    source = "git+" + checkout.as_uri().replace("://", "://localhost")  # an older pip needs a host here
    if request.param == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", venv / "dist", checkout, cwd=venv)
        (source,) = (wheel.as_uri() for wheel in (venv / "dist").glob("*.whl"))
    run(sys.executable, "-m", "venv", "--without-pip", venv, cwd=venv)
    # Borrowing the image's dependencies saves installing them again. Its gpu-policy is left behind.
    for entry in site_packages(image).iterdir():
        if not entry.name.startswith(("webhook", "gpu_policy")):
            (site_packages(venv) / entry.name).symlink_to(entry)
    pip(venv, "install", f"gpu-policy[dra] @ {source}")
    return venv


@pytest.fixture
def fleet(tmp_path):
    return write(tmp_path / "fleet.yaml", node("gpu-1", "Tesla-T4", 4, taints=[GPU_TAINT]))


def test_the_lock_has_only_exact_pins():
    assert [line for line in lines_of("requirements.lock") if not re.fullmatch(r"[\w.-]+==[\w.]+", line)] == []


@pytest.mark.parametrize("dependency", DEPENDENCIES)
def test_the_lock_satisfies_the_project(dependency):
    wanted = Requirement(dependency)
    pins = (line.split("==") for line in lines_of("requirements.lock"))
    versions = {canonicalize_name(name): version for name, version in pins}
    assert versions[canonicalize_name(wanted.name)] in wanted.specifier


def test_the_lock_is_complete_extras_included(image):
    """`pip check`, in the Dockerfile, does not look at extras."""
    report = pip(image, "install", "--dry-run", "--quiet", "--report=-", *DEPENDENCIES)
    assert [item["metadata"]["name"] for item in json.loads(report)["install"]] == []


def test_the_image_holds_only_the_environment_and_is_not_root():
    build, final = stages()
    settings = dict(final)
    assert build[0] == ("FROM", settings["FROM"].replace("-slim", "") + " AS build")
    assert re.fullmatch(r"python:3\.\d+-slim-\w+", settings["FROM"])
    assert [argument for instruction, argument in final if instruction in ("COPY", "ADD", "RUN")] == [
        f"--from=build {IMAGE_VENV} {IMAGE_VENV}"
    ]
    assert settings["USER"] == "65532:65532"
    assert json.loads(settings["ENTRYPOINT"]) == ["gpu-policy"]
    assert f"PATH={IMAGE_VENV}/bin:" in settings["ENV"]


def test_the_build_context_is_just_what_is_copied():
    copied = {name for instruction, argument in stages()[0] if instruction == "COPY" for name in argument.split()[:-1]}
    first, *rest = lines_of(".dockerignore")
    assert first == "*"
    assert {line[1:] for line in rest if line.startswith("!")} == copied


@pytest.fixture
def contained(image, real_programs):
    """Bubblewrap's command for the image's conditions: its user, who has no name or home, and a read-only root."""
    if sys.platform != "linux":
        pytest.skip("bubblewrap needs Linux")
    settings = dict(stages()[1])
    user, group = settings["USER"].split(":")
    command = [program("bwrap"), "--unshare-user", "--uid", user, "--gid", group, "--cap-drop", "ALL"]
    command += ["--unshare-pid", "--as-pid-1", "--die-with-parent", "--proc", "/proc", "--chdir", "/"]
    command += ["--dev", "/dev", "--remount-ro", "/dev", "--size", str(16 * 2**20), "--tmpfs", "/tmp"]
    # This machine's Python stands in for the base image. The environment's scripts name the folder it was built in.
    for path in ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", sys.base_prefix, image):
        command += ["--ro-bind-try", path, path]
    command += ["--ro-bind", image, IMAGE_VENV, "--clearenv", "--setenv", "HOME", "/"]
    for variable in settings["ENV"].replace("$PATH", "/usr/bin:/bin").split():
        command += ["--setenv", *variable.split("=")]
    probe = subprocess.run([*command, "true"], capture_output=True, text=True)
    if probe.returncode:
        pytest.skip(f"this machine does not allow bubblewrap: {probe.stderr.strip()}")
    return lambda *inner, flags=(): [*command, *flags, "--remount-ro", "/", *inner]


def test_the_image_does_the_whole_job_as_its_user_with_a_read_only_root(contained, plane, tmp_path):
    settings = dict(stages()[1])
    entrypoint = json.loads(settings["ENTRYPOINT"])
    writable = f"id -u; for d in / /dev /usr {IMAGE_VENV} /tmp; do test -w $d && echo $d; done"
    assert run(*contained("sh", "-c", writable), cwd=tmp_path).split() == ["65532", "/tmp"]
    assert "Usage: gpu-policy" in run(*contained(*entrypoint, *json.loads(settings["CMD"])), cwd=tmp_path)

    plane.kubectl("create", "-f", FLEET)
    with ExitStack() as stack:
        install = Install(plane, stack)
        install.apply(manifests(forbidding("t4")))
        (tmp_path / "token").write_text(install.token())
        (tmp_path / "namespace").write_text("gpu-policy")
        shutil.copy(plane.folder / "pki/apiserver.crt", tmp_path / "ca.crt")
        as_in_a_pod = ["--ro-bind", tmp_path, "/var/run/secrets/kubernetes.io/serviceaccount"]
        as_in_a_pod += ["--setenv", "KUBERNETES_SERVICE_HOST", "127.0.0.1"]
        as_in_a_pod += ["--setenv", "KUBERNETES_SERVICE_PORT", str(plane.port)]
        install.start(contained(*entrypoint, flags=as_in_a_pod), mounted=True)
        assert "forbidden-model" in refusal(plane, pod(annotations={"gpu-policy/models": "t4"}))
        assert "gpu-policy/applied" in plane.create_pod(pod(), dry_run=True)["metadata"]["annotations"]
        assert install.troubles() == []

        replica = install.replicas[0]
        os.kill(replica.worker(), signal.SIGTERM)  # bubblewrap's child is process 1, which gets no default handler
        assert replica.process.popen.wait(60) == 0
        assert "draining" in [line["event"] for line in replica.log_lines()]


def test_the_installed_copy_is_what_runs(installed, tmp_path):
    found = run(installed / "bin/python", "-c", "import webhook; print(webhook.__file__)", cwd=tmp_path)
    assert Path(found.strip()).resolve().is_relative_to(installed.resolve())


def test_check_knows_the_catalogue(installed, fleet, tmp_path):
    pods = write(tmp_path / "pod.yaml", pod(annotations={"gpu-policy/min-gpu-memory": "17GB"}))
    output = run(installed / "bin/gpu-policy", "check", pods, "--nodes", fleet, cwd=tmp_path, status=1)
    assert "[never-fits]" in output  # only the catalogue knows a T4's size


def test_check_judges_by_a_node_pool_and_by_a_claim(installed, tmp_path):
    """The first takes the table of instance types, and the second the library that evaluates selectors."""

    def check(nodes, *files, status):
        command = (installed / "bin/gpu-policy", "check", *files, "--nodes", nodes, "--output=json")
        results = json.loads(run(*command, cwd=tmp_path, status=status))["results"]
        return [(r["fit"], [finding["code"] for finding in r["findings"]]) for r in results if r["kind"] == "Pod"]

    pods = (EXAMPLES / "karpenter/from-zero.yaml", EXAMPLES / "karpenter/over-limit.yaml")
    pool = write(
        tmp_path / "pool.yaml", node("cpu"), yaml.safe_load((EXAMPLES / "karpenter/nodepool.yaml").read_text())
    )
    assert check(pool, *pods, status=1) == [("fits", []), ("never", ["never-fits"])]

    claim, devices = EXAMPLES / "pods/claim.yaml", EXAMPLES / "dra.yaml"
    assert check(devices, claim, status=0) == [("fits", [])]
    template, claiming = yaml.safe_load_all(claim.read_text())
    large = "device.capacity['gpu.nvidia.com'].memory.isGreaterThan(quantity('40Gi'))"
    template["spec"]["spec"]["devices"]["requests"][0]["exactly"]["selectors"] = [{"cel": {"expression": large}}]
    assert check(devices, write(tmp_path / "large.yaml", template, claiming), status=1) == [("never", ["never-fits"])]


def test_pending_and_the_page_work_from_a_dump(installed, tmp_path):
    command, dump = (
        installed / "bin/gpu-policy",
        ("--nodes", EXAMPLES / "fleet.yaml", "--pods", EXAMPLES / "running-pods.yaml"),
    )
    assert "cards-in-use" in run(command, "pending", *dump, cwd=tmp_path, status=1)
    page = run(command, "fleet", *dump, "--output=html", cwd=tmp_path)
    assert all(words in page for words in ("</html>", "h100-1", "cards-in-use"))


def test_kubectl_finds_the_plugin(installed, fleet, tmp_path, real_programs):
    pods = write(tmp_path / "pod.yaml", pod(annotations={"gpu-policy/models": "t4"}))
    command = (program("kubectl"), "gpu-policy", "check", pods, "--nodes", fleet, "--output=json")
    (result,) = json.loads(run(*command, cwd=tmp_path, PATH=str(installed / "bin"), KUBECONFIG=os.devnull))["results"]
    assert (result["allowed"], result["fit"]) == (True, "fits")


def test_serve_answers_with_the_built_in_policy(installed, fleet):
    with WebhookServer("--nodes", fleet, command=[installed / "bin/gpu-policy"]) as server:
        patched = server.review("/mutate", pod(annotations={"gpu-policy/models": "t4"}))
        refused = server.review("/validate", pod(limits={GPU: 8}))
    assert (patched["allowed"], patched["patchType"]) == (True, "JSONPatch")
    assert not refused["allowed"]
    assert "[never-fits]" in refused["status"]["message"]
