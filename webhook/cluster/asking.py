"""Puts a question to the installed webhook, through the API server."""

from urllib.parse import quote

import orjson

from webhook.admission.questions import ANSWER, QUESTION, question_pod
from webhook.cluster.api import Api, ApiError
from webhook.files.document import InputError
from webhook.kube.fields import Json, dig


class NoAnswer(InputError):
    """The webhook did not answer, and another question in the same namespace would get no answer either."""

    def __init__(self, api: Api, namespace: str, why: str) -> None:
        super().__init__(api.host, None, f"the webhook did not answer in namespace {namespace}: {why}")


def namespace_path(namespace: str) -> str:
    """Returns the part of an API path that names the namespace, escaped for a URL."""
    return f"/namespaces/{quote(namespace, safe='', errors='replace')}"


def ask(api: Api, namespace: str, question: Json) -> Json:
    """Returns the webhook's answer to the question. Raises NoAnswer, or InputError for a fault of this question.

    The question is sent as the dry run of a pod, and the answer is the message with which that pod is refused.
    """
    try:
        api.call("POST", f"/api/v1{namespace_path(namespace)}/pods?dryRun=All", question_pod(question))
    except orjson.JSONEncodeError as error:
        raise InputError(api.host, None, f"it cannot be sent: {error}") from None
    except ApiError as error:
        message = str(dig(error.details, "message"))
        _, answered, written = message.partition(f"denied the request: {ANSWER}")
        if error.status == 413:
            raise InputError(api.host, None, "it is too large for the API server") from None
        if not answered:
            too_old = QUESTION in message and "[invalid-annotation]" in message
            why = "it is of an older release, or the call that asks it failed" if too_old else error.cause
            raise NoAnswer(api, namespace, why) from None
        answer: Json = orjson.loads(written)
        if "error" in answer:
            raise InputError(api.host, None, f"the webhook cannot answer: {answer['error']}") from None
        return answer
    raise NoAnswer(api, namespace, "the namespace is exempt, or the webhook is down, too old or not installed")
