"""Gathers the symptoms of one event, across columns and tables.

Each symptom follows from at most one other, so two events are never tied together by a table that both reach.
`neighbours` states how far these rules can reach.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache, cached_property
from itertools import product
from math import isclose
from operator import attrgetter

from headwater.diagnose.ranking import weight
from headwater.diagnose.symptoms import LONGEST_PAUSE, POINTS_APART, STRAGGLES, Symptom, symptoms
from headwater.lineage.graph import Graph, Reach
from headwater.metrics import events
from headwater.metrics.catalogue import family_of, metric_of
from headwater.metrics.events import event_of
from headwater.metrics.metric import Family
from headwater.model.causes import Probe
from headwater.model.incidents import Anomaly
from headwater.model.lineage import EdgeKind, Lineage, Node
from headwater.model.pillars import Pillar

_WAYS = (EdgeKind.VALUE, EdgeKind.FILTER, EdgeKind.TABLE)  # from the surest link to the least sure
_SIDE_EFFECT = 1.5  # band widths: an anomaly this slight, beside a fault in the same table, is put down to it
SAME_MOMENT = timedelta(hours=3)
LONGEST_ECHO = 7  # buckets by which a table that dates its rows by a later event, such as shipping, may trail
_OF_A_SOURCE = (events.APPEARED, events.VANISHED, events.SHIFTED)  # which may happen to all its tables at once
_ECHO_SIZE = 0.25  # how nearly, as a share, an echo must be of the size of its cause


@dataclass(frozen=True)
class Link:
    cause: Symptom
    way: EdgeKind | None  # None: they are in one table, or stopped together


@dataclass
class Group:
    """One event. Every symptom but the root has a link."""

    root: Symptom
    symptoms: list[Symptom] = field(default_factory=list)
    links: dict[Symptom, Link] = field(default_factory=dict)
    rivals: list[Link] = field(default_factory=list)  # other events upstream that could explain part of it

    @property
    def anomalies(self) -> list[Anomaly]:
        return [anomaly for symptom in self.symptoms for anomaly in symptom.anomalies]

    @property
    def probe(self) -> Probe | None:
        """The root's, unless only that of a user's metric, which reads the root's column, has found a segment."""
        root = self.root
        peers = (each.probe for each in self.symptoms if each.table == root.table and each.probe)
        probes = (root.probe, *(each for each in peers if root.column in each.reads))
        return next((each for each in probes if each and each.segment), root.probe)

    @cached_property
    def effects(self) -> list[Symptom]:
        """The rest, the nearest first. One whose bad rows are known exactly tells most, and a schema change least."""

        def interest(symptom: Symptom) -> tuple[object, ...]:
            is_exact, lead = bool(symptom.probe and symptom.probe.exactly), symptom.lead
            steps = len(list(self.chain(symptom)))
            return steps, not is_exact, lead.pillar is Pillar.SCHEMA, weight(lead), str(symptom.node), symptom.start

        return sorted(set(self.symptoms) - set(self.origin), key=interest)

    @cached_property
    def origin(self) -> list[Symptom]:
        """The root, and the symptoms beside it that have nothing upstream either."""
        return [symptom for symptom in self.symptoms if not any(link.way for link in self.chain(symptom))]

    def chain(self, symptom: Symptom) -> Iterator[Link]:
        while link := self.links.get(symptom):
            yield link
            symptom = link.cause


