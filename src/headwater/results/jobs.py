"""Jobs with their runs, and rules with their state."""

from dataclasses import asdict, dataclass
from typing import Any

from headwater.model.phrases import counted, duration
from headwater.model.runs import Run
from headwater.results.base import Cells, Listing, Records, moment, plain
from headwater.results.tables import Health


@dataclass(frozen=True)
class JobStatus:
    name: str
    health: Health
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    runs: tuple[Run, ...]  # the latest, oldest first


class Jobs(Listing[JobStatus]):
    arrow_schema = "job, started time, ended time, failure, retries int64, rows int64"

    def to_dict(self) -> dict[str, Any]:
        return {"jobs": [plain(job) for job in self]}

    def records(self) -> Records:
        return [vars(run) for job in self for run in job.runs]

    def caption(self) -> str:
        return counted(len(self), "job")

    def cells(self) -> Cells:
        return [
            {
                "job": job.name,
                "last run": moment(run.started),
                "took": duration(run.ended - run.started) if run.ended else "",
            }
            | {"result": run.failure or ("succeeded" if run.ended else "running"), "health": job.health}
            for job in self
            for run in job.runs[-1:]
        ]


@dataclass(frozen=True)
class RuleStatus:
    table: str
    rule: str
    severity: str
    state: str  # "passing", "failing", "unevaluated", or "pending" until a scan has seen it
    sql: str | None  # gives the failing rows


class Rules(Listing[RuleStatus]):
    arrow_schema = "table, rule, severity, state, sql"

    def __init__(self, rules: list[RuleStatus], unmapped: tuple[str, ...]) -> None:
        super().__init__(rules)
        self.unmapped = unmapped

    def to_dict(self) -> dict[str, Any]:
        return {"rules": [asdict(rule) for rule in self], "unmapped": list(self.unmapped)}

    def caption(self) -> str:
        return counted(len(self), "rule") + f"; {len(self.unmapped):,} more could not be imported" * bool(self.unmapped)

    def cells(self) -> Cells:
        return [
            {"table": each.table, "rule": each.rule, "severity": each.severity, "result": each.state} for each in self
        ]
