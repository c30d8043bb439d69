"""Which cluster to call, and as whom. The Kubernetes client reads the credentials; what it leaves out is here."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from kubernetes import client, config
from pydantic import BaseModel, Field, ValidationError

from webhook.kube.fields import dig

_OWN_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_HeaderValue = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]*$")]


class _Impersonation(BaseModel):
    user: _HeaderValue | None = Field(None, alias="as")
    uid: _HeaderValue | None = Field(None, alias="as-uid")
    groups: list[_HeaderValue] | None = Field(None, alias="as-groups")
    extra: dict[str, list[_HeaderValue]] | None = Field(None, alias="as-user-extra")


@dataclass(frozen=True)
class Context:
    settings: Any  # the client's Configuration
    namespace: str
    impersonation: tuple[tuple[str, str], ...] = ()

    def headers(self) -> list[tuple[str, str]]:
        """Renews a token that has expired."""
        credentials = [(auth["key"], auth["value"]) for auth in self.settings.auth_settings().values() if auth["value"]]
        return [*credentials, *self.impersonation]


def kubeconfig_files(flag: str | None) -> str:
    return flag or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")  # noqa: PTH111


def load_context(flag: str | None, name: str | None) -> Context:
    """Looks where kubectl does: the flag, $KUBECONFIG, ~/.kube/config, and then the pod's own account."""
    settings = client.Configuration(proxy="")  # so that a proxy in it is the kubeconfig's, not the environment's
    merger = config.kube_config.KubeConfigMerger(kubeconfig_files(flag))
    if not merger.paths:
        if flag or "KUBERNETES_SERVICE_HOST" not in os.environ:
            raise FileNotFoundError("there is no such file. Give --kubeconfig, or --nodes to work without a cluster")
        config.load_incluster_config(settings)
        return Context(settings, _OWN_NAMESPACE_FILE.read_text().strip())
    # Of several files, kubectl takes the first one's current context, and the client the last one's.
    name = name or next(filter(None, (file.get("current-context") for file in merger.config_files.values())), None)
    loader = config.kube_config.KubeConfigLoader(merger.config, name, config_base_path=None)
    loader.load_and_set(settings)
    context = loader.current_context["context"]
    users = (entry.value for entry in merger.config.value["users"])
    user = next((dig(entry, "user") for entry in users if entry["name"] == context.get("user")), None)
    return Context(settings, context.get("namespace") or "default", _impersonation(user or {}))


def _impersonation(user: object) -> tuple[tuple[str, str], ...]:
    try:
        wanted = _Impersonation.model_validate(user)
    except ValidationError as error:
        first = error.errors()[0]
        cause = "it has a control character" if first["type"] == "string_pattern_mismatch" else first["msg"]
        raise ValueError(f"{'.'.join(map(str, ('user', *first['loc'])))}: {cause}") from None
    headers = [(f"Impersonate-{key}", value) for key, value in (("User", wanted.user), ("Uid", wanted.uid)) if value]
    headers += [("Impersonate-Group", group) for group in wanted.groups or ()]
    for key, values in (wanted.extra or {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if headers and not wanted.user:
        raise ValueError('"as-uid", "as-groups" and "as-user-extra" need a user in "as"')
    # Python sends a header as Latin-1, and the API server reads it as UTF-8.
    return tuple((key, value.encode().decode("latin-1")) for key, value in headers)
