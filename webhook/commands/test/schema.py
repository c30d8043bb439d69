"""Defines the format of a test file, field by field."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, model_validator

from webhook.files.strict import OneOrMany, Section, Text
from webhook.policy.kube_schema import Namespace, matching
from webhook.policy.schema import Code, Date

KIND = "GPUPolicyTest"


def _at_least_one(cases: list["Case"]) -> list["Case"]:
    if not cases:
        raise ValueError("a suite needs at least one case")
    return cases


class Expectation(Section):
    verdict: Literal["admitted", "denied"] | None = None
    codes: Annotated[list[Code], OneOrMany] | None = None
    models: Annotated[list[Text], OneOrMany] | None = None
    nodes: Annotated[list[Text], OneOrMany] | None = None
    pod: dict[str, Any] | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _no_blank_key(cls, value: Any, handler: Callable[[Any], Self]) -> Self:
        """Refuses a key with no value. `codes:` alone looks like a check, and would check nothing."""
        expectation = handler(value)
        if blank := [key for key, item in value.items() if item is None]:
            raise ValueError(f"{blank[0]} is empty. Give it a value, such as [] for none, or leave it out")
        return expectation

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not self.pod and all(value is None for value in (self.verdict, self.codes, self.models, self.nodes)):
            raise ValueError("the case expects nothing. Give verdict, codes, models, nodes or pod")
        return self


class Case(Section):
    name: Annotated[Text, matching(r"(?s).*\S.*", "a name")]
    namespace: Namespace = "default"
    date: Date | None = None
    manifests: Any  # like `policy` and `fleet`, a path or the thing itself; their own readers check them
    expect: Expectation


class Suite(Section):
    api_version: Literal["gpu-policy/v1"]
    kind: Literal["GPUPolicyTest"]
    policy: Any
    fleet: Any = None
    date: Date | None = None  # for exceptions; today, unless this or a case says otherwise
    cases: Annotated[list[Case], AfterValidator(_at_least_one)]
