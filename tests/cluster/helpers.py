"""Steps that the tests on the real control plane share."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from dev.process import wait_for
from dev.programs import ROOT
from tests.builders import pod
from webhook.cluster.api import ApiError

FLEET = ROOT / "examples/fleet.yaml"


def dry_run(plane, obj):
    """kubectl's exit status, and its warnings or error."""
    done = plane.kubectl("create", "--dry-run=server", "-f", "-", stdin=json.dumps(obj), check=False)
    return done.returncode, done.stderr


def refusal(plane, obj):
    """The API server's message, or None if the pod is admitted."""
    try:
        plane.create_pod(obj, dry_run=True)
    except ApiError as error:
        return error.cause
    return None


def namespace(name, **labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def workload(kind, name, template, **spec):
    labels = {"app": name}
    body = {
        "metadata": {"labels": labels, "annotations": template["metadata"].get("annotations", {})},
        "spec": dict(template["spec"]),
    }
    if kind == "Job":
        body["spec"]["restartPolicy"] = "Never"
    else:
        spec["selector"] = {"matchLabels": labels}
    version = "batch/v1" if kind == "Job" else "apps/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": {"template": body, **spec}}


def define_kind(plane, group, kind, scope="Namespaced", version="v1"):
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions}
    name = f"{plural}.{group}"
    plane.apply(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": name},
            "spec": spec,
        }
    )
    wait_for(lambda: plane.api.find(f"/apis/{group}/{version}/{plural}"), f"{kind} to be served")


@contextmanager
def other_webhook(plane, server, name, patch):
    """Someone else's mutating webhook, which applies a patch to pods that are labelled with its name."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            operations = [*patch, {"op": "add", "path": "/metadata/labels/seen", "value": "yes"}]
            response = {
                "allowed": True,
                "patchType": "JSONPatch",
                "patch": base64.b64encode(json.dumps(operations).encode()).decode(),
            }
            review["response"] = {"uid": review.pop("request")["uid"], **response}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review).encode())

        def log_message(self, *_):
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(server.cert_dir / "tls.crt", server.cert_dir / "tls.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.socket = context.wrap_socket(listener.socket, server_side=True)
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        bundle = base64.b64encode((server.cert_dir / "ca.crt").read_bytes()).decode()
        entry = {
            "name": "other.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "reinvocationPolicy": "IfNeeded",
            "objectSelector": {"matchLabels": {"webhook": name}},
            "clientConfig": {"url": f"https://127.0.0.1:{listener.server_port}", "caBundle": bundle},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        }
        plane.apply(
            {
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": "MutatingWebhookConfiguration",
                "metadata": {"name": name},
                "webhooks": [entry],
            }
        )
        probe = pod(limits={"cpu": 1}, labels={"webhook": name})
        try:
            wait_for(lambda: "seen" in plane.create_pod(probe, dry_run=True)["metadata"]["labels"], "the other webhook")
            yield
        finally:
            plane.kubectl("delete", "mutatingwebhookconfiguration", name)
            listener.shutdown()
