"""Raw JSON over the Kubernetes client's credentials and transport. Its typed models are slow and drop fields."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import orjson
import urllib3
from kubernetes import client, config

from webhook.files.document import InputError
from webhook.kube.fields import Json, dig
from webhook.text import shorten

PAGE_SIZE = 200
CONNECT_SECONDS = 5
_OWN_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class ApiError(InputError):
    """`status` is the HTTP status, or 0 where the API server could not be reached."""

    def __init__(self, host: str, status: int, cause: str) -> None:
        super().__init__(host, None, cause)
        self.status = status


class Api:
    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        """Finds credentials as kubectl does: the flag, $KUBECONFIG, ~/.kube/config, and then the pod's own."""
        self._kubeconfig, self._context = kubeconfig, context
        self.namespace = "default"
        self.reconnect()

    def reconnect(self) -> None:
        """Reads the credentials again, and shares no connection with before."""
        settings = client.Configuration()
        file = self._kubeconfig or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")  # noqa: PTH111
        found = any(Path(part).expanduser().exists() for part in file.split(os.pathsep))
        try:
            if not found and not self._kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ:
                config.load_incluster_config(settings)
                self.namespace = _OWN_NAMESPACE_FILE.read_text().strip()
            elif not found:
                raise FileNotFoundError(
                    "there is no such file. Give --kubeconfig, or --nodes to work without a cluster"
                )
            else:
                config.load_kube_config(file, self._context, settings, persist_config=False)
                merged = config.kube_config.KubeConfigMerger(file).config
                current = config.kube_config.KubeConfigLoader(merged, self._context).current_context
                self.namespace = dig(current, "context", "namespace") or "default"
            settings.connection_pool_maxsize = 16
            pool = client.rest.RESTClientObject(settings).pool_manager
        except Exception as error:  # the client raises many kinds for a broken file
            raise InputError(
                file, None, f"no usable kubeconfig: {shorten(' '.join(str(error).split()), 300)}"
            ) from None
        self._settings, self._pool, self.host = settings, pool, str(settings.host)

    def _open(
        self, method: str, path: str, body: Any = None, seconds: float = 30, content_type: str = "application/json"
    ) -> Any:
        for attempt in (1, 2):
            headers = {"Accept": "application/json", "Content-Type": content_type, "User-Agent": "gpu-policy"}
            headers.update(
                {auth["key"]: auth["value"] for auth in self._settings.auth_settings().values() if auth["value"]}
            )
            try:
                response = self._pool.request(
                    method,
                    self.host + path,
                    body=None if body is None else orjson.dumps(body),
                    headers=headers,
                    timeout=urllib3.Timeout(connect=min(seconds, CONNECT_SECONDS), read=seconds),
                    retries=False,
                    preload_content=False,
                )
                if response.status < 300:
                    return response
                cause = _status_message(response.read())
            except (urllib3.exceptions.HTTPError, OSError) as error:
                raise self._unreachable(error) from None
            if response.status != 401 or attempt == 2:
                break
            try:
                self.reconnect()  # the token may have been rotated
            except InputError:
                break
        raise ApiError(self.host, response.status, f"{method} {path.partition('?')[0]} gave {response.status}: {cause}")

    def _unreachable(self, error: Exception) -> ApiError:
        return ApiError(
            self.host, 0, f"the API server cannot be reached: {shorten(str(error.__cause__ or error), 200)}"
        )

    def call(
        self, method: str, path: str, body: Any = None, seconds: float = 30, content_type: str = "application/json"
    ) -> Json:
        response = self._open(method, path, body, seconds, content_type)
        try:
            answer: Json = orjson.loads(response.read())
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            raise self._unreachable(error) from None
        return answer

    def find(self, path: str, seconds: float = 30) -> Json | None:
        try:
            return self.call("GET", path, seconds=seconds)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def pages(self, path: str, **query: str) -> Iterator[Json]:
        token = ""
        while True:
            page = self.call("GET", f"{path}?{urlencode({**query, 'limit': PAGE_SIZE, 'continue': token})}")
            token = dig(page, "metadata", "continue")
            yield page
            if not token:
                return

    def items(self, path: str, **query: str) -> Iterator[Json]:
        """Every object of a collection, page by page, each with its apiVersion and kind."""
        for page in self.pages(path, **query):
            inherited = {"apiVersion": page.get("apiVersion"), "kind": page.get("kind", "").removesuffix("List")}
            yield from (inherited | item for item in page.get("items") or ())

    def watch(self, path: str, version: str, seconds: int, **query: str) -> Iterator[Json]:
        """Events until the server ends the watch after `seconds`. A connection that stays silent longer is dead."""
        query = {
            **query,
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        response = self._open("GET", f"{path}?{urlencode(query)}", seconds=seconds + CONNECT_SECONDS)
        pending = b""
        try:
            for chunk in response.stream(2**16):
                *lines, pending = (pending + chunk).split(b"\n")
                for event in map(orjson.loads, filter(None, lines)):
                    if event["type"] == "ERROR":
                        raise ApiError(
                            self.host, dig(event, "object", "code") or 500, str(dig(event, "object", "message"))
                        )
                    yield event
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            raise self._unreachable(error) from None
        finally:
            response.close()


def _status_message(body: bytes) -> str:
    try:
        return shorten(str(dig(orjson.loads(body), "message")), 300)
    except ValueError:
        return shorten(body.decode(errors="replace").strip(), 300)
