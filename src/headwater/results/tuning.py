"""How each setting would have done on a table's history."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from headwater.results.base import Cells, Listing


@dataclass(frozen=True)
class Trial:
    table: str
    detector: str  # "freshness" or "bands"
    setting: str
    config: Mapping[str, str]  # the keys of headwater.yml that give it
    incidents: int
    precision: float
    recall: float
    f_beta: float
    current: bool
    best: bool


class Trials(Listing[Trial]):
    arrow_schema = (
        "table, detector, setting, incidents int64, "
        "precision double, recall double, f_beta double, current bool, best bool"
    )

    def __init__(self, trials: Sequence[Trial], beta: float, written: bool) -> None:
        super().__init__(trials)
        self.beta, self.written = beta, written

    @property
    def best(self) -> list[Trial]:
        """One for each table and detector."""
        return [trial for trial in self if trial.best]

    def to_dict(self) -> dict[str, Any]:
        trials = {"trials": [asdict(trial) for trial in self], "best": [asdict(trial) for trial in self.best]}
        return {"beta": self.beta, "written": self.written} | trials

    def caption(self) -> str:
        return " ".join(
            f"Best for {each.table}: {each.setting}, F{self.beta:g} {each.f_beta:.2f}." for each in self.best
        )

    def cells(self) -> Cells:
        return [
            {
                "table": trial.table,
                "setting": trial.setting,
                "raised": str(trial.incidents),
                "precision": f"{trial.precision:.2f}",
                "recall": f"{trial.recall:.2f}",
                f"F{self.beta:g}": f"{trial.f_beta:.2f}",
                "": ", ".join(["best"] * trial.best + ["current"] * trial.current),
            }
            for trial in self
        ]
