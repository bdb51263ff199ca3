"""Spares the four steps where neither the rows nor the time that has passed can change a verdict."""

from dataclasses import replace
from datetime import datetime
from hashlib import sha256

from headwater.config.settings import TableSettings
from headwater.detect import checkpoints, detector, freshness
from headwater.detect.context import DetectionContext
from headwater.measure import updates
from headwater.model.history import History
from headwater.model.rules import RuleKind
from headwater.model.spec import SPEC_VERSION

_BEYOND_THE_ROWS = (RuleKind.FRESH_WITHIN, RuleKind.REFERENCES, RuleKind.MATCHES, RuleKind.SQL)


def settings_digest(*settings: object) -> str:
    return sha256(repr((settings, SPEC_VERSION, checkpoints.version())).encode()).hexdigest()[:16]


def rests_on_its_rows(history: History, settings: TableSettings) -> bool:
    """Whether all that is judged of it was measured in the rows that its stored change signal stands for."""
    reads_more = any(rule.kind in _BEYOND_THE_ROWS for rule in settings.rules) or any(c.error for c in history.checks)
    if reads_more or any(law.references for law in settings.laws) or history.error or not history.change_signal:
        return False
    return all(each.change_signal == history.change_signal for each in history.buckets.live.values())


def if_as_judged(then: DetectionContext, clock: datetime) -> History | None:
    """Its history as of `clock`, if the time that has passed changes no verdict."""
    now = replace(then, history=updates.with_arrival(replace(then.history, last_scan=clock)))
    if (then.now, then.first_pending) != (now.now, now.first_pending):
        return None
    if not now.spec.segments and (then.this_hour == now.this_hour or not freshness.may_change_within_a_bucket(now)):
        return now.history
    resumed = checkpoints.resumption(now)
    measurements = now.history.buckets.read(resumed.needs(now))
    then, now = (replace(each, measurements=measurements) for each in (then, now))
    if any(a.first_pending != b.first_pending for a, b in zip(then.with_segments(), now.with_segments(), strict=True)):
        return None
    known = {(each.series, each.start, each.last) for each in then.stored}
    return now.history if all((g.series, g.start, g.last) in known for g in detector.gaps(now, resumed)) else None
