"""An anomaly is one series out of line. An incident is all the anomalies of one event."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from headwater.model.causes import Cause, Impact, Probe
from headwater.model.commits import Suspect
from headwater.model.pillars import Pillar
from headwater.model.spec import Segment
from headwater.model.timeline import Grain

_SETTLED = 3  # buckets, by when any scan would have judged a period


class Severity(StrEnum):
    SOFT = "soft"
    HARD = "hard"


class Outcome(StrEnum):
    """How an anomaly ended."""

    RECOVERED = "recovered"  # later buckets are healthy; the bad ones are still there
    ADOPTED = "adopted"  # it lasted, and is the new normal
    CLEARED = "cleared"  # measured again, its buckets pass
    RETIRED = "retired"  # its table or column is no longer watched
    RERUN = "rerun"  # a later run of the job went well
    DORMANT = "dormant"  # the table fell silent long ago
    RESOLVED = "resolved"  # this and the next two: a person said so
    EXPECTED = "expected"
    FALSE_ALARM = "false-alarm"


UNREPAIRED = (None, Outcome.RECOVERED, Outcome.RESOLVED, Outcome.DORMANT)  # the bad rows have not been touched


class Marking(StrEnum):
    """What a person has said of an incident."""

    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"
    EXPECTED = "expected"
    FALSE_ALARM = "false-alarm"


@dataclass(frozen=True)
class Trace:
    """The series around an anomaly, kept as evidence even after the data is repaired."""

    values: tuple[float | None, ...] = ()
    first: int = 0  # positions of the anomalous values, half open
    end: int = 0
    walls: tuple[int, ...] = ()  # when each value's period began, in wall seconds
    lower: tuple[float | None, ...] = ()  # this and the next: its band, where it has one
    upper: tuple[float | None, ...] = ()


@dataclass(frozen=True)
class Deviation:
    """How a series left its band. The detector writes it, for the diagnosis and for its own later marks."""

    strength: float = 0  # the distance from expected, in band widths
    furthest: float | None = None  # the value that lay furthest from what was expected
    usual: float | None = None  # what was expected over all its buckets, where that is known
    drift: bool = False  # it left its old range slowly
    rewritten: bool = False  # all its history changed at once; `start` is when, not which rows
    faint: bool = False  # within its band, and found by a second look because of what happened downstream
    restated: float = 0  # rows, where they were compared with what they held before and not with a band
    shown_at: datetime | None = None  # where single points are judged: the one that showed it
    is_uneven: bool = False  # `typical` is as far as its points went, and not where most of them were

    @property
    def is_restatement(self) -> bool:
        return self.rewritten or bool(self.restated)


@dataclass(frozen=True)
class Extent:
    """Where the bad rows are, if an anomaly's column and span do not say. It is what the breaker holds."""

    columns: tuple[str, ...] = ()  # those that a rule reads
    periods: tuple[datetime, ...] = ()  # the starts of the buckets that break a rule, or of an unreadable file
    reverted: datetime | None = None  # for a change that became the new normal: when the old one came back
    quoted: tuple[str, ...] = ()  # the columns whose values its examples give


@dataclass(frozen=True)
class Tracking:
    """What only a comparison of one scan with the next can tell. `diagnose.tracking` writes it."""

    found_after: datetime | None = None  # the last scan before it was there
    repaired: tuple[datetime, datetime] | None = None  # the last scan that saw its bad rows, and the one after


