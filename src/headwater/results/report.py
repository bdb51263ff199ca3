"""A reliability report."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median
from typing import Any

from headwater.model.phrases import counted, duration, number
from headwater.reliability.downtime import Outage
from headwater.reliability.objectives import Attainment
from headwater.reliability.scorecard import Score
from headwater.results.base import Cells, Records, Result, plain_dict

NOT_MEASURED = "not measured"


@dataclass(frozen=True, repr=False)
class Report(Result):
    start: datetime
    end: datetime
    objectives: tuple[Attainment, ...]
    outages: tuple[Outage, ...]
    real: int  # of the marked incidents
    marked: int
    scorecard: tuple[Score, ...]

    arrow_schema = (
        "incident int64, severity, start time, in_backfill bool, "
        "to_detect double, to_resolve double, to_trust double, downtime double, cost double"
    )

    @property
    def live(self) -> list[Outage]:
        return [each for each in self.outages if not each.in_backfill]

    @property
    def figures(self) -> dict[str, Any]:
        """Times are in hours, and each "to" is a median."""
        live, past = self.live, [each for each in self.outages if each.in_backfill]
        costs = [each.cost for each in live if each.cost is not None]
        return {
            "incidents": len(live),
            "open": sum(each.is_open for each in live),
            "unrepaired": sum(each.to_trust is None for each in live),
            "hours_to_detect": _median([each.to_detect for each in live]),
            "hours_to_resolve": _median([each.to_resolve for each in live if not each.is_open]),
            "hours_to_trust": _median([each.to_trust for each in live]),
            "downtime_hours": sum(each.downtime for each in live),
            "cost": sum(costs) if costs else None,
            "precision": self.real / self.marked if self.marked else None,
            "backfill_incidents": len(past),
            "backfill_open": sum(each.is_open for each in past),
            "backfill_hours": sum(each.downtime for each in past),
        }

    def headlines(self) -> list[tuple[str, str, str]]:
        """Each figure's name, its value, and what it is."""
        its = self.figures
        cost = NOT_MEASURED if its["cost"] is None else number(its["cost"])
        return [
            ("Incidents", f"{its['incidents']:,}", f"while monitored; {its['open']:,} still open"),
            ("Time to detect", length(its["hours_to_detect"]), "median, from onset to the scan that found it"),
            ("Time to resolve", length(its["hours_to_resolve"]), "median, from found to ended"),
            ("Time to trust", length(its["hours_to_trust"]), f"median, to repair; {its['unrepaired']:,} unrepaired"),
            ("Data downtime", length(its["downtime_hours"]), "to detect and to resolve, summed"),
            ("Cost", cost, "downtime times cost_per_hour"),
            ("Alert precision", share(its["precision"]), f"{self.real:,} real of {self.marked:,} marked"),
            (
                "Found in backfill",
                f"{its['backfill_incidents']:,}",
                f"kept apart; they lasted {length(its['backfill_hours'])}; {its['backfill_open']:,} still open",
            ),
        ]

    def to_dict(self, outages: slice = slice(None)) -> dict[str, Any]:
        objectives = [vars(each) | {"state": each.state} for each in self.objectives]
        return plain_dict(
            vars(self) | {"objectives": objectives, "figures": self.figures, "outages": self.outages[outages]}
        )

    def records(self) -> Records:
        return [vars(each) for each in self.outages]

    def caption(self) -> str:
        return f"Reliability over the {counted((self.end - self.start).days, 'day')} to {self.end:%Y-%m-%d}"

    def cells(self) -> Cells:
        return [{"figure": name, "value": value, "": note} for name, value, note in self.headlines()]

    def objective_cells(self) -> Cells:
        return [
            {"objective": each.name, "finding": each.objective, "result": each.state}
            | {"attained": share(each.attainment), "error budget": budget(each)}
            for each in self.objectives
        ]

    def score_cells(self) -> Cells:
        return [
            {
                "dimension": s.dimension,
                "sound": share(s.score),
                "tables": f"{s.tables:,}",
                "incidents": f"{s.incidents:,}",
            }
            for s in self.scorecard
        ]


def length(hours: float | None) -> str:
    return NOT_MEASURED if hours is None else duration(timedelta(hours=hours)) if hours else "none"


def share(value: float | None) -> str:
    """Rounded down, so that a miss never reads as 100%."""
    return NOT_MEASURED if value is None else f"{int(value * 10_000 + 1e-6) / 100:g}%"


def budget(objective: Attainment) -> str:
    unknown = f"{counted(objective.unmeasured_days, 'day')} unknown: scan just before the deadline"
    if (left := objective.budget_left) is None:
        return unknown * bool(objective.unmeasured_days)
    spent = f"{number(objective.bad)} of {number(objective.measured)} {objective.unit} bad"
    state = f"{left:.0%} left" if left >= 0 else "overspent"
    return "; ".join((f"{state}: {spent}", *[unknown] * bool(objective.unmeasured_days)))


def _median(values: list[float | None]) -> float | None:
    known = [each for each in values if each is not None]
    return median(known) if known else None
