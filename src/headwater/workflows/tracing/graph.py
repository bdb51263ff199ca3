"""The stored lineage, with jobs as nodes of their own, so that a failed run reaches what it should have written."""

from collections.abc import Iterable

from sqlalchemy import Connection

from headwater.lineage.graph import Graph
from headwater.model.history import History
from headwater.model.lineage import Edge, EdgeKind, Lineage, Node
from headwater.store import lineage
from headwater.store.database import memo


def graph_of(connection: Connection, histories: Iterable[History]) -> Graph:
    """What a job says that it reads and writes only counts where nothing finer is known."""
    known = lineage.load(connection)
    jobs = [history for history in histories if history.writes]
    basis = [(job.ref, job.reads, job.writes) for job in jobs]
    last = memo(connection).get(key := f"graph {bool(jobs)}")
    if not last or last[0] is not known or last[1] != basis:
        last = memo(connection)[key] = known, basis, _with_jobs(known, jobs) if jobs else Graph(known)
    graph: Graph = last[2]
    return graph


def _with_jobs(known: Lineage, jobs: list[History]) -> Graph:
    joined = {(edge.source.table, edge.target.table) for edge in known.edges}
    edges = [Edge(Node(str(job.ref)), Node(table), EdgeKind.FILTER, job.job) for job in jobs for table in job.writes]
    # OpenLineage can say that an input feeds only some of a job's outputs.
    told = {job.name: {*job.inputs, *job.outputs} for job in known.jobs if job.origin == "openlineage"}
    pairs = (
        (a, b, job.job) for job in jobs for a in job.reads for b in job.writes if not {a, b} <= told.get(job.job, set())
    )
    edges += [Edge(Node(a), Node(b), EdgeKind.TABLE, job) for a, b, job in pairs if (a, b) not in joined and a != b]
    return Graph(known.merge(Lineage(tuple(edges))))
