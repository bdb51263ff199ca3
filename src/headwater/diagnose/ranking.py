"""Which of an incident's anomalies say most about it."""

from collections.abc import Iterable

from headwater.metrics import catalogue, events
from headwater.metrics.catalogue import family_of, metric_of
from headwater.metrics.metric import Family
from headwater.model.incidents import Anomaly, Severity
from headwater.model.pillars import Pillar
from headwater.model.units import TENFOLD, factor_between, is_gross

_LEADING = (
    *(name for name, event in events.EVENTS.items() if event.explains),
    catalogue.DUPLICATE_KEYS.name,
    events.ADDED,
    events.TOTAL_FELL,  # this and the next two name the entity behind what its column's bands show
    events.JUMPED,
    events.FROZE,
)
_SAID_BETTER = {  # by these events, than by the metric and those after it
    catalogue.VANISHED_VALUES.name: (events.VALUE_VANISHED,),
    catalogue.COMMONEST.name: (events.VALUES_STOPPED,),
    catalogue.FLAT_LINE.name: (events.MISSED_TOTAL, events.ORPHANS, events.NEW_RANGE),
}
_METRICS = (each for name in catalogue.BY_NAME for each in (*_SAID_BETTER.get(name, ()), name))
_RANKS = {name: rank for rank, name in enumerate(dict.fromkeys((*_LEADING, *_METRICS)))}


def rank(anomaly: Anomaly) -> int:
    """Lower is nearer to the cause. That a column has merely changed says least."""
    return _RANKS.get(anomaly.metric, len(_RANKS) + (anomaly.metric == events.RESTATED))


def gross_factor(anomaly: Anomaly) -> float | None:
    """For a level that has moved about tenfold or by a change of unit: how many times its usual size it is."""
    value, usual = anomaly.typical, anomaly.usual
    if value is None or not usual or not anomaly.left_band or anomaly.pillar is Pillar.JOB:
        return None
    is_clear = anomaly.severity is Severity.HARD or factor_between(value, usual) >= TENFOLD
    is_moved = metric_of(anomaly).is_level and is_gross(anomaly.column, value, usual)
    return value / usual if is_moved and is_clear else None


def is_table_wide(anomaly: Anomaly) -> bool:
    """Rows were lost, doubled or moved to other periods, which disturbs every column."""
    is_of_rows = anomaly.pillar in (Pillar.VOLUME, Pillar.FRESHNESS) or anomaly.metric == events.SHIFTED
    return is_of_rows or family_of(anomaly) is Family.DUPLICATES


def in_order(anomalies: Iterable[Anomaly]) -> tuple[Anomaly, ...]:
    """The most telling first: each column's best anomaly, and only then the rest."""
    ordered = sorted(anomalies, key=_telling)
    leading = {id(each): each for each in leaders(ordered)}
    return (*sorted(leading.values(), key=weight), *(each for each in ordered if id(each) not in leading))


def _telling(anomaly: Anomaly) -> tuple[object, ...]:
    has_leapt, own = bool(gross_factor(anomaly)), rank(anomaly)
    return (
        min(own, _RANKS[catalogue.FLAT_LINE.name]) if anomaly.column and has_leapt else own,
        not has_leapt,
        own,
        anomaly.metric == events.DELETED and anomaly.severity is not Severity.HARD,
        anomaly.start,
        not anomaly.segment,
        -anomaly.deviation.strength,
        -(anomaly.typical or 0) * (anomaly.metric == events.MISSING_KEYS),
        anomaly.table,
        anomaly.column or "",
        anomaly.detail or "",
    )


def leaders(ordered: Iterable[Anomaly]) -> list[Anomaly]:
    """The first for each column, and for each metric of a table as a whole."""
    first: dict[tuple[str, str], Anomaly] = {}
    for anomaly in ordered:
        first.setdefault((anomaly.table, anomaly.column or anomaly.metric), anomaly)
    return list(first.values())


def weight(anomaly: Anomaly) -> tuple[float, ...]:
    """Among different columns: events first, then what had always held, then the furthest from its band."""
    if anomaly.pillar is not Pillar.DISTRIBUTION or rank(anomaly) < len(_LEADING):
        return (0, rank(anomaly))
    is_subtler = rank(anomaly) > _RANKS[catalogue.NULL_RATE.name]
    return (1, anomaly.severity is not Severity.HARD, is_subtler, -anomaly.deviation.strength)
