"""The site file's JSON Schema. It describes the file as an ordinary YAML parser reads it."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from gpuprov.site.model import Site

# gpuprov reads `3.10` and `no` as text, where other parsers see a number and a boolean.
_TEXT = {"type": ["string", "number", "boolean"]}


class _AsWritten(GenerateJsonSchema):
    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return dict(_TEXT)

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> Any:
        """Such validators take a short form: one item for a list, or a word for a step."""
        full = super().function_before_schema(schema)
        is_section = schema["schema"]["type"] == "model-fields"
        return full if is_section else {"anyOf": [full, dict(_TEXT)]}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        """A section may be left empty."""
        return super().model_schema(schema) | {"type": ["object", "null"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def site_schema() -> dict[str, Any]:
    schema = Site.model_json_schema(schema_generator=_AsWritten)
    return {"$schema": _AsWritten.schema_dialect, **schema, "patternProperties": {"^x-": {}}}
