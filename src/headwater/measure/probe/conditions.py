"""Tests that may pick out the rows behind an anomaly."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isnan
from statistics import median

from headwater.metrics import catalogue
from headwater.metrics.metric import Noise
from headwater.model.buckets import Bucket
from headwater.model.incidents import Anomaly
from headwater.model.phrases import number
from headwater.model.spec import Field, Reading, Role
from headwater.sources.dialect import Dialect

# A quantile of the healthy buckets, the side of it that is odd, and the share of healthy rows that are there.
_RANGES = (
    ("max", ">", 0.001),
    ("p95", ">", 0.05),
    ("p75", ">", 0.25),
    ("min", "<", 0.001),
    ("p05", "<", 0.05),
    ("p25", "<", 0.25),
)


@dataclass(frozen=True)
class Condition:
    field: Field
    template: str  # over :x, :any and :raw, as in the catalogue; its :value is the next
    value: str | float | None = None
    usual: float = 0  # the share of healthy rows that it holds for, where there are no such rows to ask
    state: str = ""  # "null", or "999999"

    def sql(self, dialect: Dialect, symbols: Mapping[str, str]) -> str:
        value = "" if self.value is None else dialect.literal(self.value)
        return dialect.render(self.template, value=value, **symbols)


def candidates(anomaly: Anomaly, field: Field, healthy: Sequence[Bucket], mode: float | None) -> Iterator[Condition]:
    """`mode` is a numeric field's commonest value in the bad buckets."""
    metric, usual = catalogue.declared(anomaly.metric, anomaly.column), anomaly.expected or 0
    rose = (anomaly.observed or 0) > usual
    if metric.condition and not any(limit in metric.condition for limit in (":horizon", ":earliest")):
        holds = metric.condition if rose else f"NOT ({metric.condition})"
        yield Condition(field, holds, None, usual if rose else 1 - usual)
    elif metric in (catalogue.SHARE, catalogue.NEW_VALUES) and rose and field.reading is Reading.TEXT:
        yield Condition(field, ":x = :value", anomaly.detail, usual)
    elif test := catalogue.FORMAT_TESTS.get(anomaly.detail or "") if metric is catalogue.FORMAT_CHANGE else None:
        yield from (Condition(field, test), Condition(field, f"NOT ({test})"))
    elif metric.name == "mean_length":
        lengths = _usual(healthy, field, "max_length" if rose else "min_length")
        yield from (Condition(field, f"LENGTH(:x) {'>' if rose else '<'} :value", int(each), 0.001) for each in lengths)
    elif field.role is Role.MEASURE and not field.private and (metric.noise is not Noise.RATE or mode is not None):
        yield from [Condition(field, ":x = :value", mode)] if mode is not None else []
        for stat, side, share in _RANGES:
            limits = _usual(healthy, field, stat)
            yield from (Condition(field, f":x {side} :value", float(f"{each:.6g}"), share) for each in limits)


def repeated(anomaly: Anomaly, key: Field) -> Condition:
    """Holds for each copy of a duplicate, the first too."""
    return Condition(key, ":raw IS NOT NULL AND COUNT(*) OVER (PARTITION BY :raw) > 1", None, anomaly.expected or 0)


def states(field: Field, bad: Bucket, mode: float | None) -> Iterator[tuple[Condition, float]]:
    """Values that stand for "unknown", with the share of a bad bucket's rows that each is in."""
    nulls, sampled = (bad.stat(field.name, name) or 0 for name in (catalogue.NULL_RATE.stat, "sampled"))
    filled = 1 - nulls / bad.rows
    yield Condition(field, ":raw IS NULL", state="null"), 1 - filled
    if zeros := bad.stat(field.name, "zero_rate"):
        yield Condition(field, ":x = 0", state="0"), zeros / bad.rows
    if mode and sampled:
        commonest = (bad.stat(field.name, catalogue.COMMONEST.stat) or 0) / sampled
        yield Condition(field, ":x = :value", mode, state=number(mode).replace(",", "")), filled * commonest


def _usual(healthy: Sequence[Bucket], field: Field, stat: str) -> list[float]:
    known = [value for bucket in healthy if (value := bucket.stat(field.name, stat)) is not None and not isnan(value)]
    return [median(known)] if known else []
