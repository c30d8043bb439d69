"""Reads the pods that are running, from `--pods` or from the cluster."""

import click

from webhook.cli.options import FleetSource
from webhook.cli.terminal import note, progress
from webhook.files.document import MAX_DUMP_BYTES
from webhook.files.reader import read_all
from webhook.running.usage import Allocation, read_allocation

pods_option = click.option("--pods", metavar="FILE", help="What `kubectl get pods --all-namespaces -o json` prints.")


def load_allocation(source: FleetSource, pods: str | None, without: str) -> Allocation | None:
    """Returns what the running pods hold, or None if that cannot be known.

    In that case it prints a note, in which `without` says what this means for the command.
    """
    if pods:
        return read_allocation(progress(read_all(pods, MAX_DUMP_BYTES, dump=True), "reading pods"))
    if not source.cluster:
        note(f"allocation is unknown, so {without}. Give --pods or --cluster.")
        return None
    from webhook.cluster.api import ApiError  # slow to import
    from webhook.cluster.listing import list_pods

    try:
        return read_allocation(progress(list_pods(source.api), "reading pods"))
    except ApiError as error:
        if error.status != 403:
            raise
        note(f"you may not list the pods of all namespaces. Allocation is unknown, so {without}.")
        return None
