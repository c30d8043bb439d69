"""Writes the JSON Schema of one of our own formats. It takes every file that `strict.validate` takes."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from webhook.kube.fields import Json


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> Json:
        return self.generate_inner(schema["schema"])  # `default_schema` allows null

    def default_schema(self, schema: Any) -> Json:
        """Returns the schema of an optional field. It allows null, since a field with no value counts as absent."""
        inner, default = self.generate_inner(schema["schema"]), schema.get("default")
        found: Json = {"anyOf": [*(inner["anyOf"] if inner.keys() == {"anyOf"} else [inner]), {"type": "null"}]}
        return found | {"default": default} if isinstance(default, str | bool) and default != "" else found

    def dict_schema(self, schema: Any) -> Json:
        """Returns the schema of a mapping. Pydantic's own form, patternProperties, would let a bad key through."""
        found = {"type": "object", "additionalProperties": self.generate_inner(schema["values_schema"])}
        return found | {"propertyNames": self.generate_inner(schema["keys_schema"])}


def json_schema(model: type[BaseModel]) -> Json:
    return {"$schema": _Generator.schema_dialect, **model.model_json_schema(schema_generator=_Generator)}