@dataclass(frozen=True)
class Anomaly:
    """The plain fields are those that users see. The parts at the end are each for one step."""

    table: str
    column: str | None
    pillar: Pillar
    metric: str  # or the name of an event
    start: datetime
    last: datetime  # the start of its last bucket so far
    grain: Grain
    end: datetime | None = None
    outcome: Outcome | None = None
    severity: Severity = Severity.SOFT
    detail: str | None = None  # a category's value, a column's new name or its new type
    segment: Segment = ()
    observed: float | None = None  # this and the next three: in the first bucket
    expected: float | None = None
    lower: float | None = None
    upper: float | None = None
    typical: float | None = None  # over all its buckets
    model: str | None = None  # what it was judged by, in plain words
    examples: tuple[str, ...] = ()  # values of the data that it concerns, such as the names of entities
    incident: int | None = None  # None until it has been grouped

    deviation: Deviation = Deviation()
    extent: Extent = Extent()
    tracking: Tracking = Tracking()
    trace: Trace = Trace()  # for charts
    probe: Probe | None = None  # this and the next: from the diagnosis
    suspect: Suspect | None = None

    @property
    def series(self) -> tuple[object, ...]:
        return self.table, self.column, self.metric, self.detail, self.segment

    @property
    def columns(self) -> tuple[str, ...]:
        """Its own, those of its segment, and those that its probe or its examples quote."""
        named = (self.column, *(column for column, _ in self.segment), *(self.probe.quoted if self.probe else ()))
        return tuple(filter(None, (*named, *self.extent.quoted)))

    @property
    def left_band(self) -> bool:
        """As against an event, or a slow drift."""
        return bool(self.deviation.strength)

    @property
    def is_of_points(self) -> bool:
        return self.deviation.shown_at is not None

    @property
    def _loaded_by(self) -> Grain:
        """A table's points may come a day at a time."""
        return Grain.DAY if self.is_of_points else self.grain

    @property
    def usual(self) -> float | None:
        """What `typical` is to be compared with."""
        return self.expected if self.deviation.usual is None else self.deviation.usual

    @property
    def is_rule(self) -> bool:
        return self.metric.startswith("rule_") and not self.left_band

    @property
    def is_high(self) -> bool:
        return (self.observed or 0) > (self.expected or 0)

    @property
    def is_unsettled(self) -> bool:
        """Its buckets, or those built from them, may yet be repaired."""
        return self.outcome in (None, Outcome.RECOVERED, Outcome.RESOLVED) or self.tracking.repaired is not None

    @property
    def awaits_repair(self) -> bool:
        return self.is_unsettled and not self.tracking.repaired

    @property
    def is_of_the_past(self) -> bool:
        """Its periods were long over when it first showed: old rows or the settings had changed."""
        settled = (self.end or self.last) + _SETTLED * self._loaded_by.duration
        return settled < (self.tracking.found_after or settled)

    @property
    def changes_old_rows(self) -> bool:
        """Its first period was long over when it first showed, so it is dated by its rows and not by its cause."""
        return not self.deviation.drift and is_backdated(self.start, self._loaded_by, self.tracking.found_after)

    def overlaps(self, other: "Anomaly") -> bool:
        """Whether the two are one anomaly, as different scans saw it."""
        own, others = self.extent.periods, other.extent.periods
        if own and others and set(own).isdisjoint(others):
            return False  # a rule's bad periods may lie between those of another violation
        return self.series == other.series and self.start <= other.last and other.start <= self.last

    def ended(self, end: datetime, outcome: Outcome = Outcome.RECOVERED) -> "Anomaly":
        return replace(self, end=end, outcome=outcome)


def is_backdated(start: datetime, grain: Grain, found_after: datetime | None) -> bool:
    return found_after is not None and start + _SETTLED * grain.duration < found_after


@dataclass(frozen=True)
class Mark:
    marking: Marking
    at: datetime  # the table's last scan when it was made
    anomaly: Anomaly  # as it was then


@dataclass(frozen=True)
class Incident:
    id: int
    summary: str
    causes: tuple[Cause, ...]  # the likeliest first
    impact: Impact
    anomalies: tuple[Anomaly, ...]  # the most telling first
    mark: Marking | None = None
    note: str | None = None
    assignee: str | None = None

    @property
    def root_cause(self) -> Cause:
        return self.causes[0]

    @property
    def start(self) -> datetime:
        return min(anomaly.start for anomaly in self.anomalies)

    @property
    def onset(self) -> datetime:
        """When the data went wrong, which for a change to old rows is not the time that they are from."""
        return min(
            ((a.is_of_the_past or a.changes_old_rows) and a.pillar is not Pillar.JOB and a.tracking.found_after)
            or a.start
            for a in self.anomalies
        )

    @property
    def is_repaired(self) -> bool:
        """None of its bad periods is left, or they have been accepted."""
        undone = (Pillar.SCHEMA, Pillar.JOB)  # these leave no bad rows behind
        return not any(
            a.outcome in UNREPAIRED and not a.deviation.faint and not (a.end and a.pillar in undone)
            for a in self.anomalies
        )

    @property
    def reach(self) -> int:
        return len(self.impact.tables) + len(self.impact.consumers)

    @property
    def end(self) -> datetime | None:
        ends = [anomaly.end for anomaly in self.anomalies if anomaly.end]
        return max(ends) if len(ends) == len(self.anomalies) else None

    @property
    def is_open(self) -> bool:
        return self.end is None

    @property
    def status(self) -> str:
        return "open" if self.is_open else "resolved"

    @property
    def severity(self) -> Severity:
        """An open incident is as severe as what is still wrong."""
        counted = [anomaly for anomaly in self.anomalies if anomaly.end is None] or self.anomalies
        return Severity.HARD if any(anomaly.severity is Severity.HARD for anomaly in counted) else Severity.SOFT

    @property
    def tables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(anomaly.table for anomaly in self.anomalies))
