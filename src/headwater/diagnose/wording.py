"""The sentences that say what happened."""

from collections.abc import Sequence
from dataclasses import replace

from headwater.diagnose import restatements
from headwater.diagnose.ranking import gross_factor
from headwater.metrics import events
from headwater.metrics.catalogue import metric_of
from headwater.metrics.events import event_of
from headwater.metrics.metric import Family, Noise
from headwater.model.incidents import Anomaly, Outcome
from headwater.model.phrases import conditions, counted, listing, number, percent, period, times_its_size
from headwater.model.pillars import Pillar
from headwater.model.units import in_other_units

_MANY_COLUMNS = 20  # past this, their number is the news
_NOTHING = 1e-5  # of an extreme: a forecast this small beside it is zero, but for its noise
_IN_BRIEF = {
    Family.MISSING: "had more missing values",
    Family.INVALID: "had more invalid values",
    Family.DUPLICATES: "had more duplicates",
    Family.NEW_VALUES: "had new values",
    Family.MIX: "had another mix of values",
    Family.FORMAT: "changed format",
    Family.LENGTH: "changed in length",
    Family.VARIETY: "had fewer different values",
    Family.SPREAD: "changed in spread",
}


def clause(alike: Sequence[Anomaly], dated: bool = True) -> str:
    """For one anomaly, or for several schema changes of one kind."""
    anomaly = alike[0]
    if anomaly.deviation.is_restatement:
        return restatements.clause(anomaly, dated)
    is_event = anomaly.metric in events.EVENTS and not anomaly.left_band
    ongoing = anomaly.end is None and (not is_event or event_of(anomaly).lasts)
    is_adopted = event_of(anomaly).outlasts and anomaly.outcome is Outcome.ADOPTED
    is_accepted = anomaly.metric == events.GAP and anomaly.end and anomaly.end <= anomaly.last
    if anomaly.deviation.drift or is_adopted or is_accepted:
        ongoing = True  # it was accepted, though it went on
    when = period(anomaly.start, anomaly.last, anomaly.grain, ongoing, anomaly.metric == events.DORMANT)
    if event_of(anomaly).fades:
        when = period(anomaly.start, anomaly.start, anomaly.grain)
    where = f" where {conditions(anomaly.segment)}" if anomaly.segment else ""
    setting = f"{where} {when}" if dated else where
    return _event(alike, setting) if is_event else _series(anomaly, setting)


def without_values(anomaly: Anomaly) -> str:
    """For a message that leaves the machine: it gives rates and counts, and no value of the data or a level of one."""
    if anomaly.deviation.is_restatement:
        return restatements.clause(anomaly, values=False)
    where = f" for one value of {listing([column for column, _ in anomaly.segment])}" if anomaly.segment else ""
    when = period(anomaly.start, anomaly.last, anomaly.grain, ongoing=anomaly.end is None)
    is_own = metric_of(anomaly).family is Family.CUSTOM and anomaly.metric not in events.EVENTS
    if says := event_of(anomaly).says_privately:
        when = when if event_of(anomaly).outlasts else period(anomaly.start, anomaly.last, anomaly.grain)
        return f"{says.format(column=anomaly.column)} {when}"
    if anomaly.metric == events.OUT_OF_BOUNDS:
        return f"the rule [{anomaly.detail}] was broken{where} {when}"
    if not is_own and not metric_of(anomaly).reveals:
        return clause([replace(anomaly, segment=(), examples=())]) + where
    if factor := gross_factor(anomaly):
        return f"{anomaly.column or anomaly.metric} was {times_its_size(factor)}{where} {when}{_unit(anomaly, factor)}"
    way = "high" if anomaly.is_high else "low"
    says = metric_of(anomaly).says_privately.format(column=anomaly.column, metric=anomaly.metric, way=way)
    return f"{says}{where} {when}"


def shown(anomaly: Anomaly, value: float | None) -> str:
    metric, value = metric_of(anomaly), value or 0
    if metric.is_share:
        return percent(value)
    is_nothing = (
        metric.family is Family.EXTREME and abs(value) < _NOTHING * abs(anomaly.typical or 0) and abs(value) < 0.01
    )
    return number(round(value) if is_nothing or (metric.noise is Noise.COUNT and value >= 1) else value)


