"""Measures what is new in some tables and their upstream, and then asks the breaker."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

from headwater.breaker.decide import Question
from headwater.breaker.faults import Facts
from headwater.config.settings import JobSettings, Settings
from headwater.lineage.graph import Graph
from headwater.model.errors import SourceError, UsageError
from headwater.model.history import History
from headwater.model.incidents import Severity
from headwater.model.lineage import Job, LostLineageError, Node
from headwater.model.names import ends_with, resolve
from headwater.model.phrases import duration, spans
from headwater.model.runs import job_ref
from headwater.model.verdicts import Reason, Span, State, Verdict
from headwater.results.gate import BlockedJobs, GateResult
from headwater.store import anomalies, breakers, histories, sources
from headwater.workflows.gating.breaker import Breaker, concerned, result_of, transition
from headwater.workflows.locating.targets import GIVEN
from headwater.workflows.scanning.request import ScanRequest, open_store
from headwater.workflows.scanning.scan import scan
from headwater.workflows.tracing.graph import graph_of


@dataclass(frozen=True)
class Ask:
    table: str | None = None
    columns: Sequence[str] = ()
    job: str | None = None
    inputs: Sequence[str] = ()  # of the job, beyond what is known of it
    outputs: Sequence[str] = ()
    period: Span | None = None
    period_in: Callable[[str], Span] | None = None  # the same period, read in a given zone


class Gate:
    def __init__(self, project: Path, settings: Settings, request: ScanRequest) -> None:
        self._project, self._settings, self._request = project, settings, request
        self.store = open_store(project, settings, request)
        self._measured: set[str] = set()
        self._behind: dict[str, timedelta] = {}
        self._unreachable: SourceError | None = None
        self._load()

    def ask(self, ask: Ask) -> GateResult:
        """Lineage may itself be new, so it measures until nothing upstream is left."""
        named = [ask.table] if ask.table else [*ask.inputs, *self._job_settings(ask.job or "").inputs]
        is_first = not self._tables and bool(self._settings.sources or self._request.sources)
        if ask.table and not self._matching(ask.table):
            self._measure([ask.table], ask.period)
        elif is_first or not all(self._matching(name) or self._matching(name.rpartition(".")[0]) for name in named):
            self._measure([], ask.period)
        if not self._tables and self._unreachable and (named or self._reads_by_lineage(ask.job or "")):
            name = ask.table or ask.job or ""
            question, why = Question(name, [Node(name)]), {name: self._unreachable.message}
            return GateResult(self._verdict(question, self._facts(set()), why))
        if (period := self._local_period(ask)) != ask.period:
            ask, self._measured = replace(ask, period=period), set()
        while due := concerned(self._graph, self._question(ask)) & self._due:
            self._measure(sorted(due), ask.period)
        question = self._question(ask)
        verdict = self._verdict(question, self._facts(concerned(self._graph, question)))
        self._note(verdict, ask)
        return result_of(verdict, self._tables.get(question.subject), ask.period, bool(question.wanted))

    def blocked_jobs(self) -> BlockedJobs:
        """Every job in the lineage whose inputs do not pass, after a scan of everything."""
        self._measure([], None)
        if not self._tables and self._unreachable:
            raise self._unreachable
        if self._settings.lineage.dbt and not any(job.origin == "dbt" for job in self._graph.lineage.jobs):
            raise UsageError("no dbt manifest with models could be read", "run `dbt compile` first")
        facts = self._facts(set(self._stored))
        verdicts = (
            self._verdict(self._of_job(job.name, [job], Ask()), facts)
            for job in self._graph.lineage.jobs
            if job.origin not in ("view", "query")
        )
        return BlockedJobs([verdict for verdict in verdicts if verdict.state.blocks])

    @property
    def _due(self) -> set[str]:
        return (self._tables.keys() | self._listed) - self._measured

    def _matching(self, name: str) -> list[str]:
        return [table for table in self._tables if ends_with(table, name)]

    def _reads_by_lineage(self, job: str) -> bool:
        return any(each.inputs for each in self._graph.lineage.jobs if job.casefold() in _names_of(each))

    def _local_period(self, ask: Ask) -> Span | None:
        """In the zone of the tables that are read, which is known only once they have their full names."""
        if not ask.period_in:
            return ask.period
        zones = {self._settings.table(node.table).timezone or "UTC" for node in self._question(ask).wanted}
        return ask.period_in(zones.pop()) if len(zones) == 1 else ask.period

    def _job_settings(self, job: str) -> JobSettings:
        return self._settings.jobs.get(job, JobSettings())

    def _load(self) -> None:
        with self.store.reading() as connection:
            self._stored = {name: each for name, each in histories.every(connection).items() if each.watched}
            self._graph: Graph = graph_of(connection, (each.history for each in self._stored.values()))
            self._listed = {name for each in sources.every(connection).values() for name in each.listing}
        self._tables = {name: each.history for name, each in self._stored.items() if not each.history.is_job}

    def _measure(self, tables: list[str], period: Span | None) -> None:
        """The periods in question are measured again whatever their counts say, and so are those with bad rows."""
        with self.store.reading() as connection:
            found = anomalies.of_tables(connection, [self._stored[name].id for name in tables if name in self._stored])
        marked = [(a.start, a.last) for a in found.values() if a.severity is Severity.HARD and a.is_unsettled]
        are_known = tables and set(tables) <= self._tables.keys() | self._listed
        request = replace(
            self._request,
            tables=tables,
            only_sources={name.partition(".")[0] for name in tables} if are_known else None,
            again=[*marked, *([period] if period else [])],
            complete_until=period[1] if period else None,
        )
        try:
            result = scan(self._project, self._settings, request, self.store)
            self._measured |= {table.name for table in result.tables}
            self._behind |= result.behind
            fatal = (each for each in result.errors if not isinstance(each, LostLineageError))
            if wrong := next((error for error in fatal if isinstance(error, UsageError)), None):
                raise wrong
        except SourceError as error:  # the tables keep the error, and are unknown
            self._unreachable = error
        self._load()
        self._measured |= set(tables) or self._due

    def _question(self, ask: Ask) -> Question:
        if ask.job:
            known = [job for job in self._graph.lineage.jobs if ask.job.casefold() in _names_of(job)]
            return self._of_job(ask.job, known, ask)
        table = resolve(ask.table or "", self._tables, "table")
        columns = [self._column(table, name) for name in ask.columns]
        return Question(table, [Node(table, column) for column in columns] or [Node(table)], ask.period)

    def _of_job(self, name: str, known: Sequence[Job], ask: Ask) -> Question:
        """It is gated on its inputs only, so that it can always repair its own output."""
        chosen, history = self._job_settings(name), self._stored.get(str(job_ref(name)))
        read = self._graph.read_by(dict.fromkeys(job.name for job in known))
        read += [Node(table) for job in known for table in job.inputs if all(node.table != table for node in read)]
        declared = [self._node(each) for each in (*chosen.inputs, *ask.inputs)]
        read = declared or read or [Node(table) for table in (history.history.reads if history else ())]
        written = {table for job in known for table in job.outputs} | set(history.history.writes if history else ())
        written |= {table for each in (*chosen.outputs, *ask.outputs) for table in self._matching(each)}
        writers = {name for name, each in self._stored.items() if not written.isdisjoint(each.history.writes)}
        readable = (self._tables.keys() | self._due) - written
        wanted = [node for node in dict.fromkeys(read) if node.table in readable]
        return Question(name, wanted, ask.period, {*written, *writers, str(job_ref(name))})

    def _node(self, name: str) -> Node:
        table, _, column = name.rpartition(".")
        if self._matching(name) or not self._matching(table):
            return Node(resolve(name, self._tables, "table"))
        return Node(table := resolve(table, self._tables, "table"), self._column(table, column))

    def _column(self, table: str, name: str) -> str:
        """One that was dropped can still be asked about, and a struct stands for its fields."""
        history = self._tables[table]
        known = {column.name for version in history.schemas for column in version.columns or ()}
        known |= {field.name for field in history.spec.fields} if history.spec else set()
        return resolve(name, known | {each.partition(".")[0] for each in known}, "column") if known else name

    def _facts(self, names: set[str]) -> Facts:
        with self.store.reading() as connection:
            self._breaker = Breaker(connection, self._settings, self._request.clock)
            facts = self._breaker.facts(names)
        self._tables |= {name: history for name, history in facts.histories.items() if name in self._tables}
        return facts

    def _verdict(self, question: Question, facts: Facts, unseen: Mapping[str, str] | None = None) -> Verdict:
        frames = (name for name, history in facts.histories.items() if self._is_stale_frame(history))
        stale = dict.fromkeys(frames, "it is a frame or in a session, and was not given")
        verdict = self._breaker.verdict(question, facts, {**stale, **(unseen or {})})
        lags = tuple(
            Reason(
                State.WARNING,
                question.subject,
                f"the replica {name} is {duration(lag)} behind, so its newest rows are unseen",
            )
            for name, lag in self._behind.items()
        )
        state = State.WARNING if lags and verdict.state is State.CLOSED else verdict.state
        return replace(verdict, state=state, reasons=verdict.reasons + lags)

    def _is_stale_frame(self, history: History) -> bool:
        return history.ref.source in GIVEN and history.last_scan < self._request.clock

    def _note(self, verdict: Verdict, ask: Ask) -> None:
        """An answer about some columns or one period says nothing of the table's breaker as a whole."""
        part = [*ask.columns, *([spans([ask.period])] if ask.period else [])]
        subject = f"{verdict.subject} ({', '.join(part)})" if part else verdict.subject
        with self.store.writing() as connection:
            breakers.note_state(connection, transition(replace(verdict, subject=subject), self._request.clock))


def _names_of(job: Job) -> set[str]:
    """`models/orders.sql`, `model.shop.orders` and `airflow/orders` all answer to `orders`."""
    last = job.name.removesuffix(".sql").rpartition("/")[2]
    return {name.casefold() for name in (job.name, last, last.rpartition(".")[2])}
