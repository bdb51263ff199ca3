"""Which rows are behind some anomalies that began together, and what else is peculiar about them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from headwater.diagnose.probes import cooccurrence, losses
from headwater.diagnose.probes.conditions import Condition, candidates, repeated, states
from headwater.diagnose.probes.queries import Formula, ProbeQueries, splits_of
from headwater.diagnose.probes.searches import BadRows, Searches
from headwater.diagnose.probes.segments import Finding
from headwater.diagnose.probes.selection import selecting
from headwater.measure.lookups import Lookup
from headwater.measure.rows import Rows
from headwater.metrics import catalogue
from headwater.metrics.catalogue import family_of
from headwater.metrics.metric import Family
from headwater.model.buckets import Bucket
from headwater.model.causes import Probe
from headwater.model.history import History
from headwater.model.incidents import Anomaly
from headwater.model.pillars import Pillar
from headwater.model.spec import NULL_LABEL, Field, Role

_BAD_BUCKETS, _HEALTHY_BUCKETS = 3, 7
_MAX_SPLITS, _MAX_FAULTS, _MAX_STATES = 24, 12, 8  # columns of each sort that one probe takes in
_FEW_REFERENCES = 1000  # a reference with this few values, such as a store's id, is worth splitting by
_SENTINEL = 0.02  # of the rows: a rarer commonest value is chance
_AS_GOOD = 0.8  # of the best fit: a threshold on length or size catches the same rows and a few innocent ones


@dataclass(frozen=True)
class _Fault:
    """One column's anomalies, with the condition that best tells its bad rows."""

    anomalies: Sequence[Anomaly]
    bad: BadRows | None


def probe(
    rows: Rows, history: History, faults: Sequence[Sequence[Anomaly]], odd: Collection[int], lookups: Sequence[Lookup]
) -> list[Probe]:
    """One for each fault, all of which began together. `odd` buckets have some anomaly, and are no baseline."""
    spec, timeline = rows.spec, rows.spec.timeline
    first = min(timeline.index(anomaly.start) for fault in faults for anomaly in fault)
    last = min(max(timeline.index(anomaly.last) for anomaly in fault) for fault in faults)
    filled = [bucket for _, bucket in sorted(history.buckets.live.items())]
    during = [bucket for bucket in filled if first <= bucket.index <= max(first, last)]
    bad = during[:_BAD_BUCKETS] if spec.bucket_field else filled[-1:]
    healthy = [bucket for bucket in filled if bucket.index < first and bucket.index not in odd][-_HEALTHY_BUCKETS:]
    if any(anomaly.deviation.rewritten for fault in faults for anomaly in fault):
        bad, healthy = filled[-_BAD_BUCKETS:], []
    if not bad:
        return [Probe(selecting(rows, range(first, last + 1), (), None)) for _ in faults]
    queries = ProbeQueries(
        rows, [b.index for b in bad], [b.index for b in healthy], timeline.wall(history.last_scan), lookups
    )
    usual = losses.usual_rows(bad, filled, odd, timeline.grain)
    read = (list(history.buckets.read(each.index for each in its).values()) for its in (bad, healthy))
    return _DrillDown(rows, queries, next(read), next(read), usual).probes(faults)


