"""Plants faults in real hourly series, and counts those found and the incidents in the untouched ones.

The series are made from $BENCHMARK_DATA/nycflights13 and online_retail.
"""

import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks import DATA
from benchmarks.bench import Bench
from benchmarks.cost import of_work
from headwater import Incident, Project

POINTS = {"spike": 1, "dip": 3, "shift": 72, "flat line": 18}
HOUR = pd.Timedelta(hours=1)


def real_series() -> Iterator[tuple[str, pd.Series]]:
    weather = pd.read_parquet(DATA / "nycflights13" / "weather.parquet").query("origin == 'JFK'")
    weather.index = pd.to_datetime(weather.time_hour).dt.tz_localize(None)
    yield from ((name, weather[name].dropna().astype(float)) for name in ("temp", "humid", "pressure", "wind_speed"))
    flights = pd.read_parquet(DATA / "nycflights13" / "flights.parquet")
    by_hour = flights.groupby(flights.time_hour.dt.tz_localize(None))
    yield "departures", by_hour.dep_time.count().astype(float)
    yield "distance", by_hour.distance.mean().astype(float)
    sales = pd.read_parquet(DATA / "online_retail" / "online_retail.parquet")
    yield "invoices", sales.groupby(sales.InvoiceDate.dt.floor("h")).InvoiceNo.nunique().astype(float)


def incidents_in(series: pd.Series) -> list[Incident]:
    frame = pd.DataFrame({"at": series.index, "value": series.to_numpy()})
    with tempfile.TemporaryDirectory() as folder:
        found = Project(folder).scan({"series": frame}, as_of=series.index[-1] + HOUR).incidents
    return [each for each in found if any(anomaly.column == "value" for anomaly in each.anomalies)]


def planted(series: pd.Series, seed: int) -> tuple[pd.Series, list[tuple[str, pd.Timestamp, pd.Timestamp]]]:
    """One fault in each twelfth of the series but the first, at a point that is no lower than most."""
    draw, values, faults = np.random.default_rng(seed), series.to_numpy().copy(), []
    for part in range(1, 12):
        places = np.arange(len(values))[part * len(values) // 12 :][: len(values) // 24]
        first, fault = draw.choice(places[values[places] >= np.median(values[places])]), list(POINTS)[(part + seed) % 4]
        its = slice(first, first + POINTS[fault])
        factors = {"spike": 3, "dip": 0.1, "shift": 2}
        values[its] = values[its] * factors[fault] if fault in factors else values[first]
        faults.append((fault, series.index[first], series.index[its][-1]))
    return pd.Series(values, series.index), faults


def run(bench: Bench, size: int) -> None:
    notes, found, tried = [], Counter[str](), Counter[str]()

    def score() -> None:
        for seed, (name, series) in list(enumerate(real_series()))[:size]:
            days, (spoilt, faults) = (series.index[-1] - series.index[0]).days, planted(series, seed)
            starts = [pd.Timestamp(each.start).tz_localize(None) for each in incidents_in(spoilt)]
            hits = [fault for fault, first, last in faults if any(first - HOUR <= at <= last for at in starts)]
            found.update(hits)
            tried.update(fault for fault, _, _ in faults)
            untouched = 100 * len(incidents_in(series)) / days
            notes.append(f"{name}: found {len(hits)} of {len(faults)}; {untouched:.1f} incidents in 100 untouched days")

    cost = of_work(score)
    notes.append(", ".join(f"{fault} {found[fault]} of {count}" for fault, count in tried.items()))
    bench.record("two scans of each", replace(cost, note="\n".join(notes)))
