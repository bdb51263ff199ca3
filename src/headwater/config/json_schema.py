"""A JSON Schema for headwater.yml, derived from the settings' types, for editors and CI.

It knows each key and the form of its value. Checks across keys, and of zones and dates, are left to load.py.
"""

import json
from collections.abc import Iterable
from dataclasses import MISSING, fields, is_dataclass
from datetime import time, timedelta
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from headwater.config.operations import Channel
from headwater.config.settings import FILE_NAME, ColumnSettings, Settings, SourceSettings
from headwater.model.outline import Role
from headwater.model.runs import JOBS
from headwater.model.tuning import LEARNED

_Schema = dict[str, Any]


def json_schema() -> dict[str, Any]:
    definitions: dict[str, _Schema] = {}
    root = _section(Settings, definitions)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": FILE_NAME, **root, "$defs": definitions}


def _section(type_: Any, definitions: dict[str, _Schema]) -> _Schema:
    keys = {each.metadata.get("key", each.name): each for each in fields(type_)}
    required = [key for key, each in keys.items() if each.default is each.default_factory is MISSING]
    properties = {key: _of(each.type, key, definitions) for key, each in keys.items()}
    return {
        "type": "object" if required else ["object", "null"],
        # A key with nothing after it counts as not given.
        "properties": {
            key: each if key in required else _either(each, {"type": "null"}) for key, each in properties.items()
        },
        **({"required": required} if required else {}),
        "additionalProperties": False,
    }


def _of(type_: Any, key: str, definitions: dict[str, _Schema]) -> _Schema:
    origin, arguments = get_origin(type_), get_args(type_)
    if float in arguments and str in arguments:  # a rule's bound
        return _either(_scalar(float, key), {"type": "string", "pattern": r"^(\d{4}-\d\d-\d\d|\d\d?:\d\d)"})
    if origin in (Union, UnionType):
        return _either(*(_of(each, key, definitions) for each in arguments if each is not NoneType))
    if origin is tuple:
        item = _of(arguments[0], key, definitions)
        return _either({"type": "array", "items": item}, item)
    if origin is dict:
        value = _of(arguments[1], key, definitions)
        mapping: _Schema = {"type": "object", "additionalProperties": value}
        if key == "sources":
            mapping["propertyNames"] = {"pattern": "^[^.]*$", "not": {"const": JOBS}}
        return _either(mapping, {"type": "array", "items": value}) if key == "has_columns" else mapping
    if isinstance(type_, type) and is_dataclass(type_):
        if type_.__name__ not in definitions:
            definitions[type_.__name__] = _with_shorthand(type_, _section(type_, definitions))
        return {"$ref": f"#/$defs/{type_.__name__}"}
    if origin is Literal or issubclass(type_, Enum):
        return _choice(arguments or [each.value for each in type_])
    return _scalar(type_, key)


def _with_shorthand(type_: type, section: _Schema) -> _Schema:
    if type_ is SourceSettings:
        given = [{"required": [key], "properties": {key: _scalar(str, key)}} for key in ("path", "url")]
        section = section | {"type": "object", "oneOf": given}
    if type_ in (SourceSettings, Channel):
        return _either(section, _scalar(str, "path") | {"minLength": 1})
    if type_ is ColumnSettings:
        flags = [each.name for each in fields(type_) if bool in get_args(each.type)]
        return _either(section | {"type": "object"}, _choice([*(each.value for each in Role), *flags]))
    return section


def _scalar(type_: type, key: str) -> _Schema:
    """load.py reads every scalar as text and then converts it, so 5 and "5" are the same."""
    if key == "tolerance":
        return {"type": ["number", "string"], "minimum": 0, "pattern": r"^\d+(\.\d+)? ?%?$"}
    if type_ is bool:
        words = ("true", "false", "yes", "no", "on", "off", "t", "f", "y", "n", "1", "0")
        return _either({"type": "boolean"}, {"enum": [0, 1]}, {"type": "string", "pattern": f"^{_any_case(words)}$"})
    units = ("s", "seconds?", "m", "min", "minutes?", "h", "hours?", "d", "days?", "w", "weeks?")
    forms: dict[type, _Schema] = {
        str: {"type": ["string", "number", "boolean"]},
        int: {"type": ["integer", "string"], "pattern": r"^[-+]?\d+(\.0+)?$"},
        float: {"type": ["number", "string"], "pattern": r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"},
        time: {"type": "string", "pattern": r"^(([01]?\d|2[0-3]):[0-5]\d|\d\d:\d\d:\d\d(\.\d+)?)(Z|[-+]\d\d:?\d\d)?$"},
        timedelta: {"type": "string", "pattern": rf"^\d{{1,4}}(\.\d+)? ?{_any_case(units)}$", "examples": ["6h"]},
    }
    return _either(forms[type_], _choice([LEARNED])) if key == "max_silence" else forms[type_]


def _choice(words: Iterable[str]) -> _Schema:
    """The list is what an editor offers, and the pattern lets any letter case pass."""
    words = list(words)
    return _either({"enum": words}, {"type": "string", "pattern": f"^{_any_case(words)}$"})


def _any_case(words: Iterable[str]) -> str:
    return "(" + "".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in "|".join(words)) + ")"


def _either(*schemas: _Schema) -> _Schema:
    flat = [each for schema in schemas for each in schema.get("anyOf", [schema])]
    return {"anyOf": flat} if len(flat) > 1 else flat[0]


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
