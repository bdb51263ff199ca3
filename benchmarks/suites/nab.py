"""The Numenta Anomaly Benchmark's standard profile. The data is in $BENCHMARK_DATA/nab.

Each series is scanned as a table, with no setting but the sensitivity. An incident counts as one detection, at the
point when a scan could first have raised it, which may be later than its start.
"""

import json
import math
import tarfile
import tempfile
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks import DATA
from benchmarks.bench import Bench
from benchmarks.cost import Cost, of_work
from headwater import Project
from headwater.model.incidents import Anomaly

FALSE_POSITIVE = 0.11


def worth(position: float) -> float:
    """-1 is a window's start and 0 its end."""
    return -1.0 if position > 3 else 2 / (1 + math.exp(5 * position)) - 1


def score(times: pd.Series, windows: list[list[str]], detections: list[int]) -> float:
    spans = [
        (times.searchsorted(pd.Timestamp(a)), times.searchsorted(pd.Timestamp(b), "right") - 1) for a, b in windows
    ]
    scored = [at for at in detections if at >= min(0.15 * len(times), 750)]
    total = 0.0
    for first, last in spans:
        hits = [worth((at - last - 1) / (last - first + 1)) / worth(-1) for at in scored if first <= at <= last]
        total += max(hits, default=-1)
    for at in (at for at in scored if not any(first <= at <= last for first, last in spans)):
        before = [(at - last) / (last - first) for first, last in spans if last < at]
        total += FALSE_POSITIVE * (worth(before[-1]) if before else -1)
    return total


def raised_at(anomaly: Anomaly) -> datetime:
    """A figure of a day is known when that day is over, and a gap within a day after three hours."""
    wait = timedelta(hours=3) if anomaly.grain.in_a_day > 1 else anomaly.grain.duration
    return (anomaly.deviation.shown_at or anomaly.start + wait).replace(tzinfo=None)


def detections(frame: pd.DataFrame, sensitivity: str) -> list[int]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "headwater.yml").write_text(f"sensitivity: {sensitivity}\n")
        found = Project(folder).scan({"series": frame}, as_of=frame.timestamp.max() + pd.Timedelta(seconds=1)).incidents
    raised = (min(map(raised_at, incident.anomalies)) for incident in found)
    return sorted({min(int(frame.timestamp.searchsorted(at)), len(frame) - 1) for at in raised})


def run(bench: Bench, size: int) -> None:
    windows = dict(list(json.loads((DATA / "nab" / "combined_windows.json").read_text()).items())[-size:])
    with tarfile.open(DATA / "nab" / "data.tar.xz") as archive:
        frames = {name: pd.read_csv(archive.extractfile(f"data/{name}"), parse_dates=["timestamp"]) for name in windows}

    def scored(sensitivity: str) -> Cost:
        found: dict[str, list[int]] = {}
        cost = of_work(lambda: found.update((name, detections(its, sensitivity)) for name, its in frames.items()))
        raw = sum(score(frame.timestamp, windows[name], found[name]) for name, frame in frames.items())
        count = sum(map(len, windows.values()))
        return replace(cost, note=f"scores {100 * (raw + count) / (2 * count):.1f}")

    for sensitivity in ("low", "medium", "high"):
        bench.time(f"sensitivity {sensitivity}", partial(scored, sensitivity))
