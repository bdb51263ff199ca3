"""What a contract's property says of its own column: its type, whether it is required or unique, and its options."""

from datetime import datetime, time
from typing import Any

from headwater.config.imports.elements import Element, find, listed
from headwater.config.imports.findings import Findings, Unmappable
from headwater.config.imports.sql import exact, literal, number_of, numeral, text_of, whole_pattern
from headwater.model.column_types import ANY, OR, STORED_AS, Family, includes, parse_type
from headwater.model.rules import Rule

_TYPES = {"string": "text", **{name: name for name in ("integer", "number", "boolean", "date", "timestamp", "time")}}
_BOUNDS = {"minimum": ">=", "maximum": "<=", "exclusiveMinimum": ">", "exclusiveMaximum": "<"}
_LENGTHS = {"minLength": ">=", "maxLength": "<=", "minItems": ">=", "maxItems": "<="}


def add_property(element: Element, has_timestamps: bool, found: Findings) -> None:
    """Without `has_timestamps`, as in v3.0, a date may have a time of day."""
    entry, table, column = element.entry, element.table, element.column
    if entry.get("semanticType") == "measure":
        raise Unmappable("a measure is not a column")
    if not element.children:  # an object's fields are columns in its place
        found.add(table, *_types(element, has_timestamps, found))
    if _is_required(element):
        with found.at(f"{element.where}, required"):
            found.add(table, *_required(element))
    if entry.get("unique") is True:
        found.add(table, Rule(unique=(column,)))
    for key in ("items", "map"):
        if entry.get(key):
            found.leave(f"{element.where}, {key}", "rules do not reach inside an array or a map")
    if entry.get("enum"):
        with found.at(f"{element.where}, enum"):
            values = (each["value"] if isinstance(each, dict) else each for each in listed(entry["enum"]))
            found.add(table, Rule(column=column, values=tuple(text_of(each) for each in values if each is not None)))
    options = entry.get("logicalTypeOptions") or {}
    for key in options:
        with found.at(f"{element.where}, {key}"):
            found.add(table, *_option(key, options, element))


def _types(element: Element, has_timestamps: bool, found: Findings) -> list[Rule]:
    """The physical type is the more exact, so a column that has it is never refused for its logical type."""
    column, logical = element.column, _logical_type(element, found)
    physical = str(element.entry.get("physicalType") or "").lower().strip()
    known, general = parse_type(physical), parse_type(logical)
    stored = [Rule(has_columns={column: f"{STORED_AS}{physical}"})] if known else []
    if known and general and not (includes(general, known) or known.family is Family.TEXT):
        return stored
    if known and known.family is Family.TEXT and (element.entry.get("logicalTypeOptions") or {}).get("format"):
        return stored  # its values are in a spelling of its own
    types = ["timestamp", logical] if logical == "date" and not (has_timestamps or known == general) else [logical]
    if general and physical and not (known and includes(general, known)):
        types.append(f"{STORED_AS}{physical}")
    name = str(Rule(has_columns={column: logical})) if types != [logical] else None
    return [Rule(has_columns={column: OR.join(types)}, name=name), *stored]


def _logical_type(element: Element, found: Findings) -> str:
    logical, physical = (str(element.entry.get(key) or "").lower() for key in ("logicalType", "physicalType"))
    if logical == "date" and physical.startswith(("timestamp", "datetime")):  # v3.0 has no timestamp
        return "timestamp"
    if logical in ("object", "array") and physical in ("json", "jsonb"):
        return "json"
    if logical and logical not in _TYPES:
        checked = "its physicalType" if parse_type(physical) else "that the column exists"
        found.leave(f"{element.where}, logicalType", f"the type {logical} is not checked, only {checked}")
    return _TYPES.get(logical, ANY)


def _required(element: Element) -> list[Rule]:
    """An object is flattened to its fields, so only they can show whether a row has it."""
    if element.children:
        if not any(map(_is_required, element.children)):
            raise Unmappable("a missing object cannot be told from one whose fields are all null")
        return []
    optional = element.parent
    while optional and optional.parent and _is_required(optional):
        optional = optional.parent
    if not (optional and optional.parent):
        return [Rule(not_null=(element.column,))]
    others = [each for each in optional.walk() if not each.children and each.path != element.path]
    if not others:
        raise Unmappable(f"{optional.column} is optional, and has no other field to show that a row has it")
    check = f"{element.sql} IS NOT NULL OR ({' AND '.join(f'{each.sql} IS NULL' for each in others)})"
    return [Rule(check=check, name=f"{element.column} is never null where there is {optional.column}")]


def _is_required(element: Element) -> bool:
    return element.entry.get("required") is True


def _option(key: str, options: dict[str, Any], element: Element) -> list[Rule]:
    value, column = options[key], element.sql
    if value is None or value is False:
        return []
    if key in _BOUNDS:
        return _bound(key, options, element)
    if key in _LENGTHS:
        measured = column if key.endswith("Items") else f"CAST({column} AS VARCHAR)"
        return [_check(element, f"length({measured})", f"{_LENGTHS[key]} {numeral(value)}", "the length of ")]
    if key == "pattern":
        return [Rule(column=element.column, pattern=whole_pattern(text_of(value)))]
    if key == "multipleOf" and number_of(value) > 0:
        # In decimals, since 0.3 is no multiple of 0.1 in floating point.
        check = f"{column} IS NULL OR TRY_CAST({column} AS DECIMAL(38, 12)) % {numeral(value)} = 0"
        return [Rule(check=check, name=f"{element.column} is a multiple of {value}")]
    if key == "required":
        fields = (find(name, element.children) or Element({"name": name}, element) for name in listed(value))
        return [rule for each in fields for rule in _required(each)]
    raise Unmappable("no rule checks this option")


def _bound(key: str, options: dict[str, Any], element: Element) -> list[Rule]:
    value, sign = options[key], _BOUNDS[key]
    # In v3.0 exclusiveMinimum is a flag on minimum. From v3.1 it is the bound itself.
    if value is True and key.startswith("exclusive"):
        if key.removeprefix("exclusive").lower() not in options:
            raise Unmappable("there is no bound for it to make exclusive")
        return []
    if options.get(f"exclusive{key.title()}") is True:
        sign = sign[0]
    if (logical := str(element.entry.get("logicalType")).lower()) in ("date", "timestamp", "time"):
        moment = text_of(value)
        type_ = _moment_type(moment, logical)
        return [_check(element, f"TRY_CAST({element.sql} AS {type_})", f"{sign} {literal(moment)}")]
    if sign == ">=":
        return [Rule(column=element.column, min=exact(value))]
    if sign == "<=":
        return [Rule(column=element.column, max=exact(value))]
    return [_check(element, element.sql, f"{sign} {numeral(value)}")]


def _moment_type(moment: str, logical: str) -> str:
    try:
        parsed = (time if logical == "time" else datetime).fromisoformat(moment)
    except ValueError:
        raise Unmappable(f"{moment} is not an ISO 8601 {logical}") from None
    if logical == "date" and len(moment) == len("2025-03-31"):
        return "DATE"
    return ("TIME" if logical == "time" else "TIMESTAMP") + ("TZ" if parsed.tzinfo else "")


def _check(element: Element, measured: str, comparison: str, of: str = "") -> Rule:
    check = f"{element.sql} IS NULL OR {measured} {comparison}"
    return Rule(check=check, name=f"{of}{element.column} is {comparison}")
