"""How far each objective was met, and how much of its error budget is left."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import time

from headwater.config.operations import Objective
from headwater.model.incidents import Severity
from headwater.model.names import matches
from headwater.model.pillars import Pillar
from headwater.model.timeline import DAY, Grain, Timeline
from headwater.reliability.evidence import Evidence

_DIGITS = 9  # or a target that was just reached could be missed by a rounding error


@dataclass(frozen=True)
class Attainment:
    name: str
    objective: str
    tables: int
    target: float
    unit: str  # "days" or "hours", summed over the tables
    bad: float
    measured: float
    unmeasured_days: int  # on which the scans cannot tell whether the data came before the deadline
    attainment: float | None
    budget_left: float | None  # below 0 when it is overspent
    worst: str | None

    @property
    def state(self) -> str:
        return "not measured" if self.attainment is None else "met" if self.attainment >= self.target else "missed"


def attainment(name: str, objective: Objective, evidence: Evidence) -> Attainment:
    counts: dict[str, tuple[float, float]] = {}
    unmeasured = 0
    for table in (each for each in evidence.tables if any(matches(each, pattern) for pattern in objective.tables)):
        if objective.fresh_by is None:
            its = (s for s in evidence.faults[table] if objective.without == "any" or s.severity is Severity.HARD)
            counts[table] = evidence.hours(table, its)
        else:
            days = list(_on_time(table, objective.fresh_by, objective.days == "weekdays", evidence))
            counts[table] = days.count(False), len(days) - days.count(None)
            unmeasured += days.count(None)
    bad, measured = (sum(each[n] for each in counts.values()) for n in (0, 1))
    budget = round(measured * (1 - objective.share), _DIGITS)
    return Attainment(
        name,
        str(objective),
        len(counts),
        round(objective.share, _DIGITS),
        "hours" if objective.fresh_by is None else "days",
        bad,
        measured,
        unmeasured,
        round(1 - bad / measured, _DIGITS) if measured else None,
        (1 - bad / budget if budget else -float(bool(bad))) if measured else None,
        max(counts, key=lambda table: counts[table][0]) if bad else None,
    )


def _on_time(table: str, deadline: time, weekdays: bool, evidence: Evidence) -> Iterator[bool | None]:
    """For each day since the first scan. Rows do not say when they arrived, so only scans can bear witness."""
    watched = evidence.tables[table]
    days, seen = Timeline(zone=watched.timeline.zone), watched.watermarks
    gaps = [each for each in evidence.faults[table] if each.pillar is Pillar.FRESHNESS]
    # A nightly load brings yesterday's rows, unless they are dated by the load itself.
    lag = int(2 * sum(days.index(each.first) > each.day for each in seen) >= len(seen) and not watched.is_snapshot)
    marked_days = {each.day for each in seen}
    skipped = set(range(min(marked_days), max(marked_days))) - marked_days - set(watched.filled) if seen else ()
    start, end = max(evidence.window[0], watched.first_scan), evidence.window[1]
    for day in range(days.index(start), days.index(end) + 1):
        due, wanted = days.moment(day * DAY + deadline.hour * 3600 + deadline.minute * 60), day - lag
        if not start <= due <= end or (weekdays and due.weekday() > 4):
            continue
        in_a_gap = any(gap.start < due and days.start(wanted) < (gap.end or end) for gap in gaps)
        is_daily = watched.timeline.grain is Grain.DAY and not watched.is_snapshot
        if any(each.day >= wanted and each.first <= due for each in seen):
            yield not any(gap.start < days.start(wanted + 1) and gap.start < due < (gap.end or end) for gap in gaps)
        elif is_daily and wanted in skipped and not in_a_gap:
            continue  # nothing was due: the table has no rows on such days
        else:
            yield False if any(each.day < wanted and each.last >= due for each in seen) else None