class _DrillDown:
    def __init__(
        self, rows: Rows, queries: ProbeQueries, bad: list[Bucket], healthy: list[Bucket], usual_rows: float | None
    ) -> None:
        self._rows, self._queries, self._bad, self._healthy = rows, queries, bad, healthy
        self._spec, self._usual_rows = rows.spec, usual_rows
        own = [field for field in self._spec.fields if self._can_split(field)][:_MAX_SPLITS]
        self._splits = splits_of(rows, own, queries.lookups)
        measures = (field for field in self._spec.fields if field.role is Role.MEASURE and not field.private)
        self._modes = queries.modes([field for field in measures if self._has_sentinel(field)])

    def _stat(self, field: Field, name: str) -> float:
        return self._bad[0].stat(field.name, name) or 0

    def _can_split(self, field: Field) -> bool:
        is_few = self._stat(field, catalogue.DISTINCT.stat) <= min(_FEW_REFERENCES, self._bad[0].rows / 5)
        is_label = field.role in (Role.CATEGORY, Role.FLAG) or (field.role is Role.REFERENCE and is_few)
        return is_label and not field.private and field.name not in self._spec.bookkeeping

    def _has_sentinel(self, field: Field) -> bool:
        return self._stat(field, catalogue.COMMONEST.stat) >= max(3, _SENTINEL * self._stat(field, "sampled"))

    def probes(self, groups: Sequence[Sequence[Anomaly]]) -> list[Probe]:
        queries, taken = self._queries, groups[:_MAX_FAULTS]
        options = {n: self._candidates(group) for n, group in enumerate(taken)}
        metrics = {n: metric for n, group in enumerate(taken) if (metric := self._users_metric(group))}
        resized = {n: field for n, group in enumerate(taken) if (field := self._resized(group[0]))}
        fractions = [queries.share_of(condition) for its in options.values() for condition in its]
        fractions += [*map(queries.mean_of, resized.values()), *(formula.fraction for _, formula in metrics.values())]
        searches = Searches(queries, self._splits, queries.cells(fractions, self._splits), self._usual_rows)
        of_metrics = {n: searches.by_formula(*metric) for n, metric in metrics.items()}
        # A user's metric says how the columns that it reads are to be weighed, as clicks are by views.
        of_columns = {f.name: found for n, found in of_metrics.items() if found.segment for f in metrics[n][1].fields}
        faults, probes = [], []
        for n, group in enumerate(groups):
            found = searches.by_lost_rows(group[0]) or of_metrics.get(n)
            tried = [BadRows(each, searches.total(queries.share_of(each))) for each in options.get(n, ())]
            faults.append(fault := _Fault(group, bad := None if found else _best(tried)))
            if not found and (n in resized or not (bad and bad.is_crisp)):
                found = of_columns.get(group[0].column or "")
            if not found and n in resized:
                found = searches.by_size(resized[n], bad)
            found = found or (searches.by_bad_rows(bad) if bad else searches.by_count(group))
            probes.append(self._located(fault, found))
        return self._with_cooccurrences(faults, probes)

    def _own_metrics(self, group: Sequence[Anomaly]) -> list[tuple[Anomaly, str]]:
        return [(each, sql) for each in group for name, sql in self._spec.custom if name == each.metric]

    def _users_metric(self, group: Sequence[Anomaly]) -> tuple[Anomaly, Formula] | None:
        """The first that can be taken apart."""
        for anomaly, sql in self._own_metrics(group) if group[0].pillar is Pillar.DISTRIBUTION else ():
            from headwater.diagnose.probes.formulas import formula

            if parts := formula(self._rows, sql):
                return anomaly, parts
        return None

    def _reads(self, group: Sequence[Anomaly]) -> tuple[str, ...]:
        if not (metrics := self._own_metrics(group)):
            return ()
        from headwater.diagnose.probes.formulas import fields_of

        return tuple(dict.fromkeys(field.name for _, sql in metrics for field in fields_of(self._rows, sql)))

    def _resized(self, lead: Anomaly) -> Field | None:
        """The field whose numbers have grown or shrunk."""
        field = self._spec.field(lead.column or "")
        return field if field and not field.private and family_of(lead).is_of_size else None

    def _candidates(self, group: Sequence[Anomaly]) -> list[Condition]:
        field = self._spec.field(group[0].column or "")
        if not field:
            return []
        if family_of(group[0]) is Family.DUPLICATES:
            return [repeated(group[0], field)]
        mode = self._modes.get(field.name)
        return list(dict.fromkeys(c for anomaly in group for c in candidates(anomaly, field, self._healthy, mode)))

    def _located(self, fault: _Fault, found: Finding | None) -> Probe:
        lead, index = fault.anomalies[0], self._spec.timeline.index
        condition = fault.bad.condition if fault.bad else None
        own = condition.field.name if condition else None
        segment, mostly, breakdown = found or Finding()
        span = range(index(min(a.start for a in fault.anomalies)), index(max(a.last for a in fault.anomalies)) + 1)
        segment = segment or (lead.segment if all(each.segment == lead.segment for each in fault.anomalies) else ())
        key = self._spec.field(lead.column or "") if family_of(lead) is Family.DUPLICATES else None
        buckets = None if lead.deviation.rewritten else span
        sql = selecting(self._rows, buckets, segment, key or condition, self._queries.lookups)
        quoted = [name for name, _ in (*segment, *mostly)]
        quoted += [own] if own and condition and condition.value is not None and not condition.field.private else []
        if breakdown and breakdown.figure:  # it gives means of these
            quoted += self._reads([replace(lead, metric=breakdown.figure)]) or filter(None, [lead.column])
        searched = found is not None and any(each.name != own for each in self._splits)
        probe = Probe(
            sql, searched, segment, mostly, crisp=bool(fault.bad and fault.bad.is_crisp), quoted=tuple(quoted)
        )
        may_be_joined = found is not None and not segment
        return replace(probe, may_be_joined=may_be_joined, breakdown=breakdown, reads=self._reads(fault.anomalies))

    def _with_cooccurrences(self, faults: list[_Fault], probes: list[Probe]) -> list[Probe]:
        told = {n: fault.bad.condition for n, fault in enumerate(faults) if fault.bad}
        shares = [bad.total.numerator / bad.total.denominator for f in faults if (bad := f.bad) and bad.is_crisp]
        present = (pair for f in self._spec.fields for pair in states(f, self._bad[0], self._modes.get(f.name)))
        near = [
            (min(abs(share / each - 1) for each in shares), state)
            for state, share in present
            if any(0.15 * each < share < 1.3 * each for each in shares)
        ]
        others = [state for _, state in sorted(near, key=lambda pair: pair[0])[:_MAX_STATES]]
        if len(told) + len(others) < 2:
            return probes
        conditions, places = [*told.values(), *others], list(told)
        patterns, metrics = self._queries.patterns(conditions), [fault.anomalies[0].metric for fault in faults]
        for own, n in enumerate(places):
            name = conditions[own].field.name
            same = [
                conditions[other].field.name
                for other, m in enumerate(places)
                if m != n and cooccurrence.in_same_rows(patterns, own, other, metrics[n] == metrics[m])
            ]
            said = {name, *(column for column, value in probes[n].segment if value == NULL_LABEL)}
            rivals = [at for at in range(len(places), len(conditions)) if conditions[at].field.name not in said]
            chosen, exactly = cooccurrence.best_match(patterns, own, rivals if probes[n].crisp else ())
            found = tuple((conditions[at].field.name, conditions[at].state) for at in chosen)
            quoted = (*probes[n].quoted, *(conditions[at].field.name for at in chosen if conditions[at].value))
            probes[n] = replace(probes[n], same_rows=tuple(same), coincides_with=found, exactly=exactly, quoted=quoted)
        return probes


def _best(options: Sequence[BadRows]) -> BadRows | None:
    """The leading anomaly's own test, such as "is blank", unless another fits clearly better."""
    best = max(options, key=_fit, default=None)
    if not (best and _fit(best)):
        return None
    own = options[0]
    return own if own.condition.value is None and _fit(own) >= _AS_GOOD * _fit(best) else best


def _fit(bad: BadRows) -> float:
    """Many rows beyond the usual, and few that it would pick out anyway."""
    return bad.total.numerator * max(bad.precision, 0) ** 2
