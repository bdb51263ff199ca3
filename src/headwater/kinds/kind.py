"""What a kind of table supplies. A new kind begins as `replace(EVENTS, ...)`, and states only what differs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from headwater.detect.detector import Findings
from headwater.measure.column_names import Moment
from headwater.measure.request import TableRequest
from headwater.model.history import History
from headwater.model.plans import Due, Plan
from headwater.model.spec import KindTraits
from headwater.sources.base import Relation


@dataclass(frozen=True)
class TableShape:
    """What is known of a table when its kind is chosen."""

    time: Moment | None = None  # what its time column marks, where it has one that is of use
    is_one_load: bool = False  # all its rows were written within one grain
    is_metadata_only: bool = False


@dataclass(frozen=True)
class TableKind:
    traits: KindTraits
    recognises: Callable[[TableShape], bool]
    # Which changes are ordinary: given each bucket's rows now, and the current bucket, it marks those that expired.
    expire: Callable[[History, Mapping[int, int], int], History]
    # What to measure again, given the plan that the change signals and the budget call for.
    due: Callable[[Relation, Plan], Mapping[int, Due]]
    # How its rows become buckets.
    measure: Callable[[Relation, Plan, TableRequest], History]
    # What must hold, beside its bands and its rhythm.
    findings: Findings
