"""Where the detector's state is saved, and which saved state it may resume from."""

import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from hashlib import sha256
from pathlib import Path

from headwater.detect.bands.walk import LIVED_WITH
from headwater.detect.context import DetectionContext
from headwater.detect.state import State
from headwater.model.buckets import Checkpoint
from headwater.model.incidents import Marking

_WORTH_SAVING = 64  # buckets. Saving the state costs about as much as going through so many
_APART = 16  # buckets, rounded up to whole days. Each scan goes through half as many again, and one in so many saves
_SPACINGS = (1, 16, 256)  # times that. The last two at each are kept, for a repair or a mark to resume from
_TEACHING = (Marking.EXPECTED, Marking.FALSE_ALARM)


@dataclass(frozen=True)
class Resumption:
    """The state to go on from. At its defaults, the detector replays the whole history."""

    index: int | None = None
    state: State = field(default_factory=State)
    checkpoints: tuple[Checkpoint, ...] = ()  # those that still hold

    def needs(self, context: DetectionContext) -> list[int]:
        """The buckets to read. A segment with too short a history to be saved is gone through from its start."""
        since = [index for index in context.history.buckets if self.index is None or index >= self.index]
        return [*self.state.value("unlearned", []), *since]


def resumption(context: DetectionContext) -> Resumption:
    saved = context.history.buckets.checkpoints
    holding = [each for each in saved if each.index <= context.horizon and each.digest == _digest(context, each.index)]
    while holding:
        with suppress(zlib.error):  # a damaged one only costs time
            if _still_holds(state := State.from_bytes(holding[-1].state), context):
                return Resumption(holding[-1].index, state, tuple(holding))
        holding.pop()
    return Resumption()


def _still_holds(state: State, context: DetectionContext) -> bool:
    """Whether the breaks that it took to have been lived with, or not, are so still."""
    assumed = (each for asked in state.values_named(LIVED_WITH) for each in asked.values())
    return all(context.was_lived_with(column, context.timeline.start(at)) == was for column, at, was in assumed)


def wanted(context: DetectionContext) -> list[int]:
    """They lie on a fixed grid, so most scans find that they have them all."""
    day, horizon = context.timeline.grain.in_a_day, context.horizon
    step = -(-_APART // day) * day
    return sorted({(horizon // (n * step) - back) * n * step for n in _SPACINGS for back in (0, 1)})


def is_worth_saving(rows: int) -> bool:
    return rows >= _WORTH_SAVING


def saved(context: DetectionContext, index: int, state: State, unlearned: Iterable[int]) -> Checkpoint:
    state.value("unlearned", [])[:] = sorted(unlearned)
    return Checkpoint(index, _digest(context, index), state.to_bytes())


def _digest(context: DetectionContext, index: int) -> str:
    history, start = context.history, context.timeline.start(index)
    spec = replace(context.spec, based_on=(0, 0), notes=(), settings="")
    tuning = replace(context.tuning, complete_until=None, holidays=None)
    marks = [mark for mark in history.marks if mark.marking in _TEACHING and mark.anomaly.start < start]
    unseen = [each for each in history.unseen if each[0] < index]
    shifts = [each for each in history.clock_shifts if each.at < start]
    adopts_until = history.first_scan.timestamp() if tuning.blocks_on_soft else None
    return sha256(repr((version(), spec, tuning, adopts_until, marks, unseen, shifts)).encode()).hexdigest()


@cache
def version() -> str:
    """Taken from the code itself, so that nobody can change the detector and forget to say so."""
    package = Path(__file__).parents[1]
    files = sorted(file for folder in ("detect", "metrics") for file in (package / folder).rglob("*.py"))
    return sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
