import gc
import os
from contextlib import ExitStack, contextmanager

import pytest
from hypothesis import HealthCheck, settings

from dev.control_plane import ControlPlane
from dev.programs import Unavailable, program

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


# No test may reach the cluster of whoever runs it.
os.environ["KUBECONFIG"] = "no-kubeconfig"
os.environ.pop("KUBERNETES_SERVICE_HOST", None)
# Commands break their lines at this width. It is set empty, since loading readline sets it where it is absent.
os.environ["COLUMNS"] = ""

# The run is bound by the processor, and collecting garbage less often, here and in the Go programs, saves some of it.
os.environ.setdefault("GOGC", "400")
os.environ.setdefault("GOMEMLIMIT", "800MiB")
gc.set_threshold(50_000)

_SLOWEST = ("tests/test_packaging.py", "tests/test_demo.py", "tests/cluster/", "tests/server/", "tests/monitoring/")
_START_PROGRAMS = (
    "tests/test_packaging.py",
    "tests/test_demo.py",
    "tests/server/test_http.py",
    "tests/test_airflow.py",
    "tests/test_jupyterhub.py",
    "tests/test_kubeflow_pipelines.py",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks what `make test-quick` leaves out. The slowest files go first, so that no worker ends with one alone."""
    for item in items:
        if item.nodeid.startswith(_START_PROGRAMS) or {"real_programs", "real_prometheus"} & {*item.fixturenames}:
            item.add_marker("programs")
    items.sort(key=lambda item: not item.nodeid.startswith(_SLOWEST))


@pytest.fixture(scope="session")
def real_programs():
    """For tests that run Kubernetes' programs. In CI a missing program is a failure."""
    try:
        for name in ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl"):
            program(name)
    except Unavailable as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def borrow_plane(real_programs):
    """Lends this worker's control plane, emptied. A second one starts only if the first is still lent out."""
    idle = []

    @contextmanager
    def borrow():
        if idle:
            lent = idle.pop()
            lent.reset()
        else:
            lent = stack.enter_context(ControlPlane(scheduler=True, controllers=True))
        try:
            yield lent
        finally:
            idle.append(lent)

    with ExitStack() as stack:
        yield borrow


@pytest.fixture
def plane(borrow_plane):
    """An empty cluster with the scheduler and the controllers, for one test."""
    with borrow_plane() as lent:
        yield lent


@pytest.fixture(scope="module")
def module_plane(borrow_plane):
    """The same, for a file whose tests share what is costly to set up. Each test undoes its own changes."""
    with borrow_plane() as lent:
        yield lent
