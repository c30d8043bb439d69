import os

import pytest

from dev.programs import Unavailable, program

pytest.register_assert_rewrite("tests.monitoring.harness")


@pytest.fixture(scope="session")
def real_prometheus():
    """In CI a missing program is a failure."""
    try:
        program("prometheus")
    except Unavailable as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
