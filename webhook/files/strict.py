"""Validates our own file formats with pydantic, and words what is wrong with the line and the nearest name."""

import typing
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, WithJsonSchema, model_validator
from pydantic.alias_generators import to_camel

from webhook.files.document import Document, InputError
from webhook.kube.fields import FieldPath, dotted, type_name
from webhook.text import quote, suggestion

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

_EXPECTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
}


# The base of every mapping in our formats. It takes no unknown field, and reads null as absent.
class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, alias_generator=to_camel, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        known = {field.alias for field in cls.model_fields.values()}
        return {key: item for key, item in value.items() if item is not None or key not in known}


def _one_or_many(value: Any) -> Any:
    """Returns a lone text or whole number as a list of one, and anything else as it is."""
    return [value] if type(value) in (str, int) else value  # a namespace may be named 2024


def _whole_number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


class _OneOrMany(BeforeValidator):
    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        many = handler(schema)
        return {"anyOf": [many, many["items"]]}


Text = Annotated[str, BeforeValidator(_whole_number_as_text), WithJsonSchema({"type": ["string", "integer"]})]
# A single string serves where a list is expected.
OneOrMany = _OneOrMany(_one_or_many)


class InvalidFile(InputError):
    """Holds every fault of one file, so that they can be mended in one go."""

    def __init__(self, faults: list[InputError]) -> None:
        self.faults = faults = sorted(faults, key=lambda fault: fault.line or 0)
        super().__init__(faults[0].file, faults[0].line, faults[0].cause)
        self.args = ("\n".join(map(str, faults[:20])),)


def validate(model: type[M], document: Document) -> M:
    """Returns the document as an instance of the model. Raises InvalidFile."""
    try:
        return model.model_validate(document.value)
    except ValidationError as error:
        raise InvalidFile([_fault(model, document, details) for details in error.errors()[:20]]) from None


def _fault(model: type[BaseModel], document: Document, details: Any) -> InputError:
    """Returns one of pydantic's errors in our own words, with its line."""
    path: FieldPath = details["loc"]
    if path[-1:] == ("[key]",) and details["type"] != "extra_forbidden":  # pydantic's mark for a fault in a key
        path = path[:-1]
    kind, value, where = details["type"], details["input"], dotted(path) or "the file"
    if kind == "extra_forbidden":
        inside = f" in {dotted(path[:-1])}" if path[:-1] else ""
        cause = f"unknown field {quote(path[-1])}{inside}. {suggestion(str(path[-1]), _fields_at(model, path[:-1]))}"
    elif kind == "missing":
        cause = f"{where} is missing"
    elif kind == "literal_error":
        valid = [name.strip("'") for name in details["ctx"]["expected"].replace(" or ", ", ").split(", ")]
        shown = type_name(value) if isinstance(value, dict | list) else quote(value)
        cause = f"{where} cannot be {shown}. {suggestion(str(value), valid)}"
    elif kind in _EXPECTED:
        hint = ". Put it in quotes" if kind == "string_type" and isinstance(value, bool | float) else ""
        shown = f"the text {quote(value)}" if isinstance(value, str) else type_name(value)
        cause = f"{where} must be {_EXPECTED[kind]}, but is {shown}{hint}"
    else:
        cause = f"{where}: {details['msg'].removeprefix('Value error, ')}"
    return document.error(path, cause)


def _fields_at(model: type[BaseModel], path: FieldPath) -> list[str]:
    """Returns the names of the fields that the mapping at this path may have."""
    steps = iter(path)
    for step in steps:
        annotation = next(field.annotation for field in model.model_fields.values() if field.alias == step)
        while not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
            if typing.get_origin(annotation) in (list, dict):
                next(steps)
            annotation = [argument for argument in typing.get_args(annotation) if argument is not type(None)][-1]
        model = annotation
    return [field.alias or name for name, field in model.model_fields.items()]
