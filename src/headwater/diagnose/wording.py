"""The sentences that say what happened."""

from collections.abc import Sequence
from dataclasses import replace
from math import log10

from headwater.detect import commits, files, freshness, jobs, revisions, rules, schema
from headwater.detect.combinations import COMBINATION
from headwater.diagnose.ranking import gross_factor
from headwater.metrics import catalogue
from headwater.model.incidents import Anomaly
from headwater.model.phrases import conditions, counted, listing, number, percent, period
from headwater.model.pillars import Pillar
from headwater.model.units import conversion_of

_EVENTS = {
    freshness.GAP: "no data arrived",
    freshness.DORMANT: "dormant, with no data",
    files.UNREAD: "the file {details} could not be read ({found}), so its rows are unchecked",
    files.HEADERLESS: "the file {details} came without its header",
    revisions.EMPTIED: "the table was emptied",
    revisions.DELETED: "{rows} were deleted from history, dated",
    revisions.INSERTED: "{rows} were added to history long after the fact, dated",
    revisions.UNDATED: "{rows} turned up with no usable {column}",
    revisions.FUTURE: "{rows} turned up with {column} in the future",
    COMBINATION: "each metric was in its band, but together they were unlike any day before ({details})",
    rules.FAILING_ROWS: "{rows} broke the rule [{details}]",
    rules.OUT_OF_BOUNDS: "the rule [{details}] was broken, at {value},",
    rules.MISMATCH: "the rule [{details}] was broken ({found})",
    rules.UNMET: "the rule [{details}] was not met",
    rules.UNEVALUATED: "the rule [{details}] could not be evaluated",
    jobs.FAILED: "it {details}",
    jobs.WROTE_NOTHING: "it succeeded and wrote nothing",
    jobs.OVER_LIMIT: "it {details}",
    schema.APPEARED: "new",
    schema.VANISHED: "gone from the source",
    schema.ADDED: "{columns} added",
    schema.DROPPED: "{columns} dropped",
    schema.FELL_EMPTY: "{columns} empty",
    schema.RENAMED: "{columns} {probably}renamed to {details}",
    schema.REPARTITIONED: "its partitioning changed from {details}",
    commits.SHRANK: "it lost {rows}",
    commits.SMALL_FILES: "it needs compacting: {count} small files have piled up",
    commits.DELETE_FILES: "it needs compacting: {count} delete files have piled up",
    commits.SNAPSHOTS: "its snapshots need expiring: {count} have piled up",
    schema.RETYPED: "{columns} retyped from {details}",
}
# A file's path holds partition values, and the reason why it could not be read may quote its rows.
_FILES = {
    files.UNREAD: "a file could not be read, so its rows are unchecked",
    files.HEADERLESS: "a file came without its header",
}
_MIXES = {
    catalogue.NEW_VALUES.name: "{} had a new value",
    catalogue.VANISHED_VALUES.name: "{} lacked one of its usual values",
    **dict.fromkeys((catalogue.SHARE.name, catalogue.MIX_CHANGE.name), "the mix of {} changed"),
    **dict.fromkeys((catalogue.SHAPE_CHANGE.name, "stddev"), "the spread of {} changed"),
}
_LEVELS = {  # what has changed size, and what its figure is called
    catalogue.ROW_COUNT.name: ("the row count", ""),
    "median": ("{column}", "median "),
    "mean": ("{column}", "mean "),
    "geometric_mean": ("{column}", "typically "),
    catalogue.MAGNITUDE.name: ("{column}", "order of magnitude "),
    "p95": ("the top twentieth of {column}", "95th percentile "),
    "p05": ("the bottom twentieth of {column}", "5th percentile "),
}
_NEARLY_ROUND = 0.08  # as a power of ten: a fifth either way
_MANY_COLUMNS = 20  # past this, their number is the news
_LASTING = (
    files.UNREAD,
    rules.MISMATCH,
    freshness.GAP,
    freshness.DORMANT,
    schema.FELL_EMPTY,
    rules.UNMET,
    rules.UNEVALUATED,
    *commits.NEGLECT,
)


def clause(alike: Sequence[Anomaly], dated: bool = True) -> str:
    """For one anomaly, or for several schema changes of one kind."""
    anomaly = alike[0]
    is_event = anomaly.metric in _EVENTS and not anomaly.strength
    ongoing = anomaly.end is None and not anomaly.rewritten and (not is_event or anomaly.metric in _LASTING)
    if anomaly.metric == freshness.GAP and anomaly.end and anomaly.end <= anomaly.last:
        ongoing = True  # it was accepted, though the silence went on
    when = period(
        anomaly.start, anomaly.last, anomaly.grain, ongoing or anomaly.drift, anomaly.metric == freshness.DORMANT
    )
    where = f" where {conditions(anomaly.segment)}" if anomaly.segment else ""
    return (_event if is_event else _series)(alike, f"{where}{f' {when}' * dated}")


