"""OpenLineage events, read from files and checked for the shape that lineage relies on."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from headwater.lineage.files import MAX_JSON_BYTES, Unreadable, parse_json, read_text
from headwater.model.credentials import redacted
from headwater.model.lineage import EdgeKind, Problem

Name = tuple[str, str]  # a namespace, and a name in it

MALFORMED = (AttributeError, KeyError, TypeError)
_USER = re.compile(r"(?<=//)[^/@]*:[^/]*@")
# Glue names a table as if it were a path.
_GLUE, _GLUE_TABLE = re.compile(r"arn:[\w-]+:glue:"), re.compile(r"^table/([^/]+)/([^/]+)$")
_UNDATED = datetime(1970, 1, 1, tzinfo=UTC)
_MILD = ("warn", "warning", "info")  # severities: the first is the specification's, the others Great Expectations'
_STAGES = {"START": 0, "COMPLETE": 2, "FAIL": 2, "ABORT": 2}  # the order of a run's events, when their times are equal


@dataclass(frozen=True)
class Link:
    """What one column of an output, or all of them, is made from."""

    dataset: Name
    field: str | None  # None where only the dataset is known
    output: str | None  # None for an entry that bears on every column
    kind: EdgeKind
    local: bool


@dataclass(frozen=True)
class Sources:
    """All that feeds a dataset or a job, by a lineage facet."""

    datasets: tuple[Name, ...] = ()
    jobs: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()

    def __add__(self, other: "Sources") -> "Sources":
        return Sources(self.datasets + other.datasets, self.jobs + other.jobs, self.links + other.links)


@dataclass(frozen=True)
class Flows:
    """A job's lineage facet: the sources of each dataset and job that it names as a target."""

    datasets: tuple[tuple[Name, Sources], ...]
    jobs: tuple[tuple[str, Sources], ...]


@dataclass(frozen=True)
class Assertion:
    """One result in a dataQualityAssertions facet, without the values that it expected and found."""

    name: str
    passed: bool
    warns_only: bool


@dataclass(frozen=True)
class Dataset:
    """A facet that the event does not carry is None, and one that it deletes is empty."""

    name: Name
    symlinks: tuple[Name, ...] | None = None
    owners: tuple[str, ...] | None = None
    fields: tuple[str, ...] | None = None
    links: tuple[Link, ...] | None = None
    sources: Sources | None = None
    assertions: tuple[Assertion, ...] = ()


@dataclass(frozen=True)
class Event:
    order: tuple[datetime, int]
    job: str | None  # None in a dataset event
    run: str
    inputs: tuple[Dataset, ...]
    outputs: tuple[Dataset, ...]
    owners: tuple[str, ...] | None
    sql: tuple[str, str] | None  # with its dialect
    flows: Flows | None = None


def read_events(path: Path, origin: str) -> Iterator[Event | Problem]:
    try:
        text = read_text(path, MAX_JSON_BYTES)
    except Unreadable as error:
        yield error.problem(origin)
        return
    for line, document in documents_in(text):
        if isinstance(document, Unreadable):
            yield Problem(origin, line or document.line, document.message)
            continue
        for raw in document if isinstance(document, list) else [document]:
            try:
                yield event_of(raw)
            except MALFORMED:
                yield Problem(origin, line, "holds something that is not an OpenLineage event")


def documents_in(text: str) -> list[tuple[int | None, Any]]:
    """The whole text as one document, or else a document a line."""
    whole = _parsed(text)
    if not isinstance(whole, Unreadable):
        return [(None, whole)]
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if lines and not any(line.startswith("{") and line.rstrip().endswith("}") for _, line in lines[:2]):
        return [(None, whole)]
    return [(number, _parsed(line)) for number, line in lines]


def _parsed(text: str) -> Any:
    try:
        return parse_json(text)
    except Unreadable as error:
        return error


def event_of(raw: Any) -> Event:
    order = (_time(raw.get("eventTime")), _STAGES.get(raw.get("eventType"), 1))
    if "job" not in raw:
        return Event(order, None, "", (), (_dataset(raw["dataset"], None),), None, None)
    job, facets = "/".join(_name(raw["job"])), facets_of(raw["job"])
    sql, flows = facets.get("sql"), _flows(facets["lineage"], job) if "lineage" in facets else None
    inputs, outputs = ([_dataset(each, job) for each in raw.get(side) or ()] for side in ("inputs", "outputs"))
    written = flows.datasets if flows else ()
    fed = (*(sources for _, sources in written), *(its for name, its in (flows.jobs if flows else ()) if name == job))
    return Event(
        order,
        job,
        str((raw.get("run") or {}).get("runId") or order[0]),
        _including(inputs, (name for sources in fed for name in sources.datasets)),
        _including(outputs, (name for name, _ in written)),
        _owners(facets),
        None if sql is None else (str(sql.get("query") or ""), str(sql.get("dialect") or "").lower()),
        flows,
    )


