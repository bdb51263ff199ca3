"""The breaker's verdict, and the record of past ones."""

import shlex
from dataclasses import dataclass
from typing import Any

from headwater.model.errors import HeadwaterError
from headwater.model.phrases import counted
from headwater.model.verdicts import Override, Span, State, Step, Transition, Verdict
from headwater.results.base import Cells, Listing, Records, Result, moment, plain, plain_dict, printable

EXIT_CODES = {State.CLOSED: 0, State.WARNING: 0, State.OPEN: 1, State.UNKNOWN: 3}


@dataclass(frozen=True, repr=False)
class GateResult(Result):
    verdict: Verdict
    period: Span | None = None
    has_inputs: bool = True  # false for a job that reads nothing that is watched
    is_table: bool = False
    safe: tuple[Span, ...] = ()
    safe_sql: str | None = None

    arrow_schema = "state, table, text, incident int64"

    @property
    def subject(self) -> str:
        return self.verdict.subject

    @property
    def state(self) -> State:
        return self.verdict.state

    @property
    def backfill(self) -> tuple[Step, ...]:
        return self.verdict.backfill

    @property
    def reasons(self) -> list[str]:
        return [reason.text for reason in self.verdict.reasons]

    @property
    def safe_periods(self) -> list[Span]:
        return list(self.safe)

    @property
    def passed(self) -> bool:
        return not self.state.blocks

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.state]

    @property
    def release(self) -> list[str]:
        """The commands that would lift the block, short of a repair."""
        blocking = [reason for reason in self.verdict.reasons if reason.state.blocks]
        marks = (f"headwater mark {each.incident} expected" for each in blocking if each.incident)
        tables = (self.subject if self.is_table else each.table for each in blocking)
        overrides = (f'headwater override {shlex.quote(table)} --reason "..." --for 2h' for table in tables)
        return list(dict.fromkeys((*marks, *overrides)))

    def to_dict(self) -> dict[str, Any]:
        verdict = self.verdict
        return plain_dict(
            {"subject": self.subject, "state": self.state, "would_be": verdict.would_be, "reasons": self.reasons}
            | {"details": verdict.reasons, "period": self.period}
            | {"backfill": self.backfill, "release": self.release}
            | {"safe_periods": self.safe_periods, "safe_sql": self.safe_sql}
            | {"has_inputs": self.has_inputs, "is_table": self.is_table}
        )

    def records(self) -> Records:
        return [vars(each) for each in self.verdict.reasons]

    def to_junit(self) -> str:
        """A test case for the verdict, so that a CI server shows why it failed."""
        from xml.etree import ElementTree

        counts = {"failures": str(int(self.state is State.OPEN)), "errors": str(int(self.state is State.UNKNOWN))}
        suite = ElementTree.Element("testsuite", {"name": "headwater", "tests": "1", **counts})
        case = ElementTree.SubElement(suite, "testcase", classname="headwater.gate", name=printable(self.subject))
        tag = {State.OPEN: "failure", State.UNKNOWN: "error"}.get(self.state, "system-out")
        detail = ElementTree.SubElement(case, tag, {} if self.passed else {"message": printable(self.reasons[0])})
        detail.text = "\n".join(map(printable, (self.caption(), *self.reasons, *self.release)))
        return ElementTree.tostring(suite, "unicode", xml_declaration=True)

    def caption(self) -> str:
        state = "closed, with warnings" if self.state is State.WARNING else self.state
        return f"The breaker for {self.subject} is {state}."

    def cells(self) -> Cells:
        return [
            {"breaker": each.state, "incident": str(each.incident or ""), "finding": each.text}
            for each in self.verdict.reasons
        ]


class BlockedError(HeadwaterError):
    """The breaker is open, or unknown. `result` says why."""

    def __init__(self, result: GateResult) -> None:
        super().__init__(
            " ".join((result.caption(), *(f"{each}." for each in result.reasons[:3]))),
            f"repair the data, or run: {' or '.join(result.release)}",
        )
        self.result, self.exit_code = result, result.exit_code

    def __reduce__(self) -> tuple[Any, ...]:
        return BlockedError, (self.result,)


class BlockedJobs(Listing[Verdict]):
    arrow_schema = "job, breaker, finding"

    @property
    def dbt_exclude(self) -> list[str]:
        """Selectors for `dbt build --exclude`. A bare name would also select a folder of that name."""
        nodes = (each.subject.split(".") for each in self if each.subject.startswith(("model.", "snapshot.")))
        return [
            f"file:{name}" if kind == "model" and not version else f"{'.'.join((name, *version))},resource_type:{kind}"
            for kind, _, name, *version in nodes
        ]

    def to_dict(self) -> dict[str, Any]:
        return {"jobs": [GateResult(each).to_dict() for each in self], "dbt_exclude": self.dbt_exclude}

    def records(self) -> Records:
        return self.cells()

    def caption(self) -> str:
        return f"{counted(len(self), 'job')} must not run." if self else "No job is blocked."

    def cells(self) -> Cells:
        return [{"job": each.subject, "breaker": each.state, "finding": each.reasons[0].text} for each in self]


class Breakers(Listing[Transition]):
    """Each change of state, and the overrides that have not run out."""

    arrow_schema = "subject, at time, state, would_be, cause"

    def __init__(self, transitions: list[Transition], overrides: list[Override], total: int | None = None) -> None:
        super().__init__(transitions, total)
        self.overrides = overrides

    def to_dict(self) -> dict[str, Any]:
        return {
            "changes": [plain(each) for each in self],
            "overrides": [plain(each) for each in self.overrides],
        }

    def caption(self) -> str:
        lifted = (
            f"{each.table} is overridden from {moment(each.start)} to {moment(each.end)}: {each.reason}."
            for each in self.overrides
        )
        return " ".join(lifted) or "No override is in force."

    def cells(self) -> Cells:
        return [
            {"at": moment(each.at), "table": each.subject, "breaker": each.state, "finding": each.cause}
            for each in self
        ]
