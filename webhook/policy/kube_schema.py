"""Defines Kubernetes' own types as they appear in a policy.

They are checked as strictly as the API server checks them: a bad value that we copied into pods would get every one of
them refused.
"""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from webhook.files.strict import OneOrMany, Section, Text
from webhook.kube import selectors, taints
from webhook.kube.quantity import QuantityError, parse_quantity
from webhook.text import quote

_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_DOMAIN = rf"(?=[^/]{{1,253}}(/|$)){_DNS_LABEL}(\.{_DNS_LABEL})*"


@dataclass(frozen=True)
class _PatternValidator(AfterValidator):
    pattern: str

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return {**handler(schema), "pattern": f"^({self.pattern})$"}


def matching(pattern: str, what: str) -> AfterValidator:
    """Returns a validator for text that must match the pattern, which the JSON Schema shows too.

    `what` completes the error "... is not".
    """

    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"{quote(value)} is not {what}")
        return value

    return _PatternValidator(check, pattern)


def _quantity(value: Any) -> int:
    """Returns a Kubernetes quantity in thousandths. Raises ValueError if it is missing, invalid or negative."""
    if value is None:
        raise ValueError("the amount is missing")
    try:
        amount = parse_quantity(value)
    except QuantityError as error:
        raise ValueError(f"{quote(value)} {error}") from None
    if amount < 0:
        raise ValueError(f"{quote(value)} is negative")
    return amount


Key = Annotated[str, matching(f"({_DOMAIN}/)?{_NAME}", "a valid key, such as example.com/card")]
Value = Annotated[Text, matching(f"({_NAME})?", "a valid label value: up to 63 letters, digits, -, _ and .")]
Namespace = Annotated[Text, matching(_DNS_LABEL, "a namespace's name; patterns are not taken here")]
ObjectName = Annotated[str, matching(_DOMAIN, "a valid name: lower-case letters, digits, - and .")]
Group = Annotated[str, matching(f"({_DOMAIN})?", "an API group, such as example.com")]
ResourceName = Annotated[str, matching(f"{_DOMAIN}/{_NAME}", "an extended resource's name, such as example.com/accel")]
Quantity = Annotated[int, BeforeValidator(_quantity, json_schema_input_type=str | float)]
Effect = Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]


class Taint(Section):
    key: Key = Field(description="The taint's key.")
    value: Value = Field("", description="The taint's value.")
    effect: Effect = Field(description="What the taint does to pods that do not tolerate it.")

    def compiled(self) -> taints.Taint:
        return taints.Taint(self.key, self.value, self.effect)


class Toleration(Section):
    key: Key | None = Field(None, description="The taint's key. Without it, operator Exists tolerates every taint.")
    operator: Literal["Equal", "Exists"] | None = Field(None, description="Equal, the default, compares the value.")
    value: Value = Field("", description="The taint's value, for operator Equal.")
    effect: Effect | None = Field(None, description="The taint's effect. Without it, every effect.")
    toleration_seconds: int | None = Field(None, ge=0, lt=2**63, description="How long to stay, for NoExecute.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.operator == "Exists" and self.value:
            raise ValueError("operator Exists takes no value")
        if self.operator != "Exists" and not self.key:
            raise ValueError("a toleration needs a key, or operator Exists")
        if self.toleration_seconds is not None and self.effect != "NoExecute":
            raise ValueError("tolerationSeconds needs effect NoExecute")
        return self

    def compiled(self) -> taints.Toleration:
        return taints.Toleration(
            self.key or "", self.operator or "", self.value, self.effect or "", self.toleration_seconds
        )


class _Expression(Section):
    key: Key = Field(description="The label's key.")
    operator: str
    values: Annotated[list[Value], OneOrMany] = Field([], description="The values to compare with.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.operator in ("In", "NotIn") and not self.values:
            raise ValueError(f"operator {self.operator} needs values")
        if self.operator in ("Exists", "DoesNotExist") and self.values:
            raise ValueError(f"operator {self.operator} takes no values")
        if self.operator in ("Gt", "Lt") and not (len(self.values) == 1 and self.values[0].isdigit()):
            raise ValueError(f"operator {self.operator} takes one whole number")
        return self

    def compiled(self) -> selectors.Requirement:
        return selectors.Requirement(self.key, self.operator, tuple(self.values))


class LabelExpression(_Expression):
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(description="How to compare.")


class NodeExpression(_Expression):
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"] = Field(description="How to compare.")


class NodeField(Section):
    key: Literal["metadata.name"] = Field(description="The only field that Kubernetes selects nodes by.")
    operator: Literal["In", "NotIn"] = Field(description="How to compare.")
    values: Annotated[list[ObjectName], OneOrMany] = Field(min_length=1, max_length=1, description="One node's name.")


class LabelSelector(Section):
    match_labels: dict[Key, Value] = Field({}, description="Labels that must have these values.")
    match_expressions: list[LabelExpression] = Field([], description="Expressions that must all hold.")

    def compiled(self) -> selectors.Term:
        return selectors.equalities(self.match_labels) + tuple(e.compiled() for e in self.match_expressions)


class NodeSelectorTerm(Section):
    match_expressions: list[NodeExpression] = Field([], description="Expressions on the node's labels.")
    match_fields: list[NodeField] = Field([], description="Expressions on the node's name.")

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not self.match_expressions and not self.match_fields:
            raise ValueError("an empty term matches no node")
        return self

    def compiled(self) -> selectors.Term:
        names = (selectors.Requirement(selectors.NODE_NAME, f.operator, tuple(f.values)) for f in self.match_fields)
        return (*(expression.compiled() for expression in self.match_expressions), *names)
