"""The project's state as Prometheus metrics."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from headwater.results.overviews import Overview
from headwater.web.dependencies import TheProject

router = APIRouter()


@router.get("/metrics", response_class=Response)
def metrics(project: TheProject) -> Response:
    """In Prometheus's text format."""
    return Response(generate_latest(_Gauges(project.overview())), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass(frozen=True)
class _Gauges(Collector):
    overview: Overview

    def collect(self) -> Iterator[GaugeMetricFamily]:
        its, scan = self.overview, self.overview.last_scan
        yield _gauge("incidents_open", "Open incidents.", "severity", its.open_incidents)
        yield _gauge("tables", "Watched tables.", "health", {str(state): n for state, n in its.coverage.items()})
        ranks = {table: health.rank for table, health in its.health.items()}
        yield _gauge(
            "table_health", "0 broken or blocked, 1 unknown or stale, 2 warning, 3 learning, 4 ok.", "table", ranks
        )
        yield _gauge("breaker_open", "1 for an open breaker.", "table", {each.subject: 1 for each in its.open_breakers})
        yield GaugeMetricFamily("headwater_alerts_undelivered", "Alerts that wait for a retry.", its.undelivered)
        if scan:
            yield GaugeMetricFamily(
                "headwater_last_scan_timestamp_seconds", "When it ended.", scan.finished.timestamp()
            )
            yield GaugeMetricFamily("headwater_last_scan_duration_seconds", "How long it took.", scan.seconds)
            yield GaugeMetricFamily("headwater_last_scan_errors", "Its errors, up to 20.", len(scan.errors))


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, int]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"headwater_{name}", meaning, labels=[label])
    for labelled, value in values.items():
        gauge.add_metric([labelled], value)
    return gauge
