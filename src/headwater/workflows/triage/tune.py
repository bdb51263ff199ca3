"""Replays stored history under other settings, and scores each against labels. It needs no source."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from headwater.config.settings import FILE_NAME, TableSettings
from headwater.detect import backtest, detector
from headwater.detect.backtest import Changes, Label
from headwater.detect.checkpoints import Resumption
from headwater.detect.context import DetectionContext
from headwater.detect.detector import Detector
from headwater.detect.series.build import matrix_of
from headwater.detect.state import State
from headwater.diagnose.grouping import groups
from headwater.metrics import events
from headwater.model.errors import UsageError
from headwater.model.history import History
from headwater.model.incidents import Anomaly, Incident, Marking
from headwater.model.names import resolve
from headwater.model.triage import IncidentFilter
from headwater.model.tuning import Model, Tuning
from headwater.results.tuning import Trial, Trials
from headwater.store import histories, incidents, tables
from headwater.workflows.runner.steps import context_of
from headwater.workflows.triage.labels import check_labels, labels_of, read_labels
from headwater.workflows.workspace import Workspace


def tune(workspace: Workspace, table: str | None, file: Path | None, beta: float, write: bool) -> Trials:
    store, settings = workspace.store(), workspace.settings()
    if not 0 < beta <= 100:
        hint = "1 weighs precision and recall alike; 2 favours recall, 0.5 precision"
        raise UsageError(f"beta cannot be {beta}", hint)
    with store.reading() as connection:
        names = [name for name, each in tables.watched(connection).items() if each.timeline]
        marked = incidents.marked_tables(connection)
    if not names:
        raise UsageError("there is no history to replay", "run `headwater scan SOURCE` first")
    chosen = [resolve(table, names, "table")] if table else names

    def table_of(name: str | None) -> tuple[str, str]:
        if not name and len(chosen) > 1:
            raise UsageError("it does not say which table", "add a table column, or name one: headwater tune TABLE")
        full = resolve(name, names, "table") if name else chosen[0]
        return full, settings.table(full).timezone or "UTC"

    given = read_labels(file.absolute(), table_of) if file else {}
    if not (chosen := [name for name in chosen if name in (given if file else marked)]):
        raise UsageError("there is nothing to tune against", "mark some incidents first, or give --labels FILE")
    trials: list[Trial] = []
    for name in chosen:
        with store.reading() as connection:
            stored = histories.load(connection, name, reading=store.reading)
            past = [] if file else incidents.page(connection, IncidentFilter(table=name), 0, None)[0]
        assert stored
        if file:
            check_labels(given[name], stored.history)
        trials += _trials(stored.history, settings.table(name), given.get(name, []), past, beta)
    for trial in (each for each in trials if write and each.best and not each.current):
        from headwater.config.rewrite import set_for_table

        set_for_table(workspace.folder / FILE_NAME, trial.table, trial.config)
    return Trials(trials, beta, write)


def _trials(
    history: History, settings: TableSettings, given: list[Label], past: Sequence[Incident], beta: float
) -> Iterator[Trial]:
    """Outages and bands are tuned apart, each only if some label is of its kind."""
    table = str(history.ref)
    labels = given or labels_of((each for each in past if each.mark not in (None, Marking.FALSE_ALARM)), table)
    unjudged = labels_of((each for each in past if not each.mark), table)
    false = labels_of((each for each in past if each.mark is Marking.FALSE_ALARM), table)
    context = replace(
        context_of(replace(history, marks=()), settings), measurements=history.buckets.read(history.buckets)
    )
    any_gap = context.timeline.grain.duration
    every_gap = _gaps(replace(context, tuning=replace(context.tuning, max_silence=any_gap)))
    labels = [_classified(label, every_gap) for label in labels]
    matrix = matrix_of(buckets := list(context.measurements.values()), context.spec, State(), context.maturing)

    def scored(
        part: str,
        options: Iterable[tuple[str, Changes, Tuning]],
        detect: Callable[[DetectionContext], list[Anomaly]],
    ) -> list[Trial]:
        is_outage = part == "freshness"
        if not any(label.is_outage == is_outage for label in (*labels, *false)):
            return []
        trials = []
        for name, config, tuning in options:
            raised = [group.anomalies for group in groups(detect(replace(context, tuning=tuning)))]
            score = backtest.score(raised, [label for label in labels if label.is_outage == is_outage], unjudged)
            is_current = tuning.max_silence == context.tuning.max_silence and (
                is_outage or config == {"model": settings.model or Model.SMOOTHING, "sensitivity": settings.sensitivity}
            )
            figures = score.raised, score.precision, score.recall, score.f(beta)
            trials.append(Trial(table, part, name, config, *figures, is_current, False))
        best = max(trials, key=lambda trial: (round(trial.f_beta, 9), trial.current))
        return [replace(trial, best=trial is best) for trial in trials]

    yield from scored("freshness", backtest.freshness_settings(context), _gaps)
    yield from scored(
        "bands",
        backtest.band_settings(context.tuning),
        lambda tried: Detector(tried, State()).learn_matrix(matrix).learn_points(buckets).in_values(),
    )


def _gaps(context: DetectionContext) -> list[Anomaly]:
    return [
        gap for gap in detector.gaps(replace(context, has_segments=False), Resumption()) if gap.metric == events.GAP
    ]


def _classified(label: Label, gaps: Sequence[Anomaly]) -> Label:
    outage = replace(label, is_outage=True)
    return label if label.is_outage is not None else replace(label, is_outage=any(map(outage.is_found_by, gaps)))
