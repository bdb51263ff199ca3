"""A JSON Schema for headwater.yml, for editors and CI: pydantic's, widened to the forms that load.py also reads.

It knows each key and the form of its value. Checks across keys, and of zones and dates, are left to load.py.
"""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from headwater.config.load import COLUMN_FLAGS
from headwater.config.scalars import FALSE, TRUE
from headwater.config.settings import FILE_NAME, Settings
from headwater.model.runs import JOBS
from headwater.model.spec import Role
from headwater.model.tuning import LEARNED

_Schema = dict[str, Any]


def _either(*schemas: _Schema) -> _Schema:
    return {"anyOf": [each for schema in schemas for each in schema.get("anyOf", [schema])]}


def _any_case(words: Sequence[str]) -> str:
    return "(" + "".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in "|".join(words)) + ")"


def _choice(words: Sequence[str]) -> _Schema:
    """The list is what an editor offers, and the pattern lets any letter case pass."""
    return _either({"enum": list(map(str, words))}, {"type": "string", "pattern": f"^{_any_case(words)}$"})


_NULL = {"type": "null"}
_UNITS = ("s", "seconds?", "m", "min", "minutes?", "h", "hours?", "d", "days?", "w", "weeks?")
# By pydantic's name for the type. load.py reads every scalar from its text, so 5 and "5" are the same.
_SCALARS: dict[str, _Schema] = {
    "str": {"type": ["string", "number", "boolean"]},
    "bool": _either(
        {"type": "boolean"}, {"enum": [0, 1]}, {"type": "string", "pattern": f"^{_any_case(TRUE + FALSE)}$"}
    ),
    "int": {"type": ["integer", "string"], "pattern": r"^[-+]?\d+(\.0+)?$"},
    "float": {"type": ["number", "string"], "pattern": r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"},
    "time": {"type": "string", "pattern": r"^(([01]?\d|2[0-3]):[0-5]\d|\d\d:\d\d:\d\d(\.\d+)?)(Z|[-+]\d\d:?\d\d)?$"},
    "timedelta": {"type": "string", "pattern": rf"^\d{{1,4}}(\.\d+)? ?{_any_case(_UNITS)}$", "examples": ["6h"]},
}


class _AsWritten(GenerateJsonSchema):
    def generate_inner(self, schema: Any) -> _Schema:
        return dict(_SCALARS[schema["type"]]) if schema["type"] in _SCALARS else super().generate_inner(schema)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def enum_schema(self, schema: Any) -> _Schema:
        return _choice(schema["members"])

    def literal_schema(self, schema: Any) -> _Schema:
        return _choice(schema["expected"])

    def tuple_schema(self, schema: Any) -> _Schema:
        """One item stands for a list of it."""
        return _either(array := super().tuple_schema(schema), array["items"])

    def nullable_schema(self, schema: Any) -> _Schema:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> _Schema:
        """A key with nothing after it counts as not given."""
        return _either(self.generate_inner(schema["schema"]), _NULL)

    def dataclass_schema(self, schema: Any) -> _Schema:
        section = self.generate_inner(schema["schema"])
        return section | {
            "type": "object" if "required" in section else ["object", "null"],
            "additionalProperties": False,
        }


def json_schema() -> _Schema:
    root = TypeAdapter(Settings).json_schema(schema_generator=_AsWritten)
    sections, text = root["$defs"], _SCALARS["str"]

    root["properties"]["sources"]["propertyNames"] = {"pattern": "^[^.]*$", "not": {"const": JOBS}}
    for name in ("TableSettings", "JobSettings"):
        sections[name]["properties"]["max_silence"] = _either(_SCALARS["timedelta"], _choice([LEARNED]), _NULL)
    rule = sections["Rule"]["properties"]
    moment = {"type": "string", "pattern": r"^(\d{4}-\d\d-\d\d|\d\d?:\d\d)"}
    rule["min"] = rule["max"] = _either(_SCALARS["float"], moment, _NULL)
    rule["tolerance"] = {"type": ["number", "string", "null"], "minimum": 0, "pattern": r"^\d+(\.\d+)? ?%?$"}
    rule["has_columns"] = _either(rule["has_columns"], {"type": "array", "items": text})

    path_or_url = [{"required": [key], "properties": {key: text}} for key in ("path", "url")]
    sections["SourceSettings"]["oneOf"] = path_or_url
    address, word = text | {"minLength": 1}, _choice([*Role, *COLUMN_FLAGS])
    for name, short_form in {"SourceSettings": address, "Channel": address, "ColumnSettings": word}.items():
        sections[name] = _either(sections[name] | {"type": "object"}, short_form)
    return {"$schema": _AsWritten.schema_dialect, "title": FILE_NAME, **root}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
