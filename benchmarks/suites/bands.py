"""Judges series of 365 days from scratch, with each model."""

from datetime import UTC, datetime
from functools import partial

import numpy as np

from benchmarks.bench import Bench, apart
from benchmarks.cost import Cost, of_work
from headwater.detect.context import DetectionContext
from headwater.detect.detector import Detector
from headwater.detect.series.matrix import SeriesKey, SeriesMatrix
from headwater.detect.state import State
from headwater.kinds.events import EVENTS
from headwater.metrics.catalogue import BY_NAME
from headwater.model.buckets import Bucket, Buckets
from headwater.model.history import History
from headwater.model.spec import TableSpec
from headwater.model.tables import TableRef
from headwater.model.timeline import Timeline
from headwater.model.tuning import Model, Monitor, Tuning

DAYS, ROWS = 365, 2000
RATES, LEVELS = ("null_rate", "zero_rate", "commonest_share"), ("geometric_mean", "max")


def run(bench: Bench, size: int) -> None:
    for model in (each for each in Model if each not in (Model.THRESHOLD, Model.OFF)):
        bench.time(model, partial(apart, _judged, size, model))


def _matrix(first: int, series: int) -> SeriesMatrix:
    """Every series is noisy, and one cell in a thousand is a fault."""
    rng = np.random.default_rng(0)
    keys = [
        SeriesKey(f"c{n}", BY_NAME[name]) for n in range(series // len(RATES + LEVELS)) for name in (*RATES, *LEVELS)
    ]
    keys[0] = SeriesKey(None, BY_NAME["row_count"])
    shape, is_rate = (DAYS, len(keys)), np.array([key.metric.name in RATES for key in keys])
    rates = rng.binomial(ROWS, rng.uniform(0.01, 0.2, len(keys)), shape) / ROWS
    values = np.where(is_rate, rates, rng.lognormal(7, 0.05, shape)) * np.where(rng.random(shape) < 0.001, 3, 1)
    errors = np.where(is_rate, 0, values / 50)
    return SeriesMatrix(
        np.arange(DAYS) + first, tuple(keys), values, np.full(shape, ROWS, float), errors, 0 * errors, values < 0
    )


def _judged(series: int, model: Model) -> Cost:
    now, timeline = datetime(2025, 1, 1, tzinfo=UTC), Timeline()
    first = timeline.index(now) - DAYS
    buckets = Buckets(Bucket(first + n, ROWS, now) for n in range(DAYS))
    history = History(TableRef("bench", "main", "wide"), now, now, buckets=buckets)
    context = DetectionContext(
        history, TableSpec((), timeline, EVENTS.traits), Tuning(monitors=(Monitor(model=model),)), (), buckets.unsaved
    )
    matrix = _matrix(first, series)
    return of_work(lambda: Detector(context, State()).learn_matrix(matrix).in_series())
