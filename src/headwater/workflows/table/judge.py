"""Finds a table's anomalies in its history, by its settings. No I/O."""

from collections.abc import Collection
from fnmatch import fnmatchcase

from headwater.config.settings import FILE_NAME, TableSettings
from headwater.config.tuning import tuning_of
from headwater.detect import freshness
from headwater.detect.context import DetectionContext
from headwater.detect.panel import panel_of
from headwater.detect.table import anomalies_of, learned_of
from headwater.measure import commits
from headwater.metrics import catalogue
from headwater.model.errors import ConfigError
from headwater.model.history import History
from headwater.model.incidents import Anomaly
from headwater.model.names import nearest
from headwater.model.rules import TOTAL_ROWS
from headwater.model.spec import TableSpec
from headwater.model.timeline import Timeline
from headwater.model.tuning import Tuning

_RUN_UP = 200  # buckets: a band has all but forgotten what came before


def spec_of(history: History, settings: TableSettings) -> TableSpec:
    """A table that has never been measured still has a schema to judge."""
    return history.spec or TableSpec((), Timeline(zone=settings.timezone or "UTC"), whole=True)


def checked_tuning(settings: TableSettings) -> Tuning:
    known = [*catalogue.BY_NAME, *map(str.lower, settings.metrics)]
    named = [each.metric for each in settings.monitors] + [each.metric for each in settings.rules]
    for name in (each for each in named if each and each != TOTAL_ROWS):
        if not any(fnmatchcase(each, name.lower()) for each in known):
            raise ConfigError(f"{FILE_NAME} names an unknown metric, {name}", nearest(name, known, "metric"))
    return tuning_of(settings)


def contexts(
    history: History, settings: TableSettings, tuning: Tuning, stored: Collection[Anomaly] = ()
) -> list[DetectionContext]:
    """The table's, and then one for each segment."""
    whole = DetectionContext(history, spec_of(history, settings), tuning, stored=stored)
    return [whole, *map(whole.of_segment, whole.spec.segments)]


def judge(
    history: History,
    settings: TableSettings,
    tuning: Tuning,
    since: int | None = None,
    stored: Collection[Anomaly] = (),
) -> list[Anomaly]:
    """With `since`, series are replayed only from some months before that bucket, and `stored` stands for the rest.

    That is what keeps a gate's cost flat. The next full scan has the last word.
    """
    everywhere = contexts(history, settings, tuning, stored)
    timeline, first = everywhere[0].timeline, min(history.buckets, default=0)
    if since is not None and not any(rule.metric for rule in tuning.rules):
        first = max(first, since - _RUN_UP) if since <= max(history.buckets, default=0) else since
    panels = (panel_of({i: b for i, b in each.history.buckets.items() if i >= first}, each.spec) for each in everywhere)
    found = anomalies_of(list(zip(panels, everywhere, strict=True)))
    if since is not None and first > min(history.buckets, default=0):
        cut = timeline.start(since)
        found = [each for each in found if each.start >= cut or not _is_replayed(each)]
        found += [each for each in stored if each.start < cut and _is_replayed(each) and not each.hint]
    if history.commits and everywhere[0].whole:
        found = _with_its_past(found, commits.seen_by_commit(history), tuning)
    return [anomaly for anomaly in found if not (anomaly.column and settings.column(anomaly.column).ignore)]


def _with_its_past(found: list[Anomaly], by_commit: History, tuning: Tuning) -> list[Anomaly]:
    """A lake table with no time column has the rhythm of its commits, and the past that they show."""
    assert by_commit.spec
    learned = learned_of(
        panel_of(by_commit.buckets, by_commit.spec), DetectionContext(by_commit, by_commit.spec, tuning)
    )
    own = [each for each in found if each.metric not in (freshness.GAP, freshness.DORMANT)]
    return [*(each for each in own if not any(map(each.overlaps, learned))), *learned]


def _is_replayed(anomaly: Anomaly) -> bool:
    """Whether it comes from a panel, and not from the calendar, the catalogue or a rule."""
    return bool(anomaly.trace.values) and anomaly.metric not in (freshness.GAP, freshness.DORMANT)
