"""Follows our two webhook configurations, and keeps the CA in them."""

import base64
from collections.abc import Callable
from urllib.parse import urlsplit

from webhook.cluster.api import Api, ApiError
from webhook.cluster.watch import ObjectWatch
from webhook.kube.fields import Json, text_at

# A webhook that match conditions skipped is never called again, so ours must come after any that adds GPUs.
MUTATING_NAME = "zz-gpu-policy"
VALIDATING_NAME = "gpu-policy"
_GROUP = "/apis/admissionregistration.k8s.io/v1"


def is_registered(api: Api) -> bool:
    """Returns whether our validating configuration exists, as far as this user may see."""
    try:
        return api.find(f"{_GROUP}/validatingwebhookconfigurations/{VALIDATING_NAME}") is not None
    except ApiError:
        return False


class Registration:
    """Watches our mutating and our validating webhook configuration. Either may be absent."""

    def __init__(self, api: Api, changed: Callable[[], object], port: int | None = None) -> None:
        """Sets the watches up. With `port`, a URL with another port is taken to be another server's, or a proxy's."""
        self._port = port
        self._watches = [
            ObjectWatch(api, f"{_GROUP}/mutatingwebhookconfigurations", MUTATING_NAME, changed, optional=True),
            ObjectWatch(api, f"{_GROUP}/validatingwebhookconfigurations", VALIDATING_NAME, changed, optional=True),
        ]

    def start(self) -> None:
        for watch in self._watches:
            watch.start()

    @property
    def listed(self) -> bool:
        """Returns whether both watches have had their first list."""
        return all(watch.listed for watch in self._watches)

    @property
    def configurations(self) -> list[Json]:
        """Returns those of the two configurations that exist."""
        return [found for watch in self._watches if (found := watch.object)]

    @property
    def bundles(self) -> set[bytes]:
        """Returns the distinct caBundles, decoded, of the entries that call this server."""
        hooks = (hook for configuration in self.configurations for hook in configuration.get("webhooks") or ())
        return {base64.b64decode(text_at(hook, "clientConfig", "caBundle")) for hook in hooks if self._calls_us(hook)}

    def _calls_us(self, hook: Json) -> bool:
        url = text_at(hook, "clientConfig", "url")
        return not url or self._port in (None, urlsplit(url).port or 443)

    def publish(self, bundle: bytes) -> bool:
        """Sets the caBundle of every entry, and returns whether anything was written."""
        encoded, written = base64.b64encode(bundle).decode(), False
        for watch in self._watches:
            seen = watch.object
            hooks = (seen or {}).get("webhooks") or []
            wanted = [{**hook, "clientConfig": {**hook["clientConfig"], "caBundle": encoded}} for hook in hooks]
            if wanted != hooks:
                written = watch.save(seen, {"webhooks": wanted}) or written
        return written
