"""Within one table: the anomalies that are plainly one thing, because they are of one column or of the rows."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

from headwater.detect.clocks.findings import is_left_by_a_shift
from headwater.diagnose.ranking import in_order, is_table_wide, rank
from headwater.metrics import catalogue, events
from headwater.metrics.catalogue import family_of, metric_of
from headwater.metrics.events import NOT_REBUILT, SHIFTED, SQL_ROWS, SQL_SUM, event_of
from headwater.metrics.metric import Family
from headwater.model.causes import Probe
from headwater.model.commits import Suspect
from headwater.model.incidents import Anomaly, Outcome, Severity
from headwater.model.lineage import Node
from headwater.model.pillars import Pillar

STRAGGLES = 3  # buckets by which one anomaly may trail another, because it was just inside its band at first
LONGEST_PAUSE = 1.5  # buckets between two runs of one fault
POINTS_APART = timedelta(hours=1)  # by which one column's points may trail another's
_ACCEPTED_OR_REPAIRED = (Outcome.EXPECTED, Outcome.FALSE_ALARM, Outcome.CLEARED)


@dataclass(eq=False)
class Symptom:
    table: str
    column: str | None  # None: the rows, or the table itself
    bucket: timedelta
    members: list[Anomaly] = field(default_factory=list)  # oldest first

    @cached_property
    def anomalies(self) -> tuple[Anomaly, ...]:
        """The most telling first. One that had been accepted or repaired before the rest were found tells nothing."""
        newest = max(self.found_after, default=None)

        def is_past(anomaly: Anomaly) -> bool:
            return bool(newest and anomaly.end and anomaly.outcome in _ACCEPTED_OR_REPAIRED and anomaly.end <= newest)

        ordered = in_order(self.members)
        return tuple(sorted(ordered, key=lambda each: (is_past(each), bool(self.column) and not each.column)))

    @property
    def lead(self) -> Anomaly:
        return self.anomalies[0]

    @property
    def start(self) -> datetime:
        return self.members[0].start

    @cached_property
    def last(self) -> datetime:
        return max(anomaly.last for anomaly in self.members)

    @cached_property
    def found_after(self) -> set[datetime]:
        """The scans after which its anomalies first showed."""
        return {each.tracking.found_after for each in self.members if each.tracking.found_after}

    @cached_property
    def rewritten_after(self) -> set[datetime]:
        """The same, of those in old rows."""
        return {e.tracking.found_after for e in self.members if e.tracking.found_after and e.changes_old_rows}

    @property
    def node(self) -> Node:
        return Node(self.table, self.column)

    @cached_property
    def probe(self) -> Probe | None:
        return next((anomaly.probe for anomaly in self.anomalies if anomaly.probe), None)

    @property
    def suspect(self) -> Suspect | None:
        """The one that is least in doubt, among those of the anomalies that began it."""
        first = (each.suspect for each in self.anomalies if each.suspect and each.start == self.lead.start)
        return min(first, key=lambda each: each.others, default=None)

    @property
    def hides_lost_rows(self) -> bool:
        """It shows as a change in a column's mix, and the probe found that one of its values had lost rows."""
        return self.probe is not None and not self.lead.segment and self.column in dict(self.probe.segment)

    @property
    def is_unlike_its_sql(self) -> bool:
        return any(each.metric in (SQL_ROWS, SQL_SUM, NOT_REBUILT) for each in self.members)

    @property
    def spreads_from(self) -> Node:
        return Node(self.table) if self.hides_lost_rows else self.node


_Placed = list[tuple[Anomaly, Symptom]]


def symptoms(anomalies: Iterable[Anomaly], buckets: Mapping[str, timedelta] = {}) -> list[Symptom]:
    """Oldest first. Each rule looks only at how an anomaly began, so that later scans agree.

    `buckets` is for tables of which only some anomalies are given: the longest grain among them all.
    """
    ordered = sorted(
        anomalies, key=lambda each: (each.start, not is_table_wide(each), rank(each), each.table, each.column or "")
    )
    longest = defaultdict(timedelta, buckets)  # a gap may be told by the hour in a table of days
    for anomaly in ordered:
        longest[anomaly.table] = max(longest[anomaly.table], anomaly.grain.duration)
    found: list[Symptom] = []
    going = {table: _Going(bucket) for table, bucket in longest.items()}
    incidental = _incidental_duplicates(ordered)
    copied = {(each.table, each.start) for each in ordered if _is_of_copies(each)}
    for anomaly in (each for each in ordered if id(each) not in incidental):
        bucket, recent = going[anomaly.table].bucket, going[anomaly.table].near(anomaly)
        own_first = sorted(recent, key=lambda pair: (pair[0].column != anomaly.column, pair[0].start != anomaly.start))
        symptom = next((its for each, its in own_first if _follows(each, anomaly, bucket, copied)), None)
        if symptom is None:
            symptom = Symptom(anomaly.table, None if is_table_wide(anomaly) else anomaly.column, bucket)
            found.append(symptom)
        elif is_table_wide(anomaly):
            symptom.column = None
        symptom.members.append(anomaly)
        going[anomaly.table].add(anomaly, symptom)
    if incidental:
        homes = {id(anomaly): symptom for symptom in found for anomaly in symptom.members}
        for duplicates, cause in incidental.values():
            homes[id(cause)].members.append(duplicates)
    return found


