"""A job's runs as the history of a table with a row a run, so that its rhythm and times are learned alike."""

from array import array
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby
from math import nan

from headwater.model.history import Bucket, History
from headwater.model.runs import Run
from headwater.model.spec import TableSpec
from headwater.model.timeline import DAY, HOUR, Timeline

_STATS = ("row_count", "hours", "run_seconds", "start_minute", "retries", "rows_written")
_KEYS = tuple(("", name) for name in _STATS)
_RETRY_WITHIN = timedelta(hours=6)


def with_retries(runs: Sequence[Run]) -> list[Run]:
    """A run soon after a failure is a retry, whether or not its tool says so."""
    counted: list[Run] = []
    for run in runs:
        before = counted[-1] if counted else None
        is_retry = before and before.failure and before.ended and run.started - before.ended < _RETRY_WITHIN
        counted.append(replace(run, retries=max(run.retries, before.retries + 1)) if before and is_retry else run)
    return counted


def with_runs(history: History, runs: Sequence[Run], zone: str, now: datetime) -> History:
    """Buckets that are as they were stay the very same, so that they are not written again."""
    timeline, buckets = Timeline(zone=zone), {}
    for index, its in groupby(runs, lambda run: timeline.index(run.started)):
        numbers, before = _numbers(list(its), timeline), history.buckets.get(index)
        is_same = before and before.numbers.tobytes() == numbers.tobytes()
        buckets[index] = before if before and is_same else Bucket(index, int(numbers[0]), now, _KEYS, numbers)
    latest = runs[-1].started if runs else None
    return replace(history, spec=TableSpec((), timeline, is_job=True), buckets=buckets, last_scan=now, latest=latest)


def _numbers(runs: list[Run], timeline: Timeline) -> "array[float]":
    seconds = [timeline.wall(run.started) % DAY for run in runs]
    lengths = [(run.ended - run.started).total_seconds() for run in runs if run.ended and not run.failure]
    written = [run.rows for run in runs if run.rows is not None]
    hours = sum({1 << int(second // HOUR) for second in seconds})
    retries = max(run.retries for run in runs)
    return array(
        "d", (len(runs), hours, max(lengths, default=nan), seconds[0] / 60, retries, sum(written) if written else nan)
    )
