"""When a model has been seen to be rebuilt, and so whether a difference has waited too long for the next build."""

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

from headwater.model.reconciliations import Builds, Reconciliation, Standing

_KEPT, _ENOUGH = 15, 8  # days with a build: those that are kept, and those after which a weekend has been seen
_DAY, _WEEK = timedelta(days=1), timedelta(days=7)  # the least pause between builds, and the one assumed at first
_NEARLY, _OVERDUE = 0.9, 1.5  # of a pause, since neither builds nor scans keep to the minute


def with_build(before: Reconciliation, at: datetime) -> Builds:
    """The wait that it ends is taken as ordinary, unless the model had stopped."""
    builds, waiting = before.builds, (Standing.PENDING, Standing.STALE)
    starts = (e.since for e in before.periods if e.standing in waiting and e.since and not e.is_certain)
    waits = (_wait(builds, since, before.compared_at or since).total_seconds() for since in starts)
    seen = (*(each for each in builds.seen[-_KEPT:] if each.date() != at.date()), at)
    return replace(builds, seen=seen, longest_wait=max([builds.longest_wait, *waits]))


def is_late(builds: Builds, since: datetime, at: datetime) -> bool:
    """It has waited longer than any before it. A pause in which the inputs did not change says nothing of that."""
    usual = timedelta(seconds=builds.longest_wait) if len(builds.seen) > 1 else _WEEK
    return _has_paused(builds, _DAY, at) and _wait(builds, since, at) >= _NEARLY * _DAY + _OVERDUE * usual


def has_stopped(builds: Builds, at: datetime) -> bool:
    return len(builds.seen) >= _ENOUGH and _has_paused(builds, longest_pause(builds), at)


def longest_pause(builds: Builds) -> timedelta:
    return max(_DAY, max((later - earlier for earlier, later in pairwise(builds.seen)), default=_WEEK))


def _wait(builds: Builds, since: datetime, at: datetime) -> timedelta:
    """How long a difference has gone without a build."""
    return at - max([since, *builds.seen[-1:]])


def _has_paused(builds: Builds, usual: timedelta, at: datetime) -> bool:
    return not builds.seen or at - builds.seen[-1] >= _OVERDUE * usual
