"""Keeps the state in step with the policy's file or ConfigMap, the certificate folder and the registration."""

import threading
import time
from pathlib import Path

from webhook.cluster.api import Api
from webhook.cluster.policy_store import PolicyStore
from webhook.cluster.reading import InstalledPolicy, config_maps, installed_in
from webhook.cluster.registration import Registration
from webhook.cluster.watch import ObjectWatch, run_for_ever
from webhook.files.document import InputError
from webhook.files.reader import read_bytes
from webhook.install.webhooks import DIGEST, digest
from webhook.kube.fields import Json, dig
from webhook.log import Condition, log
from webhook.policy.loader import parse_policy
from webhook.policy.policy_file import POLICY_CONFIG_MAP
from webhook.server.state import State
from webhook.tls.folder import read_pair

_POLL_SECONDS = 0.25
_FIX_BY_HELM = "run `helm upgrade` with the policy in its values"
_FIX_BY_APPLYING = "apply `gpu-policy manifests --policy FILE` again, or the chart if you render that"


def follow_policy_file(state: State, path: str) -> None:
    """Starts a thread that loads the policy whenever its file changes.

    It compares the content, since a ConfigMap volume swaps a symlink and editors replace the file.
    """
    # Each is the file's content as bytes, or the text of why it could not be read.
    previous: bytes | str | None = None
    loaded: bytes | str | None = None

    def step() -> None:
        nonlocal previous, loaded
        time.sleep(_POLL_SECONDS)
        state.forget_old_policies()
        try:
            content: bytes | str = read_bytes(path)
        except InputError as error:
            content = error.cause
        # The first half of a policy can be a valid one, so a file must read the same twice.
        settled, previous = content == previous, content
        if settled and content != loaded:
            loaded = content
            try:
                if isinstance(content, str):
                    raise InputError(path, None, content)
                state.set_policy(parse_policy(content, path))
            except InputError as error:
                state.reject_policy(error)

    run_for_ever("policy", step)


def follow_policy_config_map(state: State, api: Api, first: InstalledPolicy) -> None:
    """Starts threads that load the policy whenever its ConfigMap changes, and keep a copy of the last good one."""
    changed, good = threading.Event(), first
    watch = ObjectWatch(api, config_maps(state.own_namespace), POLICY_CONFIG_MAP, changed.set)
    state.policy_store = store = PolicyStore(api, state.own_namespace)

    def step() -> None:
        nonlocal good
        state.forget_old_policies()
        if changed.wait(1):
            changed.clear()
            state.installed_by_helm |= _is_helms(watch.object)
            try:
                good = installed_in(watch.object, state.own_namespace)
            except InputError as error:
                store.save_soon(good.text, is_newest=False)
                state.reject_policy(error)
            else:
                store.save_soon(good.text, is_newest=True)
                state.set_policy(good.policy)

    watch.start()
    store.start()
    run_for_ever("policy", step)


def follow_certificate_folder(state: State, folder: Path) -> None:
    """Starts a thread that serves the folder's certificate whenever it changes. A bad one is only logged."""
    trouble = Condition("certificate-not-loaded", folder=str(folder))

    def step() -> None:
        time.sleep(2 * _POLL_SECONDS)
        try:
            if state.certificate.use(read_pair(folder)):
                log("certificate-loaded", expires=state.certificate.expiry)
            trouble.cleared()
        except (InputError, ValueError) as error:
            trouble.failed(error)

    run_for_ever("certificates", step)


def follow_registration(state: State, registration: Registration) -> None:
    """Starts a thread that warns if the webhook configurations distrust our certificate or do not match our policy."""
    trouble, distrust = Condition("registration-out-of-step"), Condition("certificate-not-trusted")
    state.registration = registration

    def step() -> None:
        time.sleep(1)
        distrust.update(state.why_not_trusted())
        if registration.listed:
            state.installed_by_helm |= any(map(_is_helms, registration.configurations))
            found = [dig(obj, "metadata", "annotations", DIGEST) for obj in registration.configurations]
            state.registration_in_step = found == [digest(state.engine.policy, state.own_namespace)] * 2
            if state.registration_in_step:
                trouble.cleared()
            else:
                problem = "were made for another policy or release" if len(found) == 2 else "are missing"
                fix = _FIX_BY_HELM if state.installed_by_helm else _FIX_BY_APPLYING
                trouble.failed(f"the webhook configurations {problem}; {fix}")

    registration.start()
    run_for_ever("registration", step)


def _is_helms(obj: Json | None) -> bool:
    """Returns whether the object belongs to a Helm release."""
    return bool(dig(obj, "metadata", "annotations", "meta.helm.sh/release-name"))
