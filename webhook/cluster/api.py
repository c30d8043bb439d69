"""Calls the API server with raw JSON. The Kubernetes client's typed models are slow and drop fields."""

import re
import time
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlencode

import orjson
import urllib3

from webhook.cluster.kubeconfig import kubeconfig_files, load_context
from webhook.cluster.transport import connection_pool
from webhook.files.document import InputError
from webhook.files.json_nesting import CHUNK_BYTES, load_any_depth, load_top, most_values, split_below
from webhook.kube.fields import Json, dig
from webhook.sources.intake import Unparsed
from webhook.text import shorten

PAGE_SIZE = 200
CONNECT_SECONDS = 5
MOST_VALUES = 100_000  # a tenant's object that may have more values than this is not parsed whole
_RETRIES = 10
_READ_ERRORS = (urllib3.exceptions.HTTPError, OSError, ValueError)  # a ValueError is for an answer that is not JSON


class ApiError(InputError):
    """A call failed.

    `status` is the HTTP status, or 0 if the API server could not be reached. `details` is its answer.
    """

    def __init__(self, host: str, status: int, cause: str, details: Any = None) -> None:
        super().__init__(host, None, cause)
        self.status, self.details = status, details


class Api:
    """A client of one cluster's API server, which threads may share."""

    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        self._kubeconfig, self._context_name = kubeconfig, context
        self.reconnect()

    def reconnect(self) -> None:
        """Reads the credentials again, and starts a new pool of connections. Raises InputError if that fails."""
        try:
            context = load_context(self._kubeconfig, self._context_name)
            pool = connection_pool(context.settings)
        except Exception as error:  # the client raises many kinds for a broken file
            cause = shorten(" ".join(str(error).split()), 300)
            raise InputError(kubeconfig_files(self._kubeconfig), None, f"no usable kubeconfig: {cause}") from None
        self._context, self._pool = context, pool
        self.host, self.namespace = str(context.settings.host), context.namespace

    def _try_to_reconnect(self) -> bool:
        """Reconnects, and returns whether that worked."""
        try:
            self.reconnect()
        except InputError:
            return False
        return True

    def _open(
        self, method: str, path: str, body: Any = None, seconds: float = 30, content_type: str = "application/json"
    ) -> Any:
        """Sends a request, and returns the response with its body unread. Raises ApiError unless it succeeded.

        As kubectl does, it tries again when the server says when to, but only within `seconds`.
        """
        deadline = time.monotonic() + seconds
        own_headers = {"Accept": "application/json", "Content-Type": content_type, "User-Agent": "gpu-policy"}
        reconnected = False
        for retries_left in range(_RETRIES, -1, -1):
            try:
                response = self._pool.request(
                    method,
                    self.host + path,
                    body=None if body is None else orjson.dumps(body),
                    headers=urllib3.HTTPHeaderDict(self._context.headers(), **own_headers),
                    timeout=urllib3.Timeout(connect=min(seconds, CONNECT_SECONDS), read=seconds),
                    retries=False,
                    preload_content=False,
                )
                if response.status < 300:
                    return response
                details = _read_status(response.read())
            except (urllib3.exceptions.HTTPError, OSError) as error:
                if isinstance(error, urllib3.exceptions.SSLError):
                    self._try_to_reconnect()  # for the next call: the CA may have been rotated
                raise self._unreachable(error) from None
            pause = _retry_after(response)
            if response.status == 401 and not reconnected and self._try_to_reconnect():  # the token may be a new one
                reconnected = True
            elif retries_left and pause is not None and (seconds := deadline - time.monotonic() - pause) > 0:
                time.sleep(pause)
            else:
                break
        said = shorten(str(dig(details, "message")), 300)
        cause = f"{method} {path.partition('?')[0]} gave {response.status}: {said}"
        raise ApiError(self.host, response.status, cause, details)

    def _unreachable(self, error: Exception) -> ApiError:
        cause = shorten(str(error.__cause__ or error), 200)
        return ApiError(self.host, 0, f"the API server cannot be reached: {cause}")

    def call(
        self, method: str, path: str, body: Any = None, seconds: float = 30, content_type: str = "application/json"
    ) -> Json:
        """Sends a request, and returns the parsed answer. Raises ApiError unless it succeeded."""
        response = self._open(method, path, body, seconds, content_type)
        try:
            answer: Json = load_any_depth(response.read())
        except _READ_ERRORS as error:
            raise self._unreachable(error) from None
        return answer

    def find(self, path: str, seconds: float = 30) -> Json | None:
        """Returns the object at the path, or None if there is none."""
        try:
            return self.call("GET", path, seconds=seconds)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def pages(self, path: str, **query: str) -> Iterator[Json]:
        """Yields each page of a collection's list."""
        token = ""
        while True:
            page = self.call("GET", f"{path}?{urlencode({**query, 'limit': PAGE_SIZE, 'continue': token})}")
            token = dig(page, "metadata", "continue")
            yield page
            if not token:
                return

    def pages_of_one_object(self, path: str, **query: str) -> Iterator[Json]:
        """Yields pages as `pages` does, but holds one object at a time, since 200 of a tenant's can be a gigabyte.

        Each object comes as a page of its own, and the list's metadata follows on a page without items.
        """
        token = ""
        while True:
            response = self._open("GET", f"{path}?{urlencode({**query, 'limit': PAGE_SIZE, 'continue': token})}")
            around = b""  # the page's text, with null in place of each object
            try:
                for text, is_deep in split_below(response.stream(CHUNK_BYTES), levels=2):
                    if is_deep and not around.rstrip().endswith(b":"):  # after a colon it is a part of the metadata
                        yield {"items": [_load_tenants(text)]}
                    around += b"null" if is_deep else text
                metadata = orjson.loads(around).get("metadata")
            except _READ_ERRORS as error:
                response.close()
                raise self._unreachable(error) from None
            yield {"metadata": metadata}
            if not (token := dig(metadata, "continue")):
                return

    def items(self, path: str, **query: str) -> Iterator[Json]:
        """Yields every object of a collection, each with its apiVersion and kind."""
        for page in self.pages(path, **query):
            inherited = {"apiVersion": page.get("apiVersion"), "kind": page.get("kind", "").removesuffix("List")}
            yield from (inherited | item for item in page.get("items") or ())

    def watch(
        self, path: str, version: str, seconds: int, query: Mapping[str, str] = {}, of_tenants: bool = False
    ) -> Iterator[Json]:
        """Yields the events after `version`, until the server ends the watch after `seconds`.

        A connection that stays silent for longer is taken to be dead. With `of_tenants`, an object that would take too
        much memory is not parsed whole.
        """
        watch = {"watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true", "timeoutSeconds": seconds}
        response = self._open("GET", f"{path}?{urlencode({**query, **watch})}", seconds=seconds + CONNECT_SECONDS)
        try:
            for line in _lines(response):
                event = _load_tenants_event(line) if of_tenants else load_any_depth(line)
                if event["type"] == "ERROR":
                    status = event["object"]
                    raise ApiError(self.host, dig(status, "code") or 500, str(dig(status, "message")))
                yield event
        except _READ_ERRORS as error:
            raise self._unreachable(error) from None
        finally:
            response.close()


