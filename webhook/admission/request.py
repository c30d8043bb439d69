"""Reads an AdmissionReview."""

from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from webhook.files.json_nesting import load_top
from webhook.kube.fields import Json, dig, text_at

API_VERSION, _KIND = "admission.k8s.io/v1", "AdmissionReview"

_MOST_NESTED = 400_000  # lists and mappings; each costs a hundred times its two bytes once it is parsed
_MOST_LEVELS = 254
EPHEMERAL, RESIZE = "ephemeralcontainers", "resize"
NAMES_CLAIMS = b'"resourceClaims"'  # is in the body of every object with a pod that names a claim
SERVICE_ACCOUNT = "system:serviceaccount:"


class BadReview(ValueError):
    """The body is not something that an API server sends."""


class Request(NamedTuple):
    """The parts of an AdmissionReview's request that we read."""

    uid: str
    operation: str
    kind: str
    namespace: str
    object: Json | None  # None where there is nothing to judge: a deletion, or most subresources
    old: Json | None
    user: str
    dry_run: bool
    subresource: str = ""

    @property
    def is_pod(self) -> bool:
        return self.kind == "Pod" and self.object is not None and self.object.get("apiVersion") == "v1"

    @property
    def is_from_controller(self) -> bool:
        """Returns whether a part of Kubernetes or another namespace's ServiceAccount sent it. A tenant is neither."""
        return self.user.startswith("system:") and not self.user.startswith(f"{SERVICE_ACCOUNT}{self.namespace}:")

    @property
    def is_claim(self) -> bool:
        return self.kind == "ResourceClaim" and text_at(self.object, "apiVersion").startswith("resource.k8s.io/")


def _load(body: bytes) -> Any:
    """Returns the parsed body. Raises BadReview.

    If a body with a claim is nested too deeply, its deepest lists and mappings are returned as None.
    """
    nested = body.count(b"{") + body.count(b"[")
    if nested > _MOST_NESTED:
        raise BadReview(f"the body has more than {_MOST_NESTED:,} lists and mappings")
    try:
        review = orjson.loads(body)
        if nested > _MOST_LEVELS:
            orjson.dumps(review)  # refuses what is nested too deeply, far quicker than a walk could
        return review
    except orjson.JSONDecodeError as error:
        problem = f"the body is not JSON: {error.msg}" if body else "the body is empty"
    except orjson.JSONEncodeError:
        problem = f"the body is nested more than {_MOST_LEVELS} levels deep"
    # A claim's parameters may be nested at will. Its review fails open, so an error would be a way round the rules.
    if b'"ResourceClaim"' in body or NAMES_CLAIMS in body:
        with suppress(ValueError):
            return load_top(body)
    raise BadReview(problem)


def read_request(body: bytes) -> Request:
    """Returns the request in the body of an AdmissionReview. Raises BadReview."""
    review = _load(body)
    request = dig(review, "request")
    if not isinstance(request, dict) or (review.get("apiVersion"), review.get("kind")) != (API_VERSION, _KIND):
        raise BadReview(f"the body is not an AdmissionReview of {API_VERSION} with a request")
    uid, operation = request.get("uid"), request.get("operation")
    obj, old = request.get("object"), request.get("oldObject")
    if not uid or not isinstance(uid, str) or not isinstance(operation, str):
        raise BadReview("the request needs a uid and an operation")
    if operation not in ("CREATE", "UPDATE") or (request.get("subResource") or "") not in ("", EPHEMERAL, RESIZE):
        obj = None
    elif not isinstance(obj, dict):
        raise BadReview("the request has no object")
    elif not obj.get("kind") or not obj.get("apiVersion"):
        group, version, kind = (text_at(request, "kind", key) for key in ("group", "version", "kind"))
        obj = {**obj, "apiVersion": f"{group}/{version}" if group else version, "kind": kind}
    return Request(
        uid,
        operation,
        text_at(obj, "kind"),
        text_at(request, "namespace") or "default",
        obj,
        old if isinstance(old, dict) else None,
        text_at(request, "userInfo", "username"),
        request.get("dryRun") is True,
        text_at(request, "subResource"),
    )
