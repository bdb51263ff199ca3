"""A job's runs as the history of a table with a row a run, so that its rhythm and times are learned alike."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import groupby

from headwater.kinds.runs import RUNS
from headwater.measure import updates
from headwater.metrics import catalogue
from headwater.model.buckets import Bucket, Layouts, StatKey
from headwater.model.history import History
from headwater.model.runs import Run
from headwater.model.spec import TableSpec
from headwater.model.timeline import DAY, HOUR, Timeline

_RETRY_WITHIN = timedelta(hours=6)


def with_retries(runs: Sequence[Run]) -> list[Run]:
    """A run soon after a failure is a retry, whether or not its tool says so."""
    counted: list[Run] = []
    for run in runs:
        before = counted[-1] if counted else None
        is_retry = before and before.failure and before.ended and run.started - before.ended < _RETRY_WITHIN
        counted.append(replace(run, retries=max(run.retries, before.retries + 1)) if before and is_retry else run)
    return counted


def with_runs(history: History, runs: Sequence[Run], zone: str) -> History:
    timeline, layouts, buckets = Timeline(zone=zone), Layouts(), {}
    for index, its in groupby(runs, lambda run: timeline.index(run.started)):
        stats = _stats(together := list(its), timeline)
        buckets[index] = Bucket(index, len(together), history.last_scan).with_stats(stats, layouts)
    return replace(
        history,
        spec=TableSpec((), timeline, RUNS.traits),
        buckets=updates.replaced(history.buckets, buckets, min(history.buckets, default=0)),
        latest=runs[-1].started if runs else None,
    )


def _stats(runs: list[Run], timeline: Timeline) -> dict[StatKey, float]:
    stats = {metric.stat: figure(runs, timeline) for metric, figure in catalogue.OF_RUNS.items()}
    stats[catalogue.ROW_COUNT.stat] = len(runs)
    stats["hours"] = sum({1 << int(timeline.wall(run.started) % DAY // HOUR) for run in runs})
    return {("", name): value for name, value in stats.items()}
