"""Each method of Project, in one process that lasts. One that is not listed here is called with no arguments."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from uuid import uuid4

import duckdb

from benchmarks.bench import Bench, apart, warm
from benchmarks.commands import ELSEWHERE
from benchmarks.cost import Cost, of_work
from benchmarks.subject import Subject
from headwater import Project
from headwater.model.runs import Run


def _check(project: Project, its: Subject) -> None:
    with duckdb.connect(project.folder / "dw.duckdb", read_only=True) as database:
        frame = database.sql(f"FROM {its.table} ORDER BY created_at DESC LIMIT 100").to_arrow_table()
    project.check(frame, its.table, check=False)


def _job(project: Project, its: Subject) -> None:
    with project.job("copy", inputs=its.reader, gate=False):
        pass


_CALLS: dict[str, Callable[[Project, Subject], object]] = {
    "table": lambda project, its: project.table(its.reader),
    "metrics": lambda project, its: project.metrics(its.table),
    "explain": lambda project, its: project.explain(its.id),
    "mark": lambda project, its: project.mark(its.id, "acknowledged"),
    "assign": lambda project, its: project.assign(its.id, "someone"),
    "comment": lambda project, its: project.comment(its.id, "timing"),
    "silence": lambda project, its: project.silence(its.table, "timing", "1s"),
    "tune": lambda project, its: project.tune(its.table),
    "gate": lambda project, its: project.gate(its.reader, check=False),
    "check": _check,
    "override": lambda project, its: project.override(its.table, "timing", "1s"),
    "job": _job,
    "run": lambda project, its: project.run("copy", ["true"], inputs=its.reader, gate=False),
    "record": lambda project, its: project.record(Run("copy", uuid4().hex, now := datetime.now(UTC), now)),
    "receive": lambda project, its: project.receive(its.event()),
    "receive_batch": lambda project, its: project.receive_batch([its.event()]),
    "profile": lambda project, its: project.profile(its.table),
    "compare": lambda project, its: project.compare(its.table, its.reader),
    "rebind": lambda project, its: project.rebind("dw"),
}


def time_all(bench: Bench, subject: Subject) -> None:
    public = (name for name in dir(Project) if not name.startswith("_") and name != "serve")
    names = [name for name in public if name.replace("_", "-") not in ELSEWHERE and bench.wants(f"Project.{name}")]
    for name, cost in apart(_costs, bench.folder, subject, names, bench.repeats).items() if names else ():
        bench.record(f"Project.{name}", cost)


def _costs(folder: Path, subject: Subject, names: list[str], repeats: bool) -> dict[str, Cost]:
    project = Project(folder)
    work = {
        name: partial(_CALLS[name], project, subject) if name in _CALLS else getattr(project, name) for name in names
    }
    return {name: warm(partial(of_work, call), repeats) for name, call in work.items()}
