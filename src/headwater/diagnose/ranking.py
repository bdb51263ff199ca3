"""Which of an incident's anomalies say most about it."""

from collections.abc import Iterable

from headwater.detect import commits, files, freshness, revisions, schema
from headwater.detect.combinations import COMBINATION
from headwater.metrics import catalogue
from headwater.model.incidents import Anomaly, Severity
from headwater.model.pillars import Pillar
from headwater.model.units import TENFOLD, factor_between, is_gross

# What happens to a table as a whole explains what happens in its columns.
_EVENTS = (
    schema.VANISHED,
    files.UNREAD,
    files.HEADERLESS,
    revisions.EMPTIED,
    revisions.DELETED,
    commits.SHRANK,
    revisions.INSERTED,
    revisions.UNDATED,
    revisions.FUTURE,
    schema.RENAMED,
    schema.DROPPED,
    schema.RETYPED,
    schema.FELL_EMPTY,
    freshness.GAP,
    freshness.DORMANT,
    schema.APPEARED,
    catalogue.DUPLICATE_KEYS.name,
    schema.ADDED,
)
_RANKS = {name: rank for rank, name in enumerate(dict.fromkeys((*_EVENTS, *catalogue.BY_NAME)))}


def rank(anomaly: Anomaly) -> int:
    """Lower is nearer to the cause."""
    return _RANKS.get(anomaly.metric, len(_RANKS))


def gross_factor(anomaly: Anomaly) -> float | None:
    """For a level that has moved about tenfold or by a change of unit: how many times its usual size it is."""
    value, usual = anomaly.typical, anomaly.expected if anomaly.usual is None else anomaly.usual
    if value is None or not usual or not anomaly.strength or anomaly.pillar is Pillar.JOB:
        return None
    is_level = catalogue.declared(anomaly.metric, anomaly.column).is_level and anomaly.metric != COMBINATION
    is_clear = anomaly.severity is Severity.HARD or factor_between(value, usual) >= TENFOLD
    return value / usual if is_level and is_clear and is_gross(anomaly.column, value, usual) else None


def is_table_wide(anomaly: Anomaly) -> bool:
    """Rows were lost or doubled, which disturbs every column."""
    return anomaly.pillar in (Pillar.VOLUME, Pillar.FRESHNESS) or anomaly.metric == catalogue.DUPLICATE_KEYS.name


def in_order(anomalies: Iterable[Anomaly]) -> tuple[Anomaly, ...]:
    """The most telling first: each column's best anomaly, and only then the rest."""
    leading: dict[object, Anomaly] = {}
    rest = []
    for anomaly in sorted(
        anomalies,
        key=lambda each: (
            min(rank(each), _RANKS["median"]) if each.column and gross_factor(each) else rank(each),
            not gross_factor(each),
            rank(each),
            each.metric == revisions.DELETED and each.severity is not Severity.HARD,
            each.start,
            not each.segment,
            -each.strength,
            each.table,
            each.column or "",
            each.detail or "",
        ),
    ):
        about = (anomaly.table, anomaly.column or anomaly.metric)
        if leading.setdefault(about, anomaly) is not anomaly:
            rest.append(anomaly)

    return (*sorted(leading.values(), key=weight), *rest)


def weight(anomaly: Anomaly) -> tuple[float, ...]:
    """Among different columns: events first, then broken laws, then the furthest from its band."""
    if anomaly.pillar is not Pillar.DISTRIBUTION or rank(anomaly) < len(_EVENTS):
        return (0, rank(anomaly))
    return (1, anomaly.severity is not Severity.HARD, rank(anomaly) > _RANKS["null_rate"], -anomaly.strength)
