"""JupyterHub settings that let users choose a card, and show them a refusal by gpu-policy as plain text."""

import json

from kubernetes_asyncio.client import ApiException
from kubespawner import KubeSpawner
from tornado.web import HTTPError

c = get_config()  # noqa: F821 (JupyterHub provides it)


def card(name, model):
    return {"display_name": name, "kubespawner_override": {"extra_annotations": {"gpu-policy/models": model}}}


def count(gpus):
    return {"display_name": gpus, "kubespawner_override": {"extra_resource_limits": {"nvidia.com/gpu": gpus}}}


c.KubeSpawner.profile_list = [
    {"slug": "cpu", "display_name": "No GPU", "default": True},
    {
        "slug": "gpu",
        "display_name": "GPU",
        "profile_options": {
            "card": {
                "display_name": "Card (gpu-policy/models)",
                "choices": {"l4": card("L4", "l4"), "a100": card("A100", "a100"), "h100": card("H100", "h100")},
            },
            "count": {"display_name": "Number of cards", "choices": {gpus: count(gpus) for gpus in ("1", "2", "4")}},
        },
    },
]


def refusal_in(error):
    """Returns gpu-policy's reason and fix as one paragraph, or "" if the error is not a refusal of gpu-policy's."""
    try:
        message = json.loads(error.body)["message"]
    except (TypeError, ValueError, KeyError):
        return ""
    _, _, refusal = message.partition('.gpu-policy.internal" denied the request:')
    # A browser runs the lines together, so each one ends with a full stop.
    return " ".join(line.strip().removesuffix(".") + "." for line in refusal.strip().splitlines())


class GPUSpawner(KubeSpawner):
    async def start(self):
        try:
            return await super().start()
        except ApiException as error:
            if not (refusal := refusal_in(error)):
                raise
            # A status below 500 tells the hub that the request was at fault, and not the hub.
            failure = HTTPError(400, "%s", refusal)
            failure.jupyterhub_message = refusal  # the hub escapes this, unlike jupyterhub_html_message
            raise failure from None


c.JupyterHub.spawner_class = GPUSpawner
