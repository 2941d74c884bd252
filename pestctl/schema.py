"""Typed, frozen settings whose errors name the key and the way out."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from pestctl.errors import PestError, suggestion


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


S = TypeVar("S", bound=BaseModel)


def _keys(schema: type[BaseModel], prefix: str) -> list[str]:
    keys = []
    for name, field in schema.model_fields.items():
        keys.append(prefix + name)
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            keys += _keys(field.annotation, f"{prefix}{name}.")
    return keys


def validate(schema: type[S], values: Any, place: str, prefix: str = "") -> S:
    """`values` as a `schema`. `place` is the file they came from and `prefix` the section, as in "model."."""
    try:
        return schema.model_validate(values)
    except ValidationError as failure:
        errors = failure.errors()
        error = next((error for error in errors if error["type"] == "extra_forbidden"), errors[0])
        key, known = prefix + ".".join(map(str, error["loc"])), _keys(schema, prefix)
        if error["type"] == "extra_forbidden":
            problem = f'unknown key "{key}". {suggestion(key, known)}'
        elif error["type"] == "missing":
            problem = f'"{key}" is missing.'
        else:
            # The location of a union's error ends in the name of a type, which is no key.
            key = max((name for name in known if f"{key}.".startswith(f"{name}.")), key=len, default="")
            reason = error["msg"].removeprefix("Value error, ")
            problem = f'"{key}" cannot be {error["input"]!r:.80}. {reason}.' if key else f"{reason}."
        raise PestError(f"{place}: {problem}", usage=True) from failure


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"train": {"lr": 1}} -> {"train.lr": 1}."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat
