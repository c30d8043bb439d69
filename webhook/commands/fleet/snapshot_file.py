"""The file that `fleet --output yaml` writes."""

import io
import time
from dataclasses import replace

import click

from webhook.cli.options import FleetSource, note
from webhook.files.reader import decode, read_bytes
from webhook.files.writer import dump_yaml
from webhook.fleet.snapshot import TIME_FORMAT, Snapshot
from webhook.policy.loader import parse_policy
from webhook.policy.policy import OWN_NAMESPACE

with_policy_option = click.option("--with-policy", is_flag=True, help="With --output yaml: put the policy in the file.")


def snapshot_yaml(source: FleetSource, policy: str | None, with_policy: bool) -> str:
    text = _policy_text(source, policy) if with_policy else ""
    loaded = parse_policy(text.encode(errors="replace"), policy or "the policy") if text else source.policy(policy)
    source.ignored = loaded.source.ignore_sources
    snapshot = source.load() or Snapshot()
    taken_at = snapshot.taken_at or time.strftime(TIME_FORMAT, time.gmtime())  # a copy is as old as its original
    return dump_yaml([replace(snapshot, taken_at=taken_at, policy_text=text).to_json()])


def _policy_text(source: FleetSource, path: str | None) -> str:
    """Never the default's: CI would pass what the cluster refuses."""
    if path:
        text = decode(io.BytesIO(read_bytes(path))).read() or "\n"
    elif source.cluster:
        from webhook.cluster.reading import fetch_policy  # slow to import

        _, text, problem = fetch_policy(source.api, source.webhook_namespace or OWN_NAMESPACE)
        if problem:
            note(f"using the last good policy, since {problem}")
    elif not (text := (source.load() or Snapshot()).policy_text):
        raise click.UsageError("--with-policy needs --cluster or --policy")
    return text
