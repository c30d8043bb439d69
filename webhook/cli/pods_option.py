"""Reads what runs and what waits, from `--pods` or from the cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

import click

from webhook.cli.options import FleetSource
from webhook.cli.terminal import note, progress
from webhook.clock import now
from webhook.engine.engine import Engine
from webhook.engine.verdict import Verdict
from webhook.files.document import MAX_DUMP_BYTES, Document, InputError
from webhook.files.reader import STDIN, read_all
from webhook.kube.fields import Json
from webhook.running.census import Census
from webhook.running.owners import ref_of
from webhook.running.pending.diagnosis import AskWebhook, Diagnoser, Diagnosis
from webhook.running.usage import Allocation
from webhook.workloads.workload import read_workload

pods_option = click.option(
    "--pods", metavar="FILE", help="What `kubectl get pods -A -o json` prints, with any workloads and events."
)


def may_list(source: FleetSource, resource: str, namespace: str = "") -> bool:
    """Returns whether the cluster lets us list a core kind, such as nodes, in the namespace or else in all."""
    from webhook.cluster.api import ApiError  # slow to import
    from webhook.cluster.asking import namespace_path

    try:
        source.api.call("GET", f"/api/v1{namespace_path(namespace) if namespace else ''}/{resource}?limit=1")
    except ApiError as error:
        if error.status != 403:
            raise
        return False
    return True


def knows_allocation(source: FleetSource, pods: str | None, without: str) -> bool:
    """Returns whether all pods can be read. If not it prints a note, in which `without` says what that means."""
    if pods or (source.cluster and may_list(source, "pods")):
        return True
    if source.cluster:
        note(f"you may not list the pods of all namespaces. Allocation is unknown, so {without}.")
    else:
        note(f"allocation is unknown, so {without}. Give --pods or --cluster.")
    return False


def load_allocation(source: FleetSource, pods: str | None, without: str) -> Allocation | None:
    """Returns what the running pods hold, or None, with the note of `knows_allocation`, if that cannot be known."""
    if not knows_allocation(source, pods, without):
        return None
    if pods:
        documents = _dump(pods)
    else:
        from webhook.cluster.listing import Lister  # slow to import

        documents = Lister(source.api, note).pods()
    allocation = Allocation()
    for document in progress(documents, "reading pods"):
        allocation.add(ref_of(document.value, "default"), document)
    return allocation


def load_engine(source: FleetSource, policy: str | None) -> Engine:
    """Returns the engine for the policy and the fleet. It has no fleet for someone who may not list nodes."""
    loaded = source.policy(policy)
    return Engine(loaded, None if source.cluster and not may_list(source, "nodes") else source.load())


def load_census(
    source: FleetSource,
    engine: Engine,
    pods: str | None,
    namespace: str = "",
    watch: Callable[[Document], None] | None = None,
    only_pods: bool = False,
) -> Census:
    """Returns the pods, the workloads and what is reported of them. `watch` is shown each object on the way.

    What may not be listed in all namespaces is listed in `namespace`. With `only_pods`, no other kind is listed.
    """
    census = Census(engine)

    def read(documents: Iterable[Document]) -> None:
        for document in progress(documents, "reading"):
            census.add(document)
            if watch:
                watch(document)

    if pods:
        read(_dump(pods))
        # A snapshot keeps no status of the quotas, queues and autoscalers that are given with the nodes.
        if not only_pods and source.nodes not in (None, STDIN, pods):
            for document in read_all(str(source.nodes), MAX_DUMP_BYTES, dump=True):
                census.signals.add(ref_of(document.value, "default"), document.value)
        return census
    from webhook.cluster.listing import Lister, workload_resources  # slow to import

    lister = Lister(source.api, note, namespace, strict=False)
    read(lister.pods())
    if not only_pods:
        read(chain(lister.workloads(workload_resources([engine.policy])), lister.reports()))
    if "pods" in lister.narrowed:
        census.only_namespace = namespace
    return census


def time_of(engine: Engine) -> str:
    """Returns when the fleet was read: the time of its snapshot file, or else the present."""
    return engine.fleet.snapshot.taken_at or now()


def diagnoser_for(source: FleetSource, census: Census) -> Diagnoser:
    """Returns the diagnoser. Where our rights hide a part of the fleet, it also asks the installed webhook."""
    engine = census.engine()
    is_hidden = census.only_namespace and (census.hides_nodes or engine.fleet.snapshot.failing)
    return Diagnoser(census, time_of(engine), _asker(source, engine, census.only_namespace) if is_hidden else None)


def diagnose_all(source: FleetSource, census: Census, namespace: str = "") -> list[Diagnosis]:
    """Returns the diagnosis of each GPU workload that does not run, in one namespace or in all, the stuck first."""
    diagnoser = diagnoser_for(source, census)
    backlogs = [item for item in census.backlogs().items() if namespace in ("", item[0].namespace)]
    found = (diagnoser.diagnose(owner, backlog) for owner, backlog in progress(backlogs, "judging"))
    return sorted(filter(None, found), key=lambda diagnosis: diagnosis.order)


def _asker(source: FleetSource, engine: Engine, namespace: str) -> AskWebhook:
    """Returns a function that gets the webhook's verdicts by a dry run. After one failure it asks no more."""
    from webhook.cli.server_results import judge_on_server  # slow to import

    failures: list[InputError] = []

    def ask(obj: Json) -> Sequence[Verdict]:
        if failures:
            return []
        report = judge_on_server(source.api, engine, [Document(source.api.host, 0, obj, lambda _: 0)], namespace)
        failures.extend(report.errors)
        if failures:
            note("you may not read the whole fleet, and the webhook gives no verdict, so some causes may be unknown")
        return [result.verdict for result in report.results]

    return ask


def _dump(path: str) -> Iterator[Document]:
    """Yields the objects in the file. Raises InputError at its end if it has some, but no pod and no workload."""
    first, is_useful = None, False
    for document in read_all(path, MAX_DUMP_BYTES, dump=True):
        first = first or document
        is_useful = is_useful or document.value.get("kind") == "Pod" or read_workload(document.value, "").is_judged
        yield document
    if first and not is_useful:
        cause = "there are no Pods here. Give what `kubectl get pods --all-namespaces -o json` prints"
        raise InputError(first.file, first.line, cause)
