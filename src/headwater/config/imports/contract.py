"""Rules from an Open Data Contract Standard v3 file."""

import re
from datetime import timedelta
from typing import Any

from headwater.config.imports.elements import Element, find, listed
from headwater.config.imports.findings import Findings, Unmappable
from headwater.config.imports.properties import add_property
from headwater.config.imports.quality import quality_rule
from headwater.config.imports.sql import number_of, quoted
from headwater.model.rules import Imported, Rule

_FRESHNESS = ("latency", "ly", "freshness", "frequency", "fy")
_SECONDS = {
    "s|secs?|seconds?": 1,
    "m|mins?|minutes?": 60,
    "h|hrs?|hours?": 3600,
    "d|days?": 86400,
    "w|weeks?": 7 * 86400,
    "mo|months?": 31 * 86400,  # the longest, so that no punctual delivery is late
    "y|yrs?|years?": 366 * 86400,
}


def contract_rules(document: Any, file: str) -> Imported:
    found = Findings(file)
    objects = [Element(entry) for entry in listed(document.get("schema"))]
    engines = {str(server.get("type")).lower() for server in listed(document.get("servers"))}
    engine = engines.pop() if len(engines) == 1 else ""
    has_timestamps = not str(document.get("apiVersion")).lstrip("v").startswith("3.0")
    for table in objects:
        for element in table.walk():
            with found.at(element.where):
                _add_element(element, objects, engine, has_timestamps, found)
        with found.at(f"{table.where}, primaryKey"):
            _add_key(table, found)
    if document.get("quality"):
        found.leave("quality", "it belongs under an object or a property")
    for n, promise in enumerate(listed(document.get("slaProperties")), 1):
        with found.at(f"slaProperties {n} ({promise.get('property')})"):
            rule = _freshness(promise)
            for name in _promised(promise.get("element") or document.get("slaDefaultElement"), objects):
                found.add(name, rule)
    return found.imported()


def _add_element(element: Element, objects: list[Element], engine: str, has_timestamps: bool, found: Findings) -> None:
    table = element.table
    if element.parent:
        add_property(element, has_timestamps, found)
    for n, entry in enumerate(listed(element.entry.get("quality")), 1):
        with found.at(f"{element.where}, quality {n}"):
            found.add(table, quality_rule(entry, element, engine))
    for n, entry in enumerate(listed(element.entry.get("relationships")), 1):
        with found.at(f"{element.where}, relationship {n}"):
            found.add(*_relationship(entry, element, objects))


def _add_key(table: Element, found: Findings) -> None:
    parts = [each for each in table.walk() if each.parent and each.entry.get("primaryKey") is True]
    parts.sort(key=lambda each: number_of(each.entry.get("primaryKeyPosition") or -1))
    if columns := tuple(each.column for each in parts):
        found.add(table.table, *(Rule(not_null=(column,)) for column in columns), Rule(unique=columns))


def _relationship(entry: Any, element: Element, objects: list[Element]) -> tuple[str, Rule]:
    if entry.get("type", "foreignKey") != "foreignKey":
        raise Unmappable(f"a relationship of type {entry['type']} is not a foreign key")
    sources = [_end(each, objects) for each in listed(entry["from"])] if not element.parent else []
    sources = sources or [(element.table, element.path)]
    targets = [_end(each, objects) for each in listed(entry["to"])]
    if len(sources) != len(targets) or any(len({table for table, _ in end}) != 1 for end in (sources, targets)):
        raise Unmappable("from and to must each name one object, and as many properties")
    (table, path), (other, other_path) = sources[0], targets[0]
    if len(sources) == 1:
        if len(other_path) > 1:
            raise Unmappable("a rule cannot refer to a nested property")
        return table, Rule(column=".".join(path), references=f"{other}.{other_path[0]}")
    ours, theirs = [quoted("child", *p) for _, p in sources], [quoted("parent", *p) for _, p in targets]
    equal = " AND ".join(f"{a} = {b}" for a, b in zip(ours, theirs, strict=True))
    sql = (
        f"SELECT * FROM {quoted(*table.split('.'))} AS child WHERE {' AND '.join(f'{a} IS NOT NULL' for a in ours)}"
        f" AND NOT EXISTS (SELECT 1 FROM {quoted(*other.split('.'))} AS parent WHERE {equal})"
    )
    return table, Rule(sql=sql, name=f"{' with '.join('.'.join(p) for _, p in sources)} is in {other}")


def _end(reference: str, objects: list[Element]) -> tuple[str, tuple[str, ...]]:
    if "#" in reference:
        raise Unmappable(f"{reference} is in another contract")
    if (element := find(reference, objects)) and element.parent:
        return element.table, element.path
    # The contract need not describe the table that it refers to.
    table, _, column = reference.rpartition(".")
    if not (table and column) or "/" in reference:
        raise Unmappable(f"{reference} is not a property of this contract")
    return known.table if (known := find(table, objects)) and not known.parent else table, (column,)


def _freshness(promise: Any) -> Rule:
    if str(promise["property"]).lower() not in _FRESHNESS:
        raise Unmappable("only latency and frequency become rules")
    written = f"{promise['value']} {promise.get('unit') or ''}".strip()
    for unit, seconds in _SECONDS.items():
        if (length := re.fullmatch(rf"(\d+(?:\.\d+)?) ?(?:{unit})", written.lower())) and float(length[1]):
            return Rule(fresh_within=timedelta(seconds=float(length[1]) * seconds))
    raise Unmappable(f"{written} is not a length of time")


def _promised(elements: str | None, objects: list[Element]) -> list[str]:
    """The tables that a promise is about: with no element, all of them."""
    if not objects:
        raise Unmappable("the contract has no object for it to apply to")
    if not elements:
        return [each.table for each in objects]
    tables = []
    for name in map(str.strip, elements.split(",")):
        element = find(name, objects) or find(name.partition(".")[0], objects)
        if not (element := element or (find(name, objects[0].children) if len(objects) == 1 else None)):
            raise Unmappable(f"{name} is not in this contract")
        tables.append(element.table)
    return tables