def without_values(anomaly: Anomaly) -> str:
    """For a message that leaves the machine: it gives rates and counts, and no value of the data or a level of one."""
    where = f" for one value of {listing([column for column, _ in anomaly.segment])}" if anomaly.segment else ""
    when = period(anomaly.start, anomaly.last, anomaly.grain, ongoing=anomaly.end is None)
    is_own = anomaly.metric not in catalogue.BY_NAME and anomaly.metric not in _EVENTS
    if anomaly.metric in _FILES:
        return f"{_FILES[anomaly.metric]} {period(anomaly.start, anomaly.last, anomaly.grain)}"
    if anomaly.metric == rules.OUT_OF_BOUNDS:
        return f"the rule [{anomaly.detail}] was broken{where} {when}"
    if not is_own and not catalogue.declared(anomaly.metric, anomaly.column).reveals:
        return clause([replace(anomaly, segment=())]) + where
    if factor := gross_factor(anomaly):
        return f"{anomaly.column or anomaly.metric} was {_times_usual(factor)}{where} {when}{_unit(anomaly, factor)}"
    way = "high" if (anomaly.observed or 0) > (anomaly.expected or 0) else "low"
    level = f"{anomaly.metric} was unusually {way}" if is_own else f"{anomaly.column} had unusually {way} values"
    return f"{_MIXES[anomaly.metric].format(anomaly.column) if anomaly.metric in _MIXES else level}{where} {when}"


def shown(anomaly: Anomaly, value: float | None) -> str:
    return (percent if catalogue.declared(anomaly.metric, anomaly.column).is_share else number)(value or 0)


def _series(alike: Sequence[Anomaly], setting: str) -> str:
    anomaly = alike[0]
    metric = catalogue.declared(anomaly.metric, anomaly.column)
    detail = f"'{anomaly.detail}'" if metric.reveals else anomaly.detail
    is_one_bucket = anomaly.start == anomaly.last and anomaly.end is not None
    says = metric.says.format(
        column=anomaly.column,
        value=shown(anomaly, anomaly.typical),
        detail=detail,
        per=_per(anomaly) * (not is_one_bucket),
    ).rstrip()
    if anomaly.rewritten:
        setting = f" throughout its history, which was rewritten{setting}"
    expected = anomaly.expected if anomaly.usual is None else anomaly.usual
    if factor := gross_factor(anomaly):
        subject, called = _LEVELS.get(anomaly.metric, ("{metric}", ""))
        subject = subject.format(column=anomaly.column, metric=anomaly.metric)
        figures = f"{called}{shown(anomaly, anomaly.typical)}, usually {shown(anomaly, expected)}"
        return f"{subject} was {_times_usual(factor)}{setting} ({figures}){_unit(anomaly, factor)}"
    if anomaly.rewritten:
        return f"{says}{setting} (from {shown(anomaly, anomaly.expected)})"
    if anomaly.drift:
        return f"{says}, having drifted from {shown(anomaly, anomaly.expected)}{setting}"
    usual = "" if metric.relative or expected is None else f" (usually {shown(anomaly, expected)})"
    return f"{says}{setting}".removesuffix(",") + usual


def _times_usual(factor: float) -> str:
    """A round factor where the figures are near one, since that is what the reader will look for."""
    larger = max(factor, 1 / factor)
    rounded = 10 ** round(log10(larger))
    size = rounded if abs(log10(larger / rounded)) < _NEARLY_ROUND else float(f"{larger:.2g}")
    return f"about {number(size)} times its usual size" if factor > 1 else f"about 1/{number(size)} of its usual size"


def _unit(anomaly: Anomaly, factor: float) -> str:
    value = anomaly.typical or 0
    if not (found := conversion_of(anomaly.column or "", value, value / factor)):
        return ""
    now, before = (found.small, found.large) if factor > 1 else (found.large, found.small)
    return f", as if it were in {now} instead of {before}"


def _event(alike: Sequence[Anomaly], setting: str) -> str:
    anomaly = alike[0]
    names = [each.column or "" for each in alike]
    says = _EVENTS[anomaly.metric].format(
        count=f"{anomaly.typical or 0:,.0f}",
        probably="probably " * (anomaly.model != schema.BY_FIELD_ID),
        rows=counted(round(anomaly.typical or 0), "row"),
        value=number(anomaly.typical or 0),
        found=anomaly.model,
        column=anomaly.column,
        columns=_columns(names),
        details=listing([each.detail or "" for each in alike]),
    )
    usual = ""
    if anomaly.pillar is Pillar.JOB and anomaly.metric in (freshness.GAP, freshness.DORMANT):
        says = "it did not run"
    elif anomaly.metric == freshness.GAP and anomaly.expected:
        usual = f" (usually {counted(round(anomaly.expected), 'row')} {_per(anomaly)})"
    elif anomaly.metric in (revisions.EMPTIED, commits.SHRANK) and anomaly.expected:
        usual = f" (it had {counted(round(anomaly.expected), 'row')})"
    return f"{says}{setting}{usual}"


def _columns(names: Sequence[str]) -> str:
    if len(names) > _MANY_COLUMNS:
        return f"{len(names):,} columns, such as {listing(names[:2])}, were"
    return f"column {names[0]} was" if len(names) == 1 else f"columns {listing(names)} were"


def _per(anomaly: Anomaly) -> str:
    return f"{'an' if anomaly.grain == 'hour' else 'a'} {anomaly.grain}"
