"""Every metric, declared once. Within a column, the metrics that name a fault best come first.

In the SQL, :raw is the value as stored, :any the value as read, and :x the same without NaN or infinity.
`t` is the row's time and `h` its digest.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import cache
from math import inf, nan, ulp

from headwater.metrics.events import event_of
from headwater.metrics.metric import Direction, Family, Metric, Noise
from headwater.model.buckets import StatKey
from headwater.model.incidents import Anomaly
from headwater.model.pillars import Pillar
from headwater.model.relationships import Relationship
from headwater.model.rules import BOUND_ON_VALUES
from headwater.model.runs import Run
from headwater.model.spec import NULL_WORDS, names_any
from headwater.model.timeline import DAY, Timeline

UP, DOWN, BOTH, NEITHER = Direction

# The smallest changes that matter. For rates, as shares of rows:
_WRONG_ROWS = 0.015  # with a value that is wrong in itself
_ODD_ROWS = 0.04  # with a value that may well be right
_MIX = 0.1  # between values that are all right
# For the rest, as log ratios:
_QUARTER, _DOUBLE, _TENFOLD = 0.22, 0.69, 2.3

_MIX_CHANGED, _SPREAD_CHANGED = "the mix of {column} changed", "the spread of {column} changed"
_NULL_WORDS = ", ".join(f"'{word}'" for word in NULL_WORDS)
QUANTILES = ("p01", "p05", "p25", "median", "p75", "p95", "p99")
ID_QUANTILES = tuple(f"id {name}" for name in QUANTILES)  # stored for an id that is a number, but no series
# What a text's format is made of. Each is counted, and together they are its shape.
FORMAT_MARKS = {
    "a space": " ",
    "a hyphen": "-",
    "a slash": "/",
    "a full stop": ".",
    "a comma": ",",
    "a colon": ":",
    "an underscore": "_",
    "a plus sign": "+",
    "a bracket": "(",
    "a quote": '"',
    "a tag": "<",
}
FORMAT_TESTS = {name: f"STRPOS(:x, '{mark}') > 0" for name, mark in FORMAT_MARKS.items()} | {
    "a digit": "MATCHES(:x, '[0-9]')",
    "a non-ASCII character": "STORED_BYTES(:x) > LENGTH(:x)",
}


def count_of(*tests: str) -> str:
    """Those before the last only spare it: a pattern costs far more than a test that rules most values out."""
    if len(tests) == 1:
        return f"COUNT_WHERE({tests[0]})"
    return f"COUNT({''.join(f'CASE WHEN {test} THEN ' for test in tests)}1{' END' * len(tests)})"


def _rate(
    name: str, family: Family, suits: str, tests: Sequence[str], state: str, direction: Direction, smallest: float
) -> Metric:
    """The share of rows that pass the tests. With none, it is worked out from other figures."""
    says = f"{{column}} was {state} in {{value}} of rows"
    sql, condition = (count_of(*tests), tests[-1]) if tests else (None, None)
    return Metric(name, family, suits, sql, Noise.RATE, direction, says, smallest, condition=condition)


def _wrong(name: str, family: Family, suits: str, state: str, *tests: str) -> Metric:
    """Where it has never happened, it must not."""
    rate = _rate(name, family, suits, tests, state, UP, _WRONG_ROWS)
    return replace(rate, invariant=True, drift=0.15, drift_direction=UP, erases=family is Family.MISSING)


def _shape(name: str, state: str, *tests: str, direction: Direction = BOTH, smallest: float = _MIX) -> Metric:
    return replace(_rate(name, Family.FORMAT, "words", tests, state, direction, smallest), over="sampled")


def _level(name: str, family: Family, sql: str, called: str, smallest: float, direction: Direction = BOTH) -> Metric:
    says = f"the {called} of {{column}} was {{value}}"
    return Metric(name, family, "measure", sql, Noise.LEVEL, direction, says, smallest, over="finite", reveals=True)


def _extreme(name: str, called: str, direction: Direction, side: str) -> Metric:
    level = _level(name, Family.EXTREME, f"{name.upper()}(:x)", called, _TENFOLD, direction)
    return replace(level, in_metadata=True, tail=(side, 0.001))


def _length(name: str, aggregate: str, called: str, direction: Direction) -> Metric:
    says = f"the {called} length of {{column}} was {{value}}"
    return Metric(name, Family.LENGTH, "words", f"{aggregate}(LENGTH(:x))", Noise.SIZE, direction, says, _QUARTER)


def _quantile(name: str, called: str, direction: Direction = NEITHER) -> Metric:
    level = _level(name, Family.QUANTILE, "SORTED(:x)", called, _QUARTER, direction)
    then = f"ON_GRID(:x, {QUANTILES.index(name) + 1})"
    return replace(level, then=then, over="sampled", supporting=True, min_values=5)


def _tail(name: str, called: str, direction: Direction) -> Metric:
    """A few percent of sentinels move it, and one wild value does not."""
    quantile = _quantile(name, called, direction)
    return replace(quantile, family=Family.EXTREME, smallest=_TENFOLD, supporting=False, min_values=100)


def _twentieth(name: str, called: str, end: str, side: str) -> Metric:
    """It shows a part of the rows that moves."""
    quantile, subject = _quantile(name, called, BOTH), f"the {end} twentieth of {{column}}"
    return replace(quantile, is_level=True, tail=(side, 0.05), subject=subject, called=f"{called} ")


def _distance(name: str, family: Family, suits: str, says: str, smallest: float) -> Metric:
    """How far a whole distribution is from that of the weeks before."""
    return Metric(
        name, family, suits, None, Noise.DISTANCE, UP, says, smallest, "sampled", min_values=50, relative=True
    )


def _hours(first: int) -> Metric:
    test = f"AS_WHOLE(:x / 14400) - 6 * AS_WHOLE(:x / 86400) = {first // 4}"
    share = _rate("hour_share", Family.MIX, "clock", [test], "in the hours {detail}", BOTH, _MIX)
    return replace(share, detail=f"{first:02}:00-{first + 4:02}:00", over="sampled", whole_bucket=True)


ROW_COUNT = Metric(
    "row_count",
    Family.VOLUME,
    "table",
    "COUNT(*)",
    Noise.COUNT,
    BOTH,
    "there were {value} rows {per}",
    0.3,
    "rows",
    is_level=True,
    pillar=Pillar.VOLUME,
    drift=0.5,
    drift_direction=DOWN,
    subject="the row count",
    in_metadata=True,
)
DUPLICATE_KEYS = replace(
    _wrong("duplicate_rate", Family.DUPLICATES, "key", "a duplicate"),
    sql="COUNT(:raw) - DISTINCT_COUNT(:raw)",
    from_digests="repeats",
)
DUPLICATE_ROWS = replace(
    DUPLICATE_KEYS,
    suits="keyless",
    sql="COUNT(*) - COUNT(DISTINCT h)",
    says="{value} of rows were duplicates",
    over="rows",
)
NULL_RATE = replace(
    _wrong("null_rate", Family.MISSING, "any", "null", ":raw IS NULL"),
    sql="COUNT(*) - COUNT(:raw)",
    over="rows",
    fewest_rows=1,
    describes=True,
    in_metadata=True,
)
# A zero or a negative may be a rare, honest value, so a few of them break nothing.
ZERO_RATE = replace(
    _wrong("zero_rate", Family.INVALID, "number", "zero", ":x = 0"),
    fewest_rows=inf,
    describes=True,
    counts_between=(0, 0),
    erases=True,
)
NEGATIVE_RATE = replace(
    _wrong("negative_rate", Family.INVALID, "number", "negative", ":x < 0"),
    fewest_rows=inf,
    counts_between=(-inf, -ulp(0)),
)
SHARE = replace(
    _rate("share", Family.MIX, "category", (), "{detail}", BOTH, _MIX),
    reveals=True,
    describes=True,
    says_privately=_MIX_CHANGED,
)
NEW_VALUES = replace(
    _rate("new_value_rate", Family.NEW_VALUES, "category", (), "a new value, {detail},", UP, _ODD_ROWS),
    reveals=True,
    relative=True,
    erases=True,
    says_privately="{column} had a new value",
)
VANISHED_VALUES = replace(
    NEW_VALUES,
    name="vanished_value_rate",
    family=Family.MIX,
    says="{column} lacked values that had been {value} of rows, such as {detail},",
    says_privately="{column} lacked one of its usual values",
    smallest=_WRONG_ROWS,
    erases=False,
    whole_bucket=True,
)
MIX_CHANGE = replace(
    _distance(
        "mix_change", Family.MIX, "category", "the mix of {column} changed by {value} of rows, most in {detail},", 0.15
    ),
    over="filled",
    says_privately=_MIX_CHANGED,
    reveals=True,
    whole_bucket=True,
)
FORMAT_CHANGE = _distance(
    "format_change", Family.FORMAT, "words", "the format of {column} changed in {value} of rows, as to {detail},", 0.15
)
SHAPE_CHANGE = replace(
    _distance(
        "shape_change", Family.SPREAD, "measure", "the values of {column} moved by {value} of their usual range", 0.2
    ),
    says_privately=_SPREAD_CHANGED,
    reveals=True,
    whole_bucket=True,
)
# It goes by the count of digits alone, so it tells no more than a length. One digit more is any counter's due.
MAGNITUDE = Metric(
    "magnitude",
    Family.MAGNITUDE,
    "unrevealed number",
    "EXP(2.302585092994046 * AVG(AS_WHOLE(LN(ABS(NULLIF(:x, 0))) / 2.302585)))",
    Noise.SIZE,
    BOTH,
    "the order of magnitude of {column} was {value}",
    _TENFOLD + _DOUBLE,
    over="sampled",
    is_level=True,
    min_values=5,
    called="order of magnitude ",
)
COMMONEST = replace(
    _rate("commonest_share", Family.VARIETY, "any", (), "one and the same value", UP, _ODD_ROWS),
    over="sampled",
    min_values=10,
    erases=True,
    from_digests="commonest",
)
DISTINCT = replace(
    _rate("distinct_share", Family.VARIETY, "any", (), "a distinct value", DOWN, _DOUBLE),
    noise=Noise.SIZE,
    over="sampled",
    whole_bucket=True,
    min_values=30,
    from_digests="distinct",
)
MEAN = replace(
    _level("mean", Family.AVERAGE, "AVG(:x)", "mean", _QUARTER),
    supporting=True,
    is_level=True,
    deviation="stddev",
    called="mean ",
)
GEOMETRIC_MEAN = replace(
    _level("geometric_mean", Family.AVERAGE, "EXP(AVG(LN(ABS(NULLIF(:x, 0)))))", "typical size", _QUARTER),
    noise=Noise.SIZE,
    over="sampled",
    is_level=True,
    drift=0.4,
    called="typically ",
)
MAXIMUM, MINIMUM = _extreme("max", "maximum", UP, ">"), _extreme("min", "minimum", DOWN, "<")
MEDIAN = replace(_quantile("median", "median", BOTH), is_level=True, describes=True, called="median ")
ORPHANS = _wrong("orphan_rate", Family.RELATIONSHIP, "related", "missing from {detail}")
VIOLATIONS = _wrong("violation_rate", Family.RELATIONSHIP, "related", "not the one that goes with its {detail}")
CORRELATION = Metric(
    "correlation",
    Family.RELATIONSHIP,
    "related",
    None,
    Noise.LEVEL,
    BOTH,
    "the correlation of {column} with {detail} was {value}",
    0.1,
    unit=2,
)


def _of_jobs(name: str, says: str, unit: float | None, smallest: float, direction: Direction = UP) -> Metric:
    return Metric(
        name, Family.JOB, "job", None, Noise.LEVEL, direction, says, smallest, "rows", pillar=Pillar.JOB, unit=unit
    )


def _longest(runs: Sequence[Run], _: Timeline) -> float:
    lengths = (run.ended - run.started for run in runs if run.ended and not run.failure)
    return max((each.total_seconds() for each in lengths), default=nan)


def _written(runs: Sequence[Run], _: Timeline) -> float:
    counts = [run.rows for run in runs if run.rows is not None]
    return sum(counts) if counts else nan


_START = _of_jobs("start_minute", "it started {value} minutes after midnight", 2000, 0.015)  # half an hour late
_RETRIES = _of_jobs("retries", "it needed {value} retries", 2, 0.4)
# Each with what gives it, from a day's runs.
OF_RUNS: dict[Metric, Callable[[Sequence[Run], Timeline], float]] = {
    _of_jobs("run_seconds", "it ran for {value} seconds", 30, _DOUBLE, BOTH): _longest,
    replace(_START, needs_schedule=True): lambda runs, timeline: timeline.wall(runs[0].started) % DAY / 60,
    replace(_RETRIES, needs_schedule=True): lambda runs, _: max(run.retries for run in runs),
    replace(_of_jobs("rows_written", "it wrote {value} rows {per}", None, _DOUBLE, BOTH), whole_bucket=True): _written,
}
# Of a table that has one row an interval. `detect/points` works them out.
_POINT = Metric("point_value", Family.AVERAGE, "points", None, Noise.LEVEL, BOTH, "{column} was {value}", reveals=True)
POINT_VALUE = replace(_POINT, is_level=True)
FLAT_LINE = replace(
    _POINT,
    name="flat_line",
    says="{column} stood still at {value}",
    says_privately="{column} stood still",
    relative=True,
)
POINT_STEP = replace(
    _POINT,
    name="point_step",
    family=Family.SPREAD,
    direction=UP,
    says="{column} moved by about {value} from one row to the next",
    says_privately="{column} was unusually unsteady",
)
HOUR_SHARES = tuple(map(_hours, range(0, 24, 4)))
METRICS = (
    ROW_COUNT,
    DUPLICATE_ROWS,
    DUPLICATE_KEYS,
    NULL_RATE,
    _wrong("unreadable_rate", Family.INVALID, "parsed", "not of its usual type", ":any IS NULL AND :raw IS NOT NULL"),
    replace(
        _wrong("nonfinite_rate", Family.INVALID, "measure", "NaN or infinite", "NOT ABS(:any) < 1e150"),
        sql="COUNT(:any) - COUNT(:x)",
    ),
    ZERO_RATE,
    NEGATIVE_RATE,
    replace(
        _wrong("blank_rate", Family.MISSING, "text", "blank", ":x < '!'", r"MATCHES(:x, '^\s*$')"),
        condition="TRIM(:x) = ''",
    ),
    _wrong(
        "null_word_rate",
        Family.MISSING,
        "text",
        "a word for null, such as N/A,",
        "STORED_BYTES(:x) < 12",
        f"CONTAINS('{' '.join(NULL_WORDS)}', LOWER(TRIM(:x)))",
        f"LOWER(TRIM(:x)) IN ({_NULL_WORDS})",
    ),
    _wrong("epoch_zero_rate", Family.INVALID, "other time", "1970-01-01", "ABS(:x) < 86400"),
    _rate("future_rate", Family.INVALID, "other time", [":x > :horizon"], "in the future", UP, _ODD_ROWS),
    _rate(
        "backdated_rate",
        Family.INVALID,
        "second time",
        [":x < :earliest"],
        "earlier than the row's own time",
        UP,
        _ODD_ROWS,
    ),
    NEW_VALUES,
    VANISHED_VALUES,
    SHARE,
    MIX_CHANGE,
    _shape(
        "padded_rate",
        "padded with spaces",
        ":x < '!' OR RIGHT(:x, 1) < '!'",
        r"MATCHES(:x, '^\s|\s$')",
        direction=UP,
        smallest=_ODD_ROWS,
    ),
    replace(
        _length("mean_length", "AVG", "mean", BOTH), drift=0.4, deviation="length_stddev", describes=True, erases=True
    ),
    _shape(
        "uuid_rate",
        "a UUID",
        "STORED_BYTES(:x) = 36",
        "MATCHES(:x, '^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$')",
        smallest=_ODD_ROWS,
    ),
    _shape(
        "email_rate",
        "an email address",
        "STRPOS(:x, '@') > 0",
        "MATCHES(:x, '^[^@ ]+@[^@ ]+[.][^@ ]+$')",
        smallest=_ODD_ROWS,
    ),
    _shape("url_rate", "a URL", "STRPOS(:x, '://') > 0", "MATCHES(:x, '^[A-Za-z]+://')"),
    _shape("digits_rate", "all digits", ":x < ':'", "MATCHES(:x, '^[0-9]+$')"),
    _shape("upper_case_rate", "in upper case", ":x = UPPER_CASE(:x) AND :x <> LOWER_CASE(:x)"),
    _shape("lower_case_rate", "in lower case", ":x = LOWER_CASE(:x) AND :x <> UPPER_CASE(:x)"),
    FORMAT_CHANGE,
    replace(_length("min_length", "MIN", "least", NEITHER), tail=("<", 0.001)),
    replace(_length("max_length", "MAX", "greatest", NEITHER), tail=(">", 0.001)),
    COMMONEST,
    FLAT_LINE,
    POINT_VALUE,
    POINT_STEP,
    MEDIAN,
    MEAN,
    GEOMETRIC_MEAN,
    MAXIMUM,
    MINIMUM,
    _tail("p99", "99th percentile", UP),
    _tail("p01", "1st percentile", DOWN),
    _twentieth("p95", "95th percentile", "top", ">"),
    _twentieth("p05", "5th percentile", "bottom", "<"),
    replace(_quantile("p75", "75th percentile"), tail=(">", 0.25)),
    replace(_quantile("p25", "25th percentile"), tail=("<", 0.25)),
    replace(
        _level("stddev", Family.SPREAD, "STDDEV_SAMP(:x)", "standard deviation", _DOUBLE),
        noise=Noise.SIZE,
        supporting=True,
        says_privately=_SPREAD_CHANGED,
    ),
    SHAPE_CHANGE,
    MAGNITUDE,
    DISTINCT,
    *HOUR_SHARES,
    ORPHANS,
    VIOLATIONS,
    CORRELATION,
    *OF_RUNS,
)

REVEALING = {metric.stat for metric in METRICS if metric.reveals} | {"log_stddev", *ID_QUANTILES}
BY_NAME = {metric.name: metric for metric in METRICS if metric is not DUPLICATE_ROWS}


@cache
def custom(name: str) -> Metric:
    """A user's own aggregate. Nothing is known of its noise, so all of it is learned."""
    metric = Metric(name, Family.CUSTOM, "table", None, Noise.LEVEL, BOTH, f"{name} was {{value}}", 0.1, "rows")
    privately = "{metric} was unusually {way}"
    return replace(metric, whole_bucket=True, is_level=True, subject="{metric}", says_privately=privately)


def of_relationship(relationship: Relationship) -> Metric:
    metric = ORPHANS if relationship.references else VIOLATIONS if relationship.follows_from else CORRELATION
    return replace(metric, detail=relationship.detail)


def denominator(metric: Metric, field: str) -> StatKey:
    """The statistic that counts the values behind it."""
    return ("", ROW_COUNT.stat) if metric.over == "rows" or not field else (field, metric.over)


def metric_of(anomaly: Anomaly) -> Metric:
    name, column = anomaly.metric, anomaly.column
    return DUPLICATE_ROWS if (name, column) == (DUPLICATE_ROWS.name, None) else BY_NAME.get(name) or custom(name)


def family_of(anomaly: Anomaly) -> Family:
    return metric_of(anomaly).family


def reveals(anomaly: Anomaly, private: Container[str]) -> bool:
    """Whether it says something of the values of these fields."""
    has_values = anomaly.metric in REVEALING or anomaly.model == BOUND_ON_VALUES
    is_quoted = bool(event_of(anomaly).says_privately) and any(each in private for each in anomaly.extent.columns)
    is_quoted = is_quoted or any(each in private for each in anomaly.extent.quoted)
    return ((anomaly.column or "") in private and has_values) or is_quoted or names_any(anomaly.segment, private)
