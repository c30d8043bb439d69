"""Finds the programs that the tests run, and installs missing ones from conda-forge into .tools/."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
_PACKAGES = {
    "etcd": "etcd",
    "kube-apiserver": "kubernetes-server 1.34.*",
    "kube-scheduler": "kubernetes-server 1.34.*",
    "kube-controller-manager": "kubernetes-server 1.34.*",
    "kubectl": "kubernetes-client 1.34.*",
    "helm": "kubernetes-helm 4.*",
    "bwrap": "bubblewrap",
    "opa": "opa",
    "prometheus": "prometheus",
    "actionlint": "actionlint",
}


class Unavailable(Exception):
    """A program is not here, and cannot be installed."""


@cache
def program(name: str) -> str:
    assets = os.environ.get("KUBEBUILDER_ASSETS")
    found = (assets and shutil.which(name, path=assets)) or shutil.which(name)
    # A kubectl that comes without a server beside it may be of any version, or a cloud's dispatcher.
    if found and (name != "kubectl" or Path(found).with_name("kube-apiserver").exists()):
        return found
    prefix = ROOT / ".tools" / _PACKAGES[name].split()[0]
    prefix.parent.mkdir(exist_ok=True)
    with (prefix.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "installed").exists():
            command = [sys.executable, "-m", "dev.programs", _PACKAGES[name], str(prefix)]
            done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
            if done.returncode and found:
                return found
            if done.returncode:
                cause = done.stderr.strip().rpartition("\n")[2]
                raise Unavailable(f"{name} is not on PATH, and conda-forge did not give it: {cause}")
            (prefix / "installed").touch()
    return str(prefix / "bin" / name)


async def _install(package: str, prefix: Path) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], [package], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(_install(sys.argv[1], Path(sys.argv[2])))
    os._exit(0)  # rattler's threads can crash the interpreter's shutdown, which is why this is a process of its own
