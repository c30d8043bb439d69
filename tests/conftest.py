import os

import pytest
from hypothesis import HealthCheck, settings

from dev.programs import Unavailable, program

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


# No test may reach the cluster of whoever runs it.
os.environ["KUBECONFIG"] = "no-kubeconfig"
os.environ.pop("KUBERNETES_SERVICE_HOST", None)


@pytest.fixture(scope="session")
def real_programs():
    """For tests that start a ControlPlane. In CI a missing program is a failure."""
    try:
        for name in ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl"):
            program(name)
    except Unavailable as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
