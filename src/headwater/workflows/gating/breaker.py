"""The breaker's verdict from what is stored, with nothing measured."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection

from headwater.breaker.decide import Policy, Question, decide
from headwater.breaker.faults import Facts
from headwater.breaker.safe import safe_periods, safe_sql
from headwater.config.settings import Settings, TableSettings
from headwater.lineage.graph import Graph
from headwater.model.buckets import Buckets
from headwater.model.history import History
from headwater.model.incidents import Anomaly, Severity
from headwater.model.lineage import Node
from headwater.model.runs import job_of
from headwater.model.verdicts import Span, State, Transition, Verdict
from headwater.results.gate import GateResult
from headwater.store import anomalies, breakers, buckets, histories, incidents, runs
from headwater.store.database import Store, memo
from headwater.workflows.runs import jobs
from headwater.workflows.tracing.graph import graph_of


class Breaker:
    def __init__(self, connection: Connection, settings: Settings, now: datetime) -> None:
        self._connection, self._settings = connection, settings
        self.stored = {name: each for name, each in histories.every(connection).items() if each.watched}
        self.graph = graph_of(connection, (each.history for each in self.stored.values()))
        self.overrides = breakers.in_force(connection, now)
        self._loaded: dict[str, tuple[History, Collection[Anomaly]]] = {}

    def facts(self, names: set[str]) -> Facts:
        names = names & self.stored.keys()
        if new := {self.stored[name].id: name for name in names - self._loaded.keys()}:
            counts, found = buckets.counts(self._connection, new), defaultdict(list)
            for anomaly in anomalies.of_tables(self._connection, new).values():
                found[anomaly.table].append(anomaly)
            for id_, name in new.items():
                self._loaded[name] = replace(self.stored[name].history, buckets=Buckets(counts[id_])), found[name]
        tables = {name: self._loaded[name][0] for name in sorted(names)}
        its_jobs = [history for history in tables.values() if history.is_job]
        rebuilt = jobs.last_successes(runs.by_job(self._connection, (each.job for each in its_jobs)), its_jobs)
        return Facts(tables, [anomaly for name in tables for anomaly in self._loaded[name][1]], self.graph, rebuilt)

    def verdict(self, question: Question, facts: Facts, unseen: Mapping[str, str]) -> Verdict:
        unmeasured = {**unseen, **{name: history.error for name, history in facts.histories.items() if history.error}}
        return decide(question, facts, unmeasured, lambda table: policy_of(self._settings.table(table)), self.overrides)

    def verdict_on(self, table: str) -> Verdict:
        question = Question(table, [Node(table)])
        return self.verdict(question, self.facts(concerned(self.graph, question)), {})

    def of_table(self, table: str) -> GateResult:
        return result_of(self.verdict_on(table), self.facts({table}).histories.get(table), None, True)


def doubted(
    connection: Connection, settings: Settings, now: datetime, names: Collection[str] | None = None
) -> dict[str, Verdict]:
    """The verdict on each of these tables that a fault may block. They are kept until something changes."""
    breaker, sources = (
        Breaker(connection, settings, now),
        incidents.tables_that_may_block(connection, settings.least_blocking),
    )
    suspects = sources.union(*map(breaker.graph.below, sources)) & breaker.stored.keys()
    tables = [n for n in sorted(suspects if names is None else suspects.intersection(names)) if not job_of(n)]
    versions = [(each.id, each.version, each.history.error) for each in breaker.stored.values()]
    basis = (versions, breaker.graph, breaker.overrides, settings.tables)
    if not (last := memo(connection).get("verdicts")) or last[0] != basis:
        last = memo(connection)["verdicts"] = basis, {}
    known: dict[str, Verdict] = last[1]
    if new := [name for name in tables if name not in known]:
        breaker.facts(set(new))  # in one query, and not one each
        known |= {name: breaker.verdict_on(name) for name in new}
    return {name: known[name] for name in tables}


def note_states(store: Store, settings: Settings, now: datetime) -> None:
    """Records the breakers that have opened or closed, whether or not a gate has asked about them."""
    with store.reading() as connection:
        before = breakers.states(connection)
        if not before and not incidents.tables_that_may_block(connection, settings.least_blocking):
            return
        breaker, verdicts = Breaker(connection, settings, now), doubted(connection, settings, now)
        held = {name for name, last in before.items() if last.state.blocks or last.would_be} & breaker.stored.keys()
        verdicts |= {name: breaker.verdict_on(name) for name in sorted(held - verdicts.keys()) if not job_of(name)}
    if news := [v for v in verdicts.values() if State.OPEN in (v.state, v.would_be) or v.subject in before]:
        with store.writing() as connection:
            for verdict in news:
                breakers.note_state(connection, transition(verdict, now))


def concerned(graph: Graph, question: Question) -> set[str]:
    tables = {node.table for node in question.wanted}
    return tables.union(*map(graph.above, tables))


def result_of(verdict: Verdict, history: History | None, period: Span | None, has_inputs: bool) -> GateResult:
    """`history` is the table's, where one table was asked about."""
    safe = safe_periods(verdict, history, period) if history else ()
    return GateResult(
        verdict, period, has_inputs, history is not None, safe, safe_sql(history, safe) if history else None
    )


def transition(verdict: Verdict, now: datetime) -> Transition:
    cause = verdict.reasons[0].text if verdict.state is not State.CLOSED else "everything passes"
    return Transition(verdict.subject, now, verdict.state, cause, verdict.would_be)


def policy_of(settings: TableSettings) -> Policy:
    return Policy(settings.block_on or Severity.HARD, settings.on_unknown != "warn", bool(settings.shadow))
