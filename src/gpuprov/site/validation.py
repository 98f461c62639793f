"""Validating data against a model, with pydantic's errors put into an admin's words."""

import typing
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from gpuprov.errors import InputError, did_you_mean
from gpuprov.site.yamlfile import Location

M = TypeVar("M", bound=BaseModel)

_SINGULAR = {"compute": "class", "envs": "env", "profiles": "profile", "users": "user"}
_SINGULAR |= {"groups": "group", "filesystems": "filesystem"}
_EXPECTED = {
    "model_type": "keys and values",
    "dict_type": "keys and values",
    "tuple_type": "a list",
    "string_type": "text",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "bool_parsing": "true or false",
    "too_short": "at least one entry",
}


def validated(model: type[M], data: Any, place: Callable[[Location], str], **context: object) -> M:
    """The model, or an error that lists every problem with its place."""
    try:
        return model.model_validate(data, context=context)
    except ValidationError as failure:
        errors = failure.errors()
    # pydantic also calls a list too short when its only entry is wrong.
    inner = {error["loc"][:depth] for error in errors for depth in range(len(error["loc"]))}
    errors = [
        error for error in errors if error["type"] != "too_short" or error["loc"] not in inner
    ]
    raise InputError(*(f"{place(error['loc'])}: {_explain(model, error)}" for error in errors))


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    *parents, key = [part for part in error["loc"] if "[" not in str(part)] or [""]
    within = f" in {_describe(parents)}" if parents else ""
    if error["type"] == "extra_forbidden":
        return f'unknown key "{key}"{within}.{did_you_mean(str(key), _keys_at(model, parents))}'
    if error["type"] == "missing":
        return f'"{key}" is missing{within}'
    if error["type"] in _EXPECTED:
        cause = f"expected {_EXPECTED[error['type']]}"
    else:
        cause = error["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    return f"{_describe([*parents, key])}: {cause}" if key != "" else cause


def _describe(location: list[str | int]) -> str:
    words = [f"item {part + 1}" if isinstance(part, int) else part for part in location]
    if len(words) > 1 and words[0] in _SINGULAR:
        words[:2] = [f"{_SINGULAR[words[0]]} {words[1]}"]
    return ", ".join(words)


def _keys_at(model: type[BaseModel], location: list[str | int]) -> list[str]:
    parts = iter(location)
    for part in parts:
        if field := model.model_fields.get(str(part)):
            model = next(_models_in(field.annotation), model)
            if typing.get_origin(field.annotation) in (dict, tuple):
                next(parts, None)
    return [field.alias or name for name, field in model.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)
