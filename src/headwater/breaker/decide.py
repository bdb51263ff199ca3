"""The verdict on some tables or columns, with its reasons and the way back."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from headwater.breaker.faults import BreakerInput, Fault, Faults, merged
from headwater.diagnose.ranking import in_order
from headwater.diagnose.wording import clause
from headwater.model.history import History
from headwater.model.incidents import Outcome, Severity
from headwater.model.lineage import Node
from headwater.model.names import short_name
from headwater.model.phrases import spans
from headwater.model.pillars import Pillar
from headwater.model.verdicts import Override, Reason, Span, State, Step, Verdict, absence


@dataclass(frozen=True)
class Policy:
    """Each table's trade between quality and availability."""

    block_on: Severity = Severity.HARD
    block_unknown: bool = True
    shadow: bool = False


@dataclass(frozen=True)
class Question:
    subject: str
    wanted: Sequence[Node]  # what the reader reads
    period: Span | None = None
    spared: Collection[str] = ()  # for a job: itself, and the tables that it writes


def decide(
    question: Question,
    inputs: BreakerInput,
    unmeasured: Mapping[str, str],
    policy_of: Callable[[str], Policy],
    overrides: Sequence[Override],
) -> Verdict:
    """`unmeasured` gives the tables that could not be measured just now, with why. `overrides` are those in force."""
    faults, lifted = Faults(inputs), {override.table: override for override in overrides}
    reasons: list[Reason] = []
    let_through: list[Reason] = []
    blocking: list[Fault] = []
    for table in dict.fromkeys(node.table for node in question.wanted):
        policy, wanted = policy_of(table), [node for node in question.wanted if node.table == table]
        found = _most_telling_first(list(faults.reaching(wanted, question.period, question.spared)))
        its = [(fault, reason) for fault in found if (reason := _of_fault(fault, policy, question.period is not None))]
        for fault, reason in [
            *_one_a_column(its),
            *((None, each) for each in _doubts(wanted, inputs, unmeasured, policy, question.spared)),
            *((None, each) for each in _emptiness(inputs.histories.get(table), question.period)),
        ]:
            override = lifted.get(table) or lifted.get(reason.table)
            if reason.state.blocks and (override or policy.shadow):
                let_through.append(reason)
                why = (
                    f"overridden until {override.end:%Y-%m-%d %H:%M}: {override.reason}"
                    if override
                    else "in shadow mode"
                )
                reason = replace(reason, state=State.WARNING, text=f"{reason.text} [{why}]")
            blocking += [fault] if fault and reason.state.blocks else []
            reasons.append(reason)
    state, would_be = (
        max((each.state for each in some), key=lambda s: s.rank, default=None) for some in (reasons, let_through)
    )
    return Verdict(
        question.subject, state or State.CLOSED, _one_each(reasons), _backfill(blocking, faults, inputs), would_be
    )


def _most_telling_first(faults: list[Fault]) -> list[Fault]:
    places = {id(anomaly): place for place, anomaly in enumerate(in_order(fault.anomaly for fault in faults))}
    return sorted(faults, key=lambda fault: places[id(fault.anomaly)])


def _one_a_column(found: list[tuple[Fault, Reason]]) -> list[tuple[Fault, Reason]]:
    """Staged rows and frames have no incidents to gather the many series that one fault moves."""
    first: dict[object, tuple[Fault, Reason]] = {}
    for fault, reason in found:
        anomaly = fault.anomaly
        is_loose = anomaly.left_band and anomaly.column and not anomaly.incident
        about = fault.table, anomaly.column, reason.state, fault.periods
        first.setdefault(about if is_loose else id(fault), (fault, reason))
    return list(first.values())


def _of_fault(fault: Fault, policy: Policy, by_period: bool) -> Reason | None:
    anomaly = fault.anomaly
    is_hard = anomaly.severity is Severity.HARD or policy.block_on is Severity.SOFT
    is_only_empty = anomaly.pillar is Pillar.FRESHNESS and anomaly.end is not None and not fault.is_inherited
    is_news = by_period and not fault.is_inherited and anomaly.outcome is not Outcome.ADOPTED
    if anomaly.end and not is_hard and not is_news:
        return None
    text = f"{short_name(anomaly.table)}: {clause([anomaly])}"
    if fault.is_inherited:
        when = f" for {spans(fault.periods)}" if fault.periods else ""
        text = f"{short_name(fault.table)} has not been rebuilt{when} since this was repaired: {text}"
    elif anomaly.end and not is_only_empty:
        text += ", which has not been repaired"
    return Reason(
        State.OPEN if is_hard and not is_only_empty else State.WARNING,
        fault.table,
        text,
        anomaly.incident,
        fault.periods,
    )