def _lines(response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    """Yields each line that is not empty, as soon as it is complete."""
    pending: list[bytes] = []
    for chunk in response.stream(CHUNK_BYTES):
        *ends, start = chunk.split(b"\n")
        for end in ends:
            line, pending = b"".join([*pending, end]), []
            if line:
                yield line
        pending.append(start)


def _load_tenants(text: bytes) -> Json:
    """Returns the parsed object, or only the top of one that would take too much memory."""
    obj: Json = Unparsed(load_top(text, levels=2)) if most_values(text) > MOST_VALUES else load_any_depth(text)
    return obj


def _load_tenants_event(line: bytes) -> Json:
    """Returns a watch's event, whose object is as `_load_tenants` would give it."""
    if most_values(line) > MOST_VALUES:
        top: Json = load_top(line, levels=3)
        return top | {"object": Unparsed(top["object"])}
    event: Json = load_any_depth(line)
    return event


def _retry_after(response: urllib3.BaseHTTPResponse) -> int | None:
    """Returns the seconds after which a busy server asks to be tried again, or None if it does not ask."""
    seconds = response.headers.get("Retry-After", "")
    busy = response.status == 429 or response.status >= 500
    return int(seconds) if busy and re.fullmatch("[0-9]{1,9}", seconds) else None


def _read_status(body: bytes) -> Any:
    """Returns the parsed body of an error. A body that is not JSON becomes its message."""
    try:
        return orjson.loads(body)
    except ValueError:
        return {"message": body.decode(errors="replace").strip()}
