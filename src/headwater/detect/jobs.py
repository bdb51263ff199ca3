"""What a job's runs show by themselves. Their times and counts are learned as any series is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import groupby, pairwise

from headwater.detect.context import DetectionContext
from headwater.metrics.events import FAILED, OVER_LIMIT, WROTE_NOTHING
from headwater.model.incidents import Anomaly, Outcome, Severity
from headwater.model.phrases import duration
from headwater.model.pillars import Pillar
from headwater.model.runs import Run

_RECENT_RUNS = 10


@dataclass(frozen=True)
class Limits:
    max_retries: int | None = None
    max_duration: timedelta | None = None
    may_write_nothing: bool = False


def run_events(runs: Sequence[Run], limits: Limits, context: DetectionContext) -> Iterator[Anomaly]:
    """`runs` are oldest first. Each event lasts until a run that is free of it, so a successful retry clears it."""
    ended, now = [run for run in runs if run.ended], context.history.last_scan
    succeeded = [run for run in ended if not run.failure]
    yield from _streaks(ended, FAILED, lambda run: run.failure, context)
    if not limits.may_write_nothing:
        counted = [run for run in succeeded if run.rows is not None]
        # A job that often has nothing to write is not news when it has none again.
        idle = {run.id for n, run in enumerate(counted) if not run.rows and _mostly_writes(counted[:n])}
        found = _streaks(counted, WROTE_NOTHING, lambda run: "wrote nothing" if run.id in idle else None, context)
        yield from (replace(anomaly, severity=Severity.SOFT) for anomaly in found)
    if (retries := limits.max_retries) is not None:
        said = f"needed more than {retries} retries"
        yield from _streaks(ended, OVER_LIMIT, lambda run: said if run.retries > retries else None, context)
    if longest := limits.max_duration:
        too_long = f"ran for more than {duration(longest)}"
        timed = [run for run in runs if run.ended or now - run.started > longest]
        yield from _streaks(
            timed, OVER_LIMIT, lambda run: too_long if (run.ended or now) - run.started > longest else None, context
        )


def _mostly_writes(before: Sequence[Run]) -> bool:
    """Leaving out the empty runs just before, which are the same spell."""
    last = max((n for n, run in enumerate(before) if run.rows), default=None)
    recent = before[: (last or 0) + 1][-_RECENT_RUNS:]
    return not before or (last is not None and sum(not run.rows for run in recent) <= len(recent) / 5)


def _streaks(
    runs: Sequence[Run], metric: str, wrong: Callable[[Run], str | None], context: DetectionContext
) -> Iterator[Anomaly]:
    stretches = [list(same) for _, same in groupby(runs, lambda run: wrong(run) is not None)]
    for stretch, following in pairwise([*stretches, []]):
        if what := wrong(stretch[0]):
            anomaly = replace(
                context.anomaly(Pillar.JOB, metric, None, context.now),
                start=stretch[0].started,
                last=stretch[-1].started,
                severity=Severity.SOFT if stretch[-1].warns_only else Severity.HARD,
                detail=str(what),
                observed=len(stretch),
                typical=len(stretch),
            )
            yield anomaly.ended(following[0].ended or following[0].started, Outcome.RERUN) if following else anomaly
