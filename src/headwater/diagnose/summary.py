"""The one sentence that stands for an incident."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from math import isclose

from headwater.diagnose.breakdowns import is_partial, mix_shift
from headwater.diagnose.grouping import Group
from headwater.diagnose.names import told_apart
from headwater.diagnose.ranking import gross_factor, in_order, is_table_wide, leaders
from headwater.diagnose.wording import clause, in_brief
from headwater.metrics import events
from headwater.metrics.catalogue import family_of, metric_of
from headwater.metrics.events import event_of
from headwater.metrics.metric import Family
from headwater.model.causes import Cause, CauseKind
from headwater.model.incidents import Anomaly, Outcome
from headwater.model.phrases import conditions, counted, listing, period
from headwater.model.pillars import Pillar

_CLAUSES = 3
_ALIKE = 0.1  # as a share of a factor
_NAMED = 2  # more side effects than this are only counted


def in_telling_order(group: Group) -> tuple[Anomaly, ...]:
    """Where it began, and then downstream, the nearest first."""
    origin = in_order(anomaly for symptom in group.origin for anomaly in symptom.anomalies)
    first = sorted(origin, key=lambda anomaly: anomaly is not group.root.lead)
    return (*first, *(anomaly for symptom in group.effects for anomaly in symptom.anomalies))


def summary(group: Group, cause: Cause, short: Mapping[str, str]) -> str:
    ordered, root = in_telling_order(group), group.root
    short = told_apart({symptom.table: short[symptom.table] for symptom in group.symptoms})
    origin = {symptom.table for symptom in group.origin}
    tables = listing(list(dict.fromkeys(short[each.table] for each in ordered if each.table in origin)))
    segment = group.probe.segment if group.probe and not root.lead.segment else ()
    clauses = _at_the_root([each for each in ordered if each.table == root.table], dict(segment))
    if segment and (root.lead.metric != events.VALUE_VANISHED or dict(segment).keys() != {root.column}):
        clauses[0] += f", {_confined(group, conditions(segment))}"
    if cause.kind is CauseKind.SQL_CHANGE:
        clauses[0] += f", after {cause.job} was changed"
    if root.suspect and not root.suspect.others and root.lead.pillar is not Pillar.FRESHNESS:
        clauses[0] += f", starting with {root.suspect.commit.name}"
    effects = [symptom for symptom in group.effects if symptom.table not in origin]
    reached = list(dict.fromkeys(short[symptom.table] for symptom in effects))
    if effects and (root.lead.pillar is Pillar.SCHEMA or root.lead.deviation.faint) and effects[0].column:
        effect = effects[0].lead
        named = replace(effect, column=f"{reached.pop(0)}.{effect.column}")
        clauses.append(f"downstream, {clause([named], dated=effect.start != root.start)}")
    if reached:
        clauses.append(f"it {'also ' * (clauses[-1].startswith('downstream'))}reached {listing(reached, 3)}")
    adopted = (
        all(each.outcome is Outcome.ADOPTED for each in ordered)
        and ordered[0].lower is not None
        and ordered[0].left_band
    )
    if all(each.outcome is Outcome.ADOPTED for each in ordered) and event_of(ordered[0]).outlasts:
        clauses.append("this is now taken as normal")
    return f"{tables}: {'; '.join(clauses)}{'; this is now the normal level' * adopted}"


def _is_of_rows(anomaly: Anomaly) -> bool:
    """A break of a key names its column, though nothing has happened to that."""
    return anomaly.pillar is Pillar.VOLUME and not anomaly.left_band


def _confined(group: Group, where: str) -> str:
    """The figure before it is of the whole table, so a count must not read as that of the segment."""
    root, lead, breakdown = group.root, group.root.lead, group.probe.breakdown if group.probe else None
    if breakdown and breakdown.is_mix_shift:
        return f"because {mix_shift(breakdown, where)}"
    all_, only = ("mostly", "mostly") if is_partial(breakdown) else ("all", "only")
    if lead.metric == events.OUT_OF_BOUNDS and lead.pillar is Pillar.VOLUME:
        return f"with the difference {all_} where {where}"
    if family_of(lead) is Family.VOLUME and lead.is_high:
        return f"with the extra rows {all_} where {where}"
    is_loss = family_of(lead) is Family.VOLUME or root.hides_lost_rows
    return f"with rows missing {only} where {where}" if is_loss else f"{all_} where {where}"


def _recurring(anomalies: Sequence[Anomaly]) -> list[str]:
    """The newest is the news."""
    starts, newest = {each.start for each in anomalies}, max(anomalies, key=lambda each: each.start)
    columns = listing(sorted({str(each.column) for each in anomalies}))
    when = period(min(starts), newest.start, newest.grain)
    return [clause([newest]), f"the source revised {columns} in {counted(len(starts), 'period')} {when}"]


def _at_the_root(ordered: Sequence[Anomaly], segmented_by: Collection[str]) -> list[str]:
    lead, leading = ordered[0], leaders(ordered)
    if event_of(lead).recurs and len(ordered) > 1:
        return _recurring(ordered)
    told = [each for each in leading if not is_table_wide(lead) or is_table_wide(each) or each.pillar is Pillar.SCHEMA]
    if lead.metric in (events.DELETED, events.SHIFTED, events.MISSED_PEAK):
        told = [lead]  # the gap or the low count that it leaves is the same news
    if lead.metric == events.UNREAD:  # and so are the rows that a file's absence leaves missing
        told = [each for each in ordered if each.metric == events.UNREAD]
    if factor := gross_factor(lead):  # other columns that were multiplied with it are only named
        told = [each for each in told if each is lead or not isclose(gross_factor(each) or 0, factor, rel_tol=_ALIKE)]
    told = [replace(a, examples=a.examples[:1]) if a is not lead and event_of(a).each_counts else a for a in told]
    runs = groupby(told, lambda each: each.metric if each.pillar is Pillar.SCHEMA else id(each))
    topics = [list(run) for _, run in runs][:_CLAUSES]
    clauses = [clause(topic, dated=topic[0] is lead or topic[0].start != lead.start) for topic in topics]
    said = {each.column for topic in topics for each in topic}
    rest = [each for each in leading if each.column not in {None, *said, *segmented_by} and not _is_of_rows(each)]
    if is_table_wide(lead):  # rows that are lost or doubled take their hours with them
        rest = [each for each in rest if not metric_of(each).is_time_of_day]
    if len(rest) > _NAMED:
        return [*clauses, f"{counted(len(rest), 'other column' if said - {None} else 'column')} changed too"]
    alike = groupby(sorted(rest, key=in_brief), in_brief)
    return [*clauses, *(f"{listing([str(each.column) for each in its])} {how}" for how, its in alike)]
