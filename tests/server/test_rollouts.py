"""When a replica holds gpu-policy/warnings back. tests/cluster/test_last_release.py has real mixed replicas."""

import pytest

from webhook.install.webhooks import DIGEST, KNOWS_WARNINGS
from webhook.server.rollouts import may_have_older_replicas


def at(time):
    return f"2027-01-01T{time}:00Z"


def configuration(applied, annotations=(DIGEST, KNOWS_WARNINGS)):
    fields = {"f:metadata": {"f:annotations": {f"f:{key}": {} for key in annotations}}}
    bundle = {"time": at("11:59"), "fieldsV1": {"f:webhooks": {}}}  # a replica's write of the CA is no apply
    managed = [bundle, {"time": at(applied), "fieldsV1": fields}]
    metadata = {"creationTimestamp": at("08:00"), "annotations": dict.fromkeys(annotations, "x")}
    return {"metadata": metadata | {"managedFields": managed}}


@pytest.mark.parametrize(
    ("found", "started", "now", "expected"),
    [
        pytest.param(configuration("08:00"), "08:00", "08:01", False, id="a first install"),
        pytest.param(configuration("11:58"), "12:00", "12:04", True, id="an upgrade"),
        pytest.param(configuration("11:58"), "12:00", "12:05", False, id="after an upgrade"),
        pytest.param(configuration("12:01"), "12:00", "12:02", False, id="a change of the policy"),
        pytest.param(configuration("09:00"), "12:00", "12:01", False, id="a restart"),
        pytest.param(configuration("12:00", [DIGEST]), "09:00", "12:01", True, id="a rollback"),
        pytest.param(configuration("12:00", []), "12:00", "12:01", False, id="written by hand"),
    ],
)
def test_only_an_upgrade_or_a_rollback_holds_it_back(found, started, now, expected):
    assert may_have_older_replicas([found], at(started), at(now)) is expected
