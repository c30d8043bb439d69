"""Finds which cluster to call, and as whom. The Kubernetes client reads the credentials, and this adds the rest."""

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
    """A kubeconfig's context: the cluster and its credentials, the default namespace, and whom to impersonate."""

    settings: Any  # the client's Configuration
    namespace: str
    impersonation: tuple[tuple[str, str], ...] = ()

    def headers(self) -> list[tuple[str, str]]:
        """Returns the headers that say who is calling. A token that has expired is renewed first."""
        credentials = [(auth["key"], auth["value"]) for auth in self.settings.auth_settings().values() if auth["value"]]
        return [*credentials, *self.impersonation]


def kubeconfig_files(flag: str | None) -> str:
    """Returns the kubeconfig's path, or the list of paths in $KUBECONFIG. `flag` is the value of --kubeconfig."""
    return flag or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")  # noqa: PTH111


def load_context(flag: str | None, name: str | None) -> Context:
    """Returns the context of this name, or else the current one.

    It looks where kubectl does: the flag, $KUBECONFIG, ~/.kube/config, and then the pod's own service account.
    """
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
    """Returns the Impersonate-* headers that a kubeconfig's user asks for. Raises ValueError if they are malformed."""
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