def _including(datasets: list[Dataset], names: Iterable[Name]) -> tuple[Dataset, ...]:
    """An event need not list the datasets that its lineage facet names."""
    listed = {each.name for each in datasets}
    return (*datasets, *(Dataset(name) for name in dict.fromkeys(names) if name not in listed))


def _time(text: Any) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        moment = _UNDATED
    moment = moment if 1970 < moment.year < 3000 else _UNDATED
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _name(raw: Any) -> Name:
    namespace, name = (redacted(_USER.sub("", raw[key])) for key in ("namespace", "name"))
    return namespace, _GLUE_TABLE.sub(r"\1.\2", name) if _GLUE.match(namespace) else name


def facets_of(raw: Any) -> dict[str, Any]:
    facets = {**(raw.get("facets") or {}), **(raw.get("inputFacets") or {}), **(raw.get("outputFacets") or {})}
    return {name: {} if facet.get("_deleted") else facet for name, facet in facets.items() if isinstance(facet, dict)}


def _owners(facets: dict[str, Any]) -> tuple[str, ...] | None:
    facet = facets.get("ownership")
    return None if facet is None else tuple(str(owner["name"]) for owner in facet.get("owners") or ())


def _dataset(raw: Any, job: str | None) -> Dataset:
    facets = facets_of(raw)
    symlinks, schema, lineage = (facets.get(name) for name in ("symlinks", "schema", "columnLineage"))
    return Dataset(
        _name(raw),
        None if symlinks is None else tuple(map(_name, symlinks.get("identifiers") or ())),
        _owners(facets),
        None if schema is None else tuple(str(field["name"]) for field in schema.get("fields") or ()),
        None if lineage is None else tuple(_links(_entries(lineage, "inputFields", "dataset"))),
        _sources(facets["lineage"], job) if "lineage" in facets else None,
        tuple(_assertions(raw)),
    )


def _assertions(dataset: Any) -> Iterator[Assertion]:
    # dbt sends it twice, and the copy among the input facets says less.
    name = "dataQualityAssertions"
    facet = (dataset.get("facets") or {}).get(name) or facets_of(dataset).get(name) or {}
    for each in facet.get("assertions") or ():
        status = str(each.get("status") or ("pass" if each["success"] is True else "fail")).lower()
        column = f"({each['column']})" if each.get("column") else ""
        if status != "skip":
            severity = str(each.get("severity")).lower()
            yield Assertion(f"{each.get('name') or each['assertion']}{column}", status == "pass", severity in _MILD)


def _flows(facet: Any, job: str) -> Flows:
    entries = facet.get("entries") or ()
    return Flows(
        tuple((_name(each), _sources(each, job)) for each in entries if not _is_job(each)),
        tuple((_job_name(each, job), _sources(each, job)) for each in entries if _is_job(each)),
    )


def _sources(target: Any, job: str | None) -> Sources:
    """A job that is given no name is the event's own."""
    if target and job and target.get("inputs") is None and not target.get("fields"):
        return Sources(jobs=(job,))  # only an empty list says that nothing feeds it
    entries = _entries(target, "inputs", "inputs")
    datasets = [(output, each) for output, each in entries if not _is_job(each)]
    return Sources(
        tuple(dict.fromkeys(_name(each) for _, each in datasets)),
        tuple(_job_name(each, job) for _, each in entries if _is_job(each)),
        tuple(_links((output, each) for output, each in datasets if output or each.get("field"))),
    )


def _is_job(entity: Any) -> bool:
    return bool(entity.get("type") == "JOB")


def _job_name(entity: Any, own: str | None) -> str:
    return "/".join(_name(entity)) if entity.get("name") else own or ""


def _entries(facet: Any, of_a_field: str, of_the_dataset: str) -> list[tuple[str | None, Any]]:
    """Each input, with the column that it feeds."""
    entries = [(name, each) for name, field in (facet.get("fields") or {}).items() for each in field[of_a_field]]
    return [*entries, *((None, each) for each in facet.get(of_the_dataset) or ())]


def _links(entries: Iterable[tuple[str | None, Any]]) -> Iterator[Link]:
    for output, entry in entries:
        field = str(entry["field"]) if entry.get("field") else None
        for change in entry.get("transformations") or [{}]:
            # OpenLineage calls the condition of a CASE indirect. Here it is part of the value.
            indirect = change.get("type") == "INDIRECT" and change.get("subtype") != "CONDITIONAL"
            kind = EdgeKind.FILTER if indirect or output is None else EdgeKind.VALUE
            yield Link(_name(entry), field, output, kind, change.get("subtype") == "WINDOW")
