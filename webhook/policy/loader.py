"""Reads a policy strictly, and compiles it."""

import fnmatch
import hashlib
import re
from collections.abc import Sequence
from functools import lru_cache

from webhook.files.document import Document, InputError
from webhook.files.reader import read_bytes
from webhook.files.strict import InvalidFile, validate
from webhook.gpus.catalogue import Catalogue, Models
from webhook.gpus.resources import GpuResources
from webhook.kube.fields import FieldPath
from webhook.kube.selectors import Term
from webhook.policy import schema
from webhook.policy.policy import Policy, Reservation, Rule, RuleException
from webhook.policy.policy_file import find_policy
from webhook.text import quote, suggestion

DEFAULT_POLICY = f"apiVersion: {schema.API_VERSION}\nkind: GPUPolicy\nmode: enforce\n"


def load_policy(path: str | None) -> Policy:
    """Returns the policy in a file, or the built-in one if no path is given. Raises InputError."""
    return parse_policy(read_bytes(path), path) if path else parse_policy(DEFAULT_POLICY.encode(), "built-in policy")


def parse_policy(data: bytes, file: str) -> Policy:
    """Returns the policy in a policy file, in Helm values or in our ConfigMap. Raises InputError."""
    return compile_policy(find_policy(data, file).document)


def load_policy_text(path: str) -> str:
    """Returns the text of the policy in a file, without the values or the ConfigMap around it. Raises InputError."""
    found = find_policy(read_bytes(path), path)
    compile_policy(found.document)  # here a fault still has its line in the file
    return found.text


def compile_policy(document: Document) -> Policy:
    return _Compiler(document).policy()


# Most edits of a policy leave its cards alone, so the catalogue is kept, with all that it has looked up.
_catalogue = lru_cache(maxsize=8)(Catalogue)


def _patterns(patterns: Sequence[str] | None) -> re.Pattern[str] | None:
    """Returns one regular expression for all these patterns, such as train-*, or None if there are none."""
    return re.compile("|".join(map(fnmatch.translate, patterns))) if patterns else None


def _match(match: schema.Match) -> tuple[re.Pattern[str] | None, re.Pattern[str] | None, Term, Term]:
    """Returns the fields of a compiled `Match`, in their order."""
    names = _patterns(match.namespaces), _patterns(match.exclude_namespaces)
    return *names, match.namespace_selector.compiled(), match.pod_selector.compiled()