def _doubts(
    wanted: Sequence[Node], inputs: BreakerInput, unmeasured: Mapping[str, str], policy: Policy, spared: Collection[str]
) -> Iterator[Reason]:
    """What could not be measured is never taken as healthy. Upstream, that only warns."""
    table, unknown = wanted[0].table, State.UNKNOWN if policy.block_unknown else State.WARNING
    for each in (table, *inputs.graph.above(table)):
        if each in unmeasured and each not in spared:
            yield Reason(
                unknown if each == table else State.WARNING, each, f"{each} could not be measured: {unmeasured[each]}"
            )
    if (history := inputs.histories.get(table)) and table not in unmeasured:
        for column, why in history.unmeasured.items():
            state = unknown if any(node.column == column for node in wanted) else State.WARNING
            yield Reason(state, table, f"{table}.{column} could not be measured: {why}")
        yield from (
            Reason(unknown, table, f"a rule of {table} could not be evaluated: {c.error}")
            for c in history.checks
            if c.error
        )
        if missing := absence(history):
            yield Reason(unknown, table, f"{table} {missing}")
        yield from _inexperience(history, unknown)
        notes = history.spec.notes if history.spec else ()  # what the verdict left out, or assumed
        yield from (Reason(State.CLOSED, table, f"{short_name(table)}: {note}") for note in notes)


def _emptiness(history: History | None, period: Span | None) -> Iterator[Reason]:
    """A period that has not begun to load has no bad rows, but its reader should know."""
    if history and period and history.spec and not history.spec.kind.is_snapshot:
        first = history.spec.timeline.index(period[0])
        if not any(bucket.rows and index >= first for index, bucket in history.buckets.items()):
            yield Reason(State.WARNING, str(history.ref), f"{history.ref} has no rows for {spans([period])} yet")


def _inexperience(history: History, unknown: State) -> Iterator[Reason]:
    table, buckets = str(history.ref), sum(bool(bucket.rows) for bucket in history.buckets.values())
    if history.checks or not history.spec or absence(history):
        return
    if buckets < 2:
        hint = "keep .headwater/ between runs, give the table a time column, or add rules"
        yield Reason(unknown, table, f"{table} has no history to be judged by: {hint}")
    elif buckets <= max(history.spec.kind.warm_up_days, history.spec.kind.least_buckets):
        yield Reason(State.WARNING, table, f"{table} is still learning, so only its schema is judged")


def _one_each(reasons: Sequence[Reason]) -> tuple[Reason, ...]:
    """The gravest and most telling for each incident and table, with the periods of them all."""
    found: dict[object, Reason] = {}
    for reason in sorted(reasons, key=lambda each: -each.state.rank):
        first = found.setdefault(key := (reason.incident or reason.text, reason.table), reason)
        if first.state is reason.state:
            periods = merged((*first.periods, *reason.periods)) if first.periods and reason.periods else ()
            found[key] = replace(first, periods=periods)
    return tuple(found.values())


def _backfill(blocking: Sequence[Fault], faults: Faults, inputs: BreakerInput) -> tuple[Step, ...]:
    """Each table with bad rows, and each that is built from them on the way to the reader, sources first."""
    graph, periods = inputs.graph, dict[str, list[tuple[Span, ...]]]()
    for fault in blocking:
        below = graph.below(fault.table).keys() & inputs.histories.keys()
        reached = (table for table in below if faults.reaches(fault.anomaly, [Node(table)]))
        for table in (each for each in (fault.table, *reached) if each in inputs.histories):
            periods.setdefault(table, []).append(fault.periods)
    steps = []
    for table in sorted(periods, key=lambda each: (len(graph.above(each)), each)):
        job = next(iter(graph.writers(table)), None)
        if not (job and job.origin == "view"):
            its = merged(span for each in periods[table] for span in each) if all(periods[table]) else ()
            steps.append(Step(table, its, job.name if job else None))
    return tuple(steps)