def groups(
    anomalies: Iterable[Anomaly], graph: Graph | None = None, buckets: Mapping[str, timedelta] = {}
) -> list[Group]:
    """Oldest first. `buckets` are as `symptoms` takes them."""
    found, graph = symptoms(anomalies, buckets), graph or Graph(Lineage())
    harmful = [symptom for symptom in found if not event_of(symptom.lead).harmless]
    upstream = _Upstream(harmful, graph)
    options = {symptom: upstream.links(symptom) for symptom in harmful}
    links: dict[Symptom, Link] = {}

    def root_of(symptom: Symptom) -> Symptom:
        while symptom in links:
            symptom = links[symptom].cause
        return symptom

    def link(symptom: Symptom, candidates: Iterable[Link]) -> None:
        acyclic = (each for each in candidates if root_of(each.cause) is not symptom)  # lineage has cycles
        if chosen := next(acyclic, None):
            links[symptom] = chosen

    for symptom in harmful:
        link(symptom, options[symptom])
    for together in _coinciding(harmful):
        for place, symptom in reversed(list(enumerate(together))):
            if symptom not in links:
                peers = (other for its_place, other in enumerate(together) if other in links or its_place < place)
                link(symptom, (Link(other, None) for other in peers if _belong_together(symptom, other)))
    by_root: dict[Symptom, Group] = {}
    for symptom in found:
        group = by_root.setdefault(root := root_of(symptom), Group(root))
        group.symptoms.append(symptom)
        group.links |= {symptom: links[symptom]} if symptom in links else {}
        group.rivals += [each for each in options.get(symptom, ()) if root_of(each.cause) is not root]
    return list(by_root.values())


def source_of(table: str) -> str:
    return table.partition(".")[0]


class _Upstream:
    def __init__(self, found: Sequence[Symptom], graph: Graph) -> None:
        self._graph, self._places = graph, {symptom: place for place, symptom in enumerate(found)}
        self._by_table: defaultdict[str, list[Symptom]] = defaultdict(list)
        for symptom in found:
            self._by_table[symptom.table].append(symptom)
        self._rewrites = {table: [e for e in its if e.rewritten_after] for table, its in self._by_table.items()}
        self._stops = [each for each in found if any(a.metric == events.UPDATES_STOPPED for a in each.members)]
        self._reach: Callable[[Node], Reach] = cache(graph.reach)

    def links(self, effect: Symptom) -> list[Link]:
        """The symptoms that could have caused this one, the likeliest first."""
        above = self._by_table.keys() & self._graph.above(effect.table).keys()
        others = sorted((each for table in above for each in self._near(table, effect)), key=self._places.__getitem__)
        longest = max(each.bucket for each in (effect, *others))
        own = self._between(effect.table, effect.start - LONGEST_ECHO * longest, effect.start)
        earlier = [each for each in own if each.column == effect.column and each.start < effect.start]

        def linked(causes: Iterable[Symptom]) -> list[Link]:
            return [Link(cause, way) for cause in causes if (way := self._way(cause, effect))]

        every = (each for table in above for each in self._found_with(table, effect))
        stops = [each for each in self._stops if each is not effect and _is_left_stale(each, effect)]
        links = (
            linked(sorted(every, key=self._places.__getitem__))
            or linked(cause for cause in others if _is_timely(cause, effect))
            or linked(cause for cause in stops if cause.table in above)
            or [Link(cause, None) for cause in stops if cause.table == effect.table]
            or [Link(cause, None) for cause in self._by_table[effect.table] if _is_in_other_periods(cause, effect)]
            or linked(c for c in others if _echoes(c, effect) and not any(_is_timely(c, e) for e in earlier))
        )
        return sorted(
            links,
            key=lambda link: (
                abs(effect.start - link.cause.start),
                _WAYS.index(link.way or _WAYS[0]),
                link.cause.lead.metric != effect.lead.metric,
                link.cause.column != effect.column,
                weight(link.cause.lead),
            ),
        )

    def _found_with(self, table: str, effect: Symptom) -> Iterator[Symptom]:
        """A change to old rows is dated by those rows, so only the scans that found them tie it to another."""
        its = (self._by_table[table] if effect.rewritten_after else self._rewrites[table]) if effect.found_after else ()
        for cause in its:
            bucket = max(cause.bucket, effect.bucket)
            pairs = (
                *product(cause.rewritten_after, effect.found_after),
                *product(cause.found_after, effect.rewritten_after),
            )
            if any(are_found_together(*pair, bucket) for pair in pairs):
                yield cause

    def _near(self, table: str, effect: Symptom) -> list[Symptom]:
        bucket = max(self._by_table[table][0].bucket, effect.bucket)
        return self._between(table, effect.start - LONGEST_ECHO * bucket, effect.start + bucket)

    def _between(self, table: str, first: datetime, last: datetime) -> list[Symptom]:
        its, start = self._by_table[table], attrgetter("start")
        return its[bisect_left(its, first, key=start) : bisect_right(its, last, key=start)]

    def _way(self, cause: Symptom, effect: Symptom) -> EdgeKind | None:
        reach = self._reach(cause.spreads_from)
        if not reach.touches(effect.table) or effect.is_unlike_its_sql:  # which was run over those very inputs
            return None
        if cause.hides_lost_rows or (effect.lead.pillar is Pillar.FRESHNESS and _can_stop(cause, effect)):
            return EdgeKind.FILTER
        if cause.column is None:
            can_empty = effect.lead.pillar is not Pillar.FRESHNESS or cause.lead.pillar is not Pillar.DISTRIBUTION
            return EdgeKind.FILTER if can_empty and not cause.lead.deviation.drift else None
        way = reach.how(effect.node)
        # Where the columns are unknown, only a broken schema is taken to stop or change the rows.
        is_unlikely = way is EdgeKind.TABLE and effect.column is None and cause.lead.pillar is not Pillar.SCHEMA
        return None if is_unlikely else way


