"""Runs from OpenLineage events, which come in any order and any number of times."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from headwater.lineage.catalog import is_path
from headwater.lineage.events import MALFORMED, Dataset, Event, Name, documents_in, event_of, facets_of
from headwater.lineage.files import MAX_JSON_BYTES, Unreadable, find, read_text
from headwater.lineage.openlineage import SUFFIXES, location_of
from headwater.model.names import without_partition_values
from headwater.model.runs import ASSERTION, Failure, Run, failure_of

_FAILED = ("FAIL", "ABORT")
_T = TypeVar("_T")


@dataclass(frozen=True)
class Report:
    """An event, with what it says of its run's health."""

    event: Event
    state: str
    error: Failure | None
    attempt: int
    engine: str | None
    rows: tuple[tuple[Name, int], ...]
    is_of_a_run: bool


def read_openlineage_runs(paths: Iterable[Path], base: Path) -> list[Run]:
    """`paths` are files or folders. What cannot be read gives no runs, and is reported with the lineage."""
    return runs_of(report for path in find(paths, base, SUFFIXES).values() for report in _reports(path))


def runs_of(reports: Iterable[Report]) -> list[Run]:
    by_run = defaultdict(list)
    for report in reports:
        by_run[run_of(report.event)].append(report)
    runs = []
    for (job, id_), its in by_run.items():
        runs += [_run(job, id_, of_a_run)] if (of_a_run := [each for each in its if each.is_of_a_run]) else []
        runs += _assertion_runs(f"{job} {id_}", sorted((each.event for each in its), key=lambda event: event.order))
    return sorted(runs, key=lambda run: (run.started, run.job, run.id))


def run_of(event: Event) -> tuple[str, str]:
    """The job and the run's id. For an event that is only about a dataset, that and the time."""
    return event.job or "/".join(event.outputs[0].name), event.run or event.order[0].isoformat()


def _assertion_runs(id_: str, events: list[Event]) -> Iterable[Run]:
    """Each assertion on a dataset is a job, as a dbt test is, so that it fails until some run finds that it passes."""
    links = {each.name: each.symlinks for event in events for each in (*event.inputs, *event.outputs) if each.symlinks}
    runs: dict[str, Run] = {}
    for event in filter(_is_dated, events):
        results = [(dataset, each) for dataset in (*event.inputs, *event.outputs) for each in dataset.assertions]
        # Of several with one name, the worst is put last.
        for dataset, each in sorted(results, key=lambda pair: (not pair[1].passed, not pair[1].warns_only)):
            job = f"{ASSERTION}{each.name} of {without_partition_values('/'.join(dataset.name))}"
            runs[job] = Run(
                job,
                id_,
                event.order[0],
                event.order[0],
                None if each.passed else Failure.FAILED,
                outputs=_tables([replace(dataset, symlinks=links.get(dataset.name))]),
                warns_only=each.warns_only,
            )
    return runs.values()


def _is_dated(event: Event) -> bool:
    """Lineage dates an event with no valid time to 1970."""
    return event.order[0].year > 1970


def _reports(path: Path) -> Iterator[Report]:
    try:
        documents = documents_in(read_text(path, MAX_JSON_BYTES))
    except Unreadable:
        return
    for raw in (each for _, whole in documents for each in (whole if isinstance(whole, list) else [whole])):
        with suppress(*MALFORMED):
            yield report_of(raw)


def report_of(raw: Any) -> Report:
    """Raises one of MALFORMED."""
    event, run = event_of(raw), raw.get("run") or {}
    facets = facets_of(run)
    error, engine = facets.get("errorMessage"), facets.get("processing_engine") or {}
    task = (facets.get("airflow") or {}).get("taskInstance") or {}
    counts = ((facets_of(each).get("outputStatistics") or {}).get("rowCount") for each in raw.get("outputs") or ())
    return Report(
        event,
        str(raw.get("eventType")),
        failure_of(str(error.get("message"))) if error else None,
        attempt if isinstance(attempt := task.get("try_number"), int) and attempt < 2**31 else 1,
        " ".join(str(engine[key]) for key in ("name", "version") if engine.get(key)) or None,
        tuple(
            (o.name, int(n))
            for o, n in zip(event.outputs, counts, strict=False)
            if isinstance(n, int | float) and 0 <= n < 2**63
        ),
        bool(event.job and run.get("runId") and _is_dated(event)),  # job and dataset events are about no run
    )


def _run(job: str, id_: str, reports: list[Report]) -> Run:
    # Of two ends at the same moment, the failure counts.
    reports = sorted(reports, key=lambda report: (report.event.order, report.state in _FAILED))
    end = _last(each for each in reports if each.state in ("COMPLETE", *_FAILED))
    failed = end is not None and end.state in _FAILED
    rows = {name: count for each in reports for name, count in each.rows}  # counts are running totals
    return Run(
        job,
        id_,
        reports[0].event.order[0],
        end.event.order[0] if end else None,
        (_last(each.error for each in reports) or Failure.FAILED) if failed else None,
        retries=max(1, *(each.attempt for each in reports)) - 1,
        rows=sum(rows.values()) if rows else None,
        engine=_last(each.engine for each in reports),
        inputs=_tables([dataset for each in reports for dataset in each.event.inputs]),
        outputs=_tables([dataset for each in reports for dataset in each.event.outputs]),
    )


def _last(values: Iterable[_T | None]) -> _T | None:
    return next((each for each in reversed(list(values)) if each is not None), None)


def _tables(datasets: list[Dataset]) -> tuple[str, ...]:
    """Spark names a table by its folder, and gives the table's own name as a symlink."""
    links = {each.name: each.symlinks for each in datasets if each.symlinks}
    spellings = ([location_of(each.name), *(name for _, name in links.get(each.name, ()))] for each in datasets)
    return tuple(sorted({next((name for name in names if not is_path(name)), names[0]) for names in spellings}))