class _Compiler:
    """Compiles one policy, and gathers the faults that the schema cannot see, to report them together."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._source = source = validate(schema.GPUPolicy, document)
        self._faults: list[InputError] = []
        self._catalogue = _catalogue(tuple(source.model_labels), tuple(self._site_models()))
        pool_values = (v for pool in source.pools for k, v in pool.labels.items() if k in self._catalogue.labels)
        self._pool_cards = {self._catalogue.read(value) for value in pool_values} - {frozenset[str]()}

    def _site_models(self) -> Sequence[tuple[str, Sequence[str], float | None]]:
        """Returns the name, label values and memory of each entry under `models`, as the catalogue takes them."""
        known, models = _catalogue((), ()), []
        for name, entry in self._source.models.items():
            meaning = known.resolve(name)
            for value in (name, *entry.label_values):
                if not known.read(value):
                    cause = f"{quote(value)} cannot name a model: nodes with any card may have that label value"
                    self._fault(("models", name), cause)
            if not meaning and not entry.label_values and not entry.memory:
                self._unknown_model(("models", name), name, known, "A new model needs labelValues or memory.")
            models.append((known.describe(meaning) if meaning else name, tuple(entry.label_values), entry.memory))
        return models

    def policy(self) -> Policy:
        source = self._source
        rules = tuple(self._rule(rule, ("rules", index)) for index, rule in enumerate(source.rules))
        self._unique("rules", [rule.name for rule in source.rules])
        self._unique("pools", [pool.name for pool in source.pools])
        self._unique("reservations", [reservation.name for reservation in source.reservations])
        reservations = tuple(self._reservation(each, ("reservations", i)) for i, each in enumerate(source.reservations))
        exceptions = tuple(self._exception(each, ("exceptions", i)) for i, each in enumerate(source.exceptions))
        if self._faults:
            raise InvalidFile(self._faults)
        return Policy(
            source=source,
            revision=hashlib.sha256(source.model_dump_json().encode()).hexdigest()[:12],
            mode=source.mode,
            catalogue=self._catalogue,
            resources=GpuResources(source.gpu_resources),
            tolerations=tuple(toleration.compiled() for toleration in source.tolerations),
            model_tolerations=tuple(
                (self._catalogue.read(name), tuple(toleration.compiled() for toleration in entry.tolerations))
                for name, entry in source.models.items()
                if entry.tolerations
            ),
            checks=source.checks,
            rules=rules,
            modes={rule.name: rule.mode for rule in rules},
            reservations=reservations,
            exceptions=exceptions,
        )

    def _rule(self, rule: schema.Rule, path: FieldPath) -> Rule:
        allowed = rule.allowed_models
        for key in rule.set.annotations:
            if key.startswith("gpu-policy/"):
                cause = f"a rule cannot set {key}; use its own fields, such as defaultModels"
                self._fault((*path, "set", "annotations", key), cause)
        return Rule(
            *_match(rule.match),
            name=rule.name,
            mode=rule.mode or self._source.mode,
            allowed=None if allowed is None else self._models(allowed, (*path, "allowedModels")),
            forbidden=frozenset().union(*self._models(rule.forbidden_models, (*path, "forbiddenModels"))),
            defaults=self._models(rule.default_models, (*path, "defaultModels")),
            preferred=self._models(rule.preferred_models, (*path, "preferredModels")),
            node_terms=tuple(term.compiled() for term in rule.set.node_selector_terms),
            tolerations=tuple(toleration.compiled() for toleration in rule.set.tolerations),
            source=rule,
        )

    def _reservation(self, source: schema.Reservation, path: FieldPath) -> Reservation:
        nodes, owners = source.nodes.compiled(), _match(source.owners)
        if not nodes:
            self._fault((*path, "nodes"), "an empty selector would reserve every node")
        if not any(owners):
            self._fault((*path, "owners"), "an empty match would make everyone an owner")
        return Reservation(*owners, source.name, nodes, tuple(each.compiled() for each in source.tolerations))

    def _exception(self, source: schema.RuleException, path: FieldPath) -> RuleException:
        names = [rule.name for rule in self._source.rules]
        for index, name in enumerate(source.rules):
            if name not in names:
                cause = f"no rule is named {quote(name)}. {suggestion(name, names) if names else ''}".strip()
                self._fault((*path, "rules", index), cause)
        return RuleException(*_match(source.match), source)

    def _models(self, entries: Sequence[str], path: FieldPath) -> tuple[Models, ...]:
        """Returns what each name in a list of models means. One entry may hold several, split by , ; or |."""
        found = []
        for index, entry in enumerate(entries):
            for name in [part.strip() for part in re.split(r"[,;|]", entry) if part.strip()] or [entry]:
                if self._catalogue.resolve(name) or self._catalogue.read(name) in self._pool_cards:
                    found.append(self._catalogue.read(name))
                else:
                    self._unknown_model((*path, index), name, self._catalogue, "Declare a new card under `models`.")
        return tuple(dict.fromkeys(found))

    def _unknown_model(self, path: FieldPath, name: str, catalogue: Catalogue, advice: str) -> None:
        self._fault(path, f"unknown model {quote(name)}. {suggestion(name, catalogue.names, 2)} {advice}")

    def _fault(self, path: FieldPath, cause: str) -> None:
        self._faults.append(self._document.error(path, cause))

    def _unique(self, section: str, names: list[str]) -> None:
        """Records a fault for each name that an earlier entry of the section has too."""
        first: dict[str, int] = {}
        for index, name in enumerate(names):
            if first.setdefault(name, index) != index:
                self._fault((section, index, "name"), f"two {section} are named {quote(name)}")