def are_found_together(cause: datetime, effect: datetime, bucket: timedelta) -> bool:
    """Given the scan before each. A cause may be pending for a bucket, and an effect may wait for its next build."""
    return -LONGEST_PAUSE * bucket <= effect - cause <= LONGEST_PAUSE * bucket


def _is_timely(cause: Symptom, effect: Symptom) -> bool:
    """An effect may show a bucket before its cause does, or trail it, but not begin once the cause is long over."""
    bucket = max(cause.bucket, effect.bucket)
    return cause.start - bucket <= effect.start <= min(cause.start + STRAGGLES * bucket, cause.last + 2 * bucket)


def _is_left_stale(stop: Symptom, effect: Symptom) -> bool:
    """Rows that are no longer updated keep their nulls and their statuses, also in the periods before the stop."""
    lead, since = effect.lead, stop.start - effect.bucket
    is_of_values = lead.pillar is Pillar.DISTRIBUTION and family_of(lead) is not Family.INVALID and effect.column
    is_news = any(after >= since for after in effect.found_after)
    reach = LONGEST_ECHO * effect.bucket
    is_during = stop.start - reach <= effect.last and effect.start <= stop.start + reach
    return bool(is_of_values or lead.metric == events.FELL_EMPTY) and is_news and is_during


def _is_in_other_periods(cause: Symptom, effect: Symptom) -> bool:
    """A fault in new writes reaches the old rows that are updated. Backdated rows leave the new periods short."""
    is_backdated = any(each.metric == events.INSERTED for each in cause.members)
    if is_backdated and effect.lead.pillar in (Pillar.FRESHNESS, Pillar.VOLUME) and not effect.lead.is_high:
        old, new = cause, effect
    elif effect.column and cause.column == effect.column:
        old, new = effect, cause
    else:
        return False
    found = (is_found_during(after, new.start, new.last, new.bucket) for after in old.rewritten_after)
    return old.last < new.last and any(found)


def is_found_during(after: datetime, start: datetime, last: datetime, bucket: timedelta) -> bool:
    return start - bucket <= after <= last + bucket


def _echoes(cause: Symptom, effect: Symptom) -> bool:
    """Later than that, it has to be the same fault over again: in kind, in size and, once it is over, in length."""
    a, b = cause.lead, effect.lead
    if a.metric != b.metric or not timedelta() < effect.start - cause.start <= LONGEST_ECHO * cause.bucket:
        return False
    is_as_long = b.last - b.start == a.last - a.start or (b.end is None and b.last - b.start < a.last - a.start)
    sizes = ((each.observed or 0) / (each.expected or 1) for each in (a, b))
    return is_as_long and isclose(*sizes, rel_tol=_ECHO_SIZE)


