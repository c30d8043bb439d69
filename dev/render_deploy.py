"""Writes deploy/ from the code. Run it with `make deploy`; a test fails when the two differ."""

from dev.chart import chart
from dev.programs import ROOT
from webhook.files.writer import dump_yaml
from webhook.install.resources import Replicas, install
from webhook.policy.loader import DEFAULT_POLICY, load_policy
from webhook.policy.policy import OWN_NAMESPACE

_HEADER = "# Written by `make deploy`, for the default policy. For another policy, use `gpu-policy manifests`.\n"


def rendered() -> dict[str, str]:
    objects = install(load_policy(None), DEFAULT_POLICY, OWN_NAMESPACE, Replicas(), cert_manager=False)
    return {
        "install.yaml": _HEADER + dump_yaml(objects[:-2]),
        "mutatingwebhook.yaml": _HEADER + dump_yaml(objects[-2:]),
        **{f"helm/gpu-policy/{name}": text for name, text in chart().items()},
    }


if __name__ == "__main__":
    for name, text in rendered().items():
        (ROOT / "deploy" / name).write_text(text)
