"""Lists the finding codes, with what each does unless the policy's `checks` says otherwise."""

from typing import Literal

Action = Literal["deny", "warn", "ignore"]
Mode = Literal["enforce", "warn", "audit"]

CODES: dict[str, Action] = {
    "invalid-quantity": "deny",
    "fractional-gpu": "deny",
    "request-without-limit": "deny",
    "request-limit-mismatch": "deny",
    "invalid-field": "deny",
    "unknown-gpu-resource": "deny",
    "unknown-model": "deny",
    "invalid-annotation": "deny",
    "misplaced-annotation": "warn",
    "forbidden-model": "deny",
    "too-many-gpus": "deny",
    "too-much-per-gpu": "deny",
    "runtime-too-long": "deny",
    "reserved-node": "deny",
    "ordinary-pod-on-gpu-node": "deny",
    "conflict": "deny",
    "never-fits": "deny",
    "exceeds-quota": "deny",
    "queue-never-admits": "deny",
    "needs-scheduler": "deny",
    "gang-never-fits": "deny",
    "replicas-never-fit": "warn",
    "rollout-stalls": "warn",
    "misplaced-field": "warn",
    "placement-undone": "deny",
    "too-complex": "deny",
    "unknown-claim": "deny",
    "queued-placement": "warn",
    "fit-unknown": "warn",
    "no-scale-up": "warn",
    "missing-object": "warn",
    "daemonset-overhead": "warn",
    "unmatched-label-value": "warn",
    "shared-gpu-count": "warn",
    "visible-devices": "warn",
    "not-evaluated": "warn",
    "node-mode-switch": "ignore",
}