def _can_stop(cause: Symptom, effect: Symptom) -> bool:
    """A query fails on a column that is gone, however it reads it. A shifted clock leaves busy hours empty."""
    if any(event_of(anomaly).breaks_readers for anomaly in cause.members):
        return True
    is_of_hours = cause.lead.metric == events.SHIFTED or metric_of(cause.lead).is_time_of_day
    return is_of_hours and effect.lead.grain.duration < effect.bucket


def _coinciding(found: Sequence[Symptom]) -> Iterator[list[Symptom]]:
    """Those that began together in one table, and the tables of one source that stopped, came or went together.

    All that one scan finds changed in a table's old rows began together, and so did the models that it finds stale.
    """
    in_table, in_source = defaultdict[object, list[Symptom]](list), defaultdict(list)
    unbuilt = defaultdict[object, list[Symptom]](list)
    rewrites = {(symptom.table, after) for symptom in found for after in symptom.rewritten_after}
    began: dict[str, datetime] = {}  # by table: when its points last began to go wrong
    for symptom in found:
        start = symptom.start
        if symptom.members[0].is_of_points:
            earlier = began.get(symptom.table, start)
            start = began[symptom.table] = earlier if start - earlier <= POINTS_APART else start
        in_table[symptom.table, start].append(symptom)
        deviation = symptom.lead.deviation
        undated = (
            symptom.found_after if event_of(symptom.lead).undated or deviation.rewritten or deviation.drift else ()
        )
        for after in (each for each in {*symptom.rewritten_after, *undated} if (symptom.table, each) in rewrites):
            in_table[symptom.table, after, "rewritten"].append(symptom)
        for stale in (each for each in symptom.members if each.metric == events.NOT_REBUILT):
            unbuilt[source_of(symptom.table), stale.tracking.found_after].append(symptom)
        if symptom.lead.pillar is Pillar.FRESHNESS or symptom.lead.metric in _OF_A_SOURCE:
            in_source[source_of(symptom.table), symptom.lead.metric].append(symptom)
    yield from map(_causes_first, in_table.values())
    yield from unbuilt.values()
    for alike in in_source.values():
        together: list[Symptom] = []
        for symptom in (each for each in alike if not each.lead.segment):
            if together and symptom.start - together[0].start > SAME_MOMENT:
                yield together
                together = []
            together.append(symptom)
        yield together


def _causes_first(together: Sequence[Symptom]) -> list[Symptom]:
    """A user's metric follows from a column that it reads, however far it has moved."""
    columns = {each.column for each in together}
    return sorted(together, key=lambda s: (bool(s.probe and columns.intersection(s.probe.reads)), weight(s.lead)))


def _belong_together(symptom: Symptom, other: Symptom) -> bool:
    """Two faults whose rows can be told are one only if those are the same rows, or the same segment.

    A mere shift may be a side effect.
    """
    if symptom.table != other.table or Pillar.SCHEMA in (symptom.lead.pillar, other.lead.pillar):
        return True
    if symptom.rewritten_after & other.found_after or symptom.found_after & other.rewritten_after:
        return True
    if symptom.column is None or other.column is None:
        return symptom.lead.pillar is Pillar.DISTRIBUTION and symptom.column is None and other.column is not None
    if not symptom.probe or not other.probe or other.column in symptom.probe.same_rows:
        return True
    if symptom.probe.segment and symptom.probe.segment == other.probe.segment:
        return True
    if symptom.probe.crisp and other.probe.crisp:
        return False
    shifts = [each for each in (symptom, other) if each.probe and not each.probe.crisp]
    is_slight = any(max(anomaly.deviation.strength for anomaly in each.members) < _SIDE_EFFECT for each in shifts)
    return is_slight or len(shifts) == 2 or any(family_of(each.lead) is Family.MIX for each in (symptom, other))
