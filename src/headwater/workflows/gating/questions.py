"""What a gate's request asks of the breaker, in the full names that the store has."""

from collections.abc import Sequence

from sqlalchemy import Connection

from headwater.breaker.decide import Question
from headwater.config.settings import JobSettings, Settings
from headwater.lineage.graph import Graph
from headwater.model.lineage import Job, Node
from headwater.model.names import resolve
from headwater.model.runs import job_ref
from headwater.store import histories, lineage, tables
from headwater.workflows.workspace import GateRequest


def question_of(connection: Connection, settings: Settings, request: GateRequest) -> Question:
    """With no period yet, and for a job, with inputs that may be no tables of ours."""
    if not request.job:
        table = _table(connection, request.table or "")
        return Question(table, [_column(connection, table, name) for name in request.columns] or [Node(table)])
    known = lineage.jobs_named(connection, request.job)
    graph = lineage.graph(connection, [table for job in known for table in job.outputs])
    return question_of_job(connection, settings, request, known, graph)


def question_of_job(
    connection: Connection, settings: Settings, request: GateRequest, known: Sequence[Job], graph: Graph
) -> Question:
    """It is gated on its inputs only, so that it can always repair its own output."""
    chosen, own = settings.jobs.get(name := request.job or "", JobSettings()), str(job_ref(name))
    ran = [each.table for each in histories.some(connection, [own]).values() if each.watched]
    read = graph.read_by(dict.fromkeys(job.name for job in known))
    read += [Node(table) for job in known for table in job.inputs if all(node.table != table for node in read)]
    declared = [_node(connection, each) for each in (*chosen.inputs, *request.inputs)]
    read = declared or read or [Node(table) for job in ran for table in job.reads]
    written = {table for job in known for table in job.outputs} | {table for job in ran for table in job.writes}
    written |= {table for each in (*chosen.outputs, *request.outputs) for table in tables.matching(connection, each)}
    return Question(name, [node for node in dict.fromkeys(read) if node.table not in written], None, {*written, own})


def _table(connection: Connection, name: str) -> str:
    return resolve(name, tables.matching(connection, name) or tables.names(connection), "table")


def _node(connection: Connection, name: str) -> Node:
    table, _, column = name.rpartition(".")
    if tables.matching(connection, name) or not tables.matching(connection, table):
        return Node(_table(connection, name))
    return _column(connection, _table(connection, table), column)


def _column(connection: Connection, table: str, name: str) -> Node:
    """One that was dropped can still be asked about, and a struct stands for its fields."""
    stored = histories.some(connection, [table])[table].table
    known = {column.name for version in stored.schemas for column in version.columns or ()}
    known |= {field.name for field in stored.spec.fields} if stored.spec else set()
    return Node(table, resolve(name, known | {each.partition(".")[0] for each in known}, "column") if known else name)