def in_brief(anomaly: Anomaly) -> str:
    """What follows the names of columns that there is no room to say more of."""
    if anomaly.metric in events.EVENTS:
        return "changed too"
    family, way = metric_of(anomaly).family, "rose" if anomaly.is_high else "fell"
    return f"{way} too" if family.is_location else f"also {_IN_BRIEF.get(family, 'changed')}"


def _series(anomaly: Anomaly, setting: str) -> str:
    metric = metric_of(anomaly)
    detail = f"'{anomaly.detail}'" if metric.reveals else anomaly.detail
    per = "" if anomaly.start == anomaly.last and anomaly.end is not None else _per(anomaly)
    value = shown(anomaly, anomaly.typical)
    at_most = ("up to " if (anomaly.typical or 0) > (anomaly.usual or 0) else "down to ") * anomaly.deviation.is_uneven
    says = metric.says.format(column=anomaly.column, value=at_most + value, detail=detail, per=per).rstrip()
    if factor := gross_factor(anomaly):
        subject = metric.subject.format(column=anomaly.column, metric=anomaly.metric)
        figures = f"{metric.called}{value}, usually {shown(anomaly, anomaly.usual)}"
        return f"{subject} was {at_most}{times_its_size(factor)}{setting} ({figures}){_unit(anomaly, factor)}"
    if anomaly.deviation.drift:
        return f"{says}, having drifted from {shown(anomaly, anomaly.expected)}{setting}"
    usual = "" if metric.relative or anomaly.usual is None else f" (usually {shown(anomaly, anomaly.usual)})"
    return f"{says}{setting}".removesuffix(",") + usual


def _unit(anomaly: Anomaly, factor: float) -> str:
    return in_other_units(anomaly.column or "", anomaly.typical or 0, (anomaly.typical or 0) / factor)


def _event(alike: Sequence[Anomaly], setting: str) -> str:
    anomaly = alike[0]
    names = [each.column or "" for each in alike]
    blanks = {
        "count": f"{anomaly.typical or 0:,.0f}",
        "probably": "probably " * (anomaly.model != events.BY_FIELD_ID),
        "rows": counted(round(anomaly.typical or 0), "row"),
        "value": number(anomaly.typical or 0),
        "usual": number(anomaly.usual or 0),
        "usual_rate": percent(anomaly.usual or 0),
        "range": f"{anomaly.lower or 0:,.0f} to {anomaly.upper or 0:,.0f}",
        "updates": counted(round(anomaly.typical or 0), "update"),
        "hours": f"{anomaly.typical or 0:g} hour{'s' * (anomaly.typical != 1)}",
        "found": anomaly.model,
        "column": anomaly.column,
        "examples": listing([f"'{each}'" for each in anomaly.examples] or ["one"]),
        "such_as": f" ({'; '.join(anomaly.examples)})" * bool(anomaly.examples),
        "for_entities": f" for {_entities(round(anomaly.observed or 0))}" * bool(anomaly.detail),
        "named": _named(anomaly.examples, round(anomaly.observed or 0)),
        "columns": _columns(names),
        "details": listing([each.detail or "" for each in alike]),
    }
    says, figures = (each.format(**blanks) for each in (event_of(anomaly).says, event_of(anomaly).figures))
    usual = figures and f" ({figures})"
    if anomaly.pillar is Pillar.JOB and anomaly.metric in (events.GAP, events.DORMANT):
        says = "it did not run"
    elif anomaly.metric == events.GAP and anomaly.expected:
        usual = f" (usually {counted(round(anomaly.expected), 'row')} {_per(anomaly)})"
    elif anomaly.metric in (events.EMPTIED, events.SHRANK, events.FLAGGED_UNDATED) and anomaly.expected:
        usual = f" (it had {counted(round(anomaly.expected), 'row')})"
    return f"{says}{setting}{usual}"


def _entities(count: int, other: str = "") -> str:
    return f"{count:,} {other}{'entity' if count == 1 else 'entities'}"


def _named(names: Sequence[str], count: int) -> str:
    """So many of a panel's entities, of which these may be named."""
    others = [_entities(count - len(names), "other " * bool(names))] * (count > len(names) or not names)
    return listing([*names, *others])


def _columns(names: Sequence[str]) -> str:
    if len(names) > _MANY_COLUMNS:
        return f"{len(names):,} columns, such as {listing(names[:2])}, were"
    return f"column {names[0]} was" if len(names) == 1 else f"columns {listing(names)} were"


def _per(anomaly: Anomaly) -> str:
    return f"{'an' if anomaly.grain == 'hour' else 'a'} {anomaly.grain}"