class _Going:
    """One table's anomalies so far, oldest first. Most can only follow one of their own column, or a broad one."""

    def __init__(self, bucket: timedelta) -> None:
        self.bucket = bucket
        self._all: _Placed = []
        self._broad: _Placed = []
        self._by_column: defaultdict[str | None, _Placed] = defaultdict(list)

    def add(self, anomaly: Anomaly, symptom: Symptom) -> None:
        for placed in (self._all, self._by_column[anomaly.column], *[self._broad] * self._is_broad(anomaly)):
            placed.append((anomaly, symptom))

    def near(self, anomaly: Anomaly) -> _Placed:
        """Those that it might follow."""
        if self._is_broad(anomaly):
            return self._recent(self._all, anomaly)
        others = (pair for pair in self._recent(self._broad, anomaly) if pair[0].column != anomaly.column)
        return [*self._recent(self._by_column[anomaly.column], anomaly), *others]

    def _is_broad(self, anomaly: Anomaly) -> bool:
        is_finer = anomaly.grain.duration < self.bucket
        return is_finer or is_table_wide(anomaly) or event_of(anomaly).harmless

    def _recent(self, placed: _Placed, anomaly: Anomaly) -> _Placed:
        """The rest are dropped, since no later anomaly begins sooner."""
        placed[:] = [pair for pair in placed if anomaly.start - pair[0].last <= (1 + LONGEST_PAUSE) * self.bucket]
        return placed


def _incidental_duplicates(anomalies: Sequence[Anomaly]) -> dict[int, tuple[Anomaly, Anomaly]]:
    """With no key, rows become equal when a column that told them apart is erased. Each, with that column's anomaly."""
    together = defaultdict(list)
    for anomaly in anomalies:
        together[anomaly.table, anomaly.start].append(anomaly)
    found: dict[int, tuple[Anomaly, Anomaly]] = {}
    for its in together.values():
        erased = next(filter(_erases, its), None)
        if erased and not any(map(_is_flood, its)):
            found |= {id(each): (each, erased) for each in its if metric_of(each) is catalogue.DUPLICATE_ROWS}
    return found


def _erases(anomaly: Anomaly) -> bool:
    """Repeated rows also make one value a little commoner, so that counts only when it is in most rows."""
    metric = metric_of(anomaly)
    return metric.erases and (metric.family is not Family.VARIETY or (anomaly.observed or 0) > 0.5)


def _is_flood(anomaly: Anomaly) -> bool:
    return family_of(anomaly) is Family.VOLUME and anomaly.is_high


def _is_of_copies(anomaly: Anomaly) -> bool:
    return family_of(anomaly) is Family.DUPLICATES or anomaly.metric in (events.REPEATED_KEY, events.RESENT)


def _follows(earlier: Anomaly, later: Anomaly, bucket: timedelta, copied: Container[tuple[str, datetime]]) -> bool:
    """Whether `later` is more of the same. `earlier` was still going, or had only just ended."""
    is_early, overlaps = later.start - earlier.start <= STRAGGLES * bucket, later.start <= earlier.last
    adjoins = later.start - earlier.last < LONGEST_PAUSE * bucket
    first, second = event_of(earlier), event_of(later)
    if first.recurs or second.recurs:
        return first is second
    if first.each_counts and second.each_counts and (first.fades or second.fades):  # these may be other entities
        is_alike = is_table_wide(earlier) == is_table_wide(later)
        if not (is_early if is_alike else earlier.start == later.start):
            return False
    if first.harmless or second.harmless:
        return first.needs_maintenance and second.needs_maintenance and earlier.start == later.start
    if earlier.deviation.drift or later.deviation.drift:
        return earlier.column == later.column and earlier.deviation.drift
    if earlier.is_of_points or later.is_of_points:
        return _is_with_points(earlier, later)
    if any(a.metric == SHIFTED and is_left_by_a_shift(b) for a, b in ((earlier, later), (later, earlier))):
        return True
    if later.grain is not earlier.grain and later.start < earlier.last + bucket:  # hours missing from an odd day
        return is_table_wide(earlier) or metric_of(earlier).is_time_of_day or later.start - earlier.start < bucket
    if earlier.series == later.series and max(earlier.grain.duration, later.grain.duration) < bucket:
        return adjoins  # the same hours missing day after day
    if earlier.start == later.start and is_table_wide(earlier) and is_table_wide(later):
        return True
    if Pillar.FRESHNESS in (earlier.pillar, later.pillar):  # a load that dies halfway, or catches up afterwards
        return adjoins and {earlier.pillar, later.pillar} == {Pillar.FRESHNESS, Pillar.VOLUME}
    if earlier.series == later.series:
        return True
    if earlier.column == later.column and (earlier.column or is_table_wide(earlier) == is_table_wide(later)):
        return overlaps and (is_early or rank(later) > rank(earlier))
    wide, other = (earlier, later) if is_table_wide(earlier) else (later, earlier)
    return overlaps and is_early and is_table_wide(wide) and _explains(wide, other, (wide.table, wide.start) in copied)


def _is_with_points(earlier: Anomaly, later: Anomaly) -> bool:
    """Points say exactly when, so it has to be the same column at that time, or a load that died or caught up."""
    if earlier.column == later.column:
        return later.start <= earlier.last
    if earlier.pillar is Pillar.VOLUME and earlier.severity is Severity.HARD:  # such as the rows of a second host
        return later.start < earlier.last + earlier.grain.duration
    if earlier.pillar is Pillar.FRESHNESS:
        return later.start <= (earlier.end or earlier.last) + POINTS_APART
    return later.pillar is Pillar.FRESHNESS and later.start - earlier.start <= POINTS_APART


def _explains(wide: Anomaly, other: Anomaly, are_copies: bool) -> bool:
    """Lost or doubled rows disturb every mix and level, but make no wrong values. A flood of new rows may."""
    if other.pillar is Pillar.SCHEMA:
        return False
    return is_table_wide(other) or (_is_flood(wide) and not are_copies) or other.severity is Severity.SOFT
