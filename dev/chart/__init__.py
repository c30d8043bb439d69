"""Generates the Helm chart from the code that `manifests` runs. Only _policy.tpl and NOTES.txt are not generated."""

from dev.chart.templates import templates
from dev.chart.values import values_schema, values_yaml
from webhook import __version__
from webhook.files.writer import dump_yaml
from webhook.install.resources import Replicas, install
from webhook.install.webhooks import NAME
from webhook.policy.loader import load_policy
from webhook.policy.policy import OWN_NAMESPACE

_HEADER = "Written by `make deploy`, from dev/chart/."


def chart() -> dict[str, str]:
    objects = install(load_policy(None), "", OWN_NAMESPACE, Replicas(), cert_manager=False)
    (deployment,) = (obj for obj in objects if obj["kind"] == "Deployment")
    about = {
        "apiVersion": "v2",
        "name": NAME,
        "description": "Places GPU pods on the right card, or refuses them with the fix",
        "version": __version__,
        "appVersion": __version__,
    }
    return {
        "Chart.yaml": f"# {_HEADER}\n{dump_yaml([about])}",
        "values.yaml": f"# {_HEADER} Keep your own values in a file of your own.\n{values_yaml(deployment)}",
        "values.schema.json": values_schema(deployment),
        **{f"templates/{name}": f"{{{{- /* {_HEADER} */}}}}\n{text}" for name, text in templates().items()},
    }
