"""Every event, declared once: an anomaly that is no series leaving its band, such as a gap or a dropped column.

An event's name stands where a metric's would, in `Anomaly.metric`.
"""

from dataclasses import dataclass
from typing import Any

from headwater.model.incidents import Anomaly
from headwater.model.pillars import Pillar

GAP, DORMANT = "gap", "dormant"
UNREAD, HEADERLESS = "file_unreadable", "header_missing"
DELETED, INSERTED, EMPTIED, UNDATED, FUTURE = "rows_deleted", "rows_inserted", "emptied", "undated_rows", "future_rows"
ADDED, DROPPED, RENAMED, RETYPED = "column_added", "column_dropped", "column_renamed", "column_retyped"
FELL_EMPTY, APPEARED, VANISHED, REPARTITIONED = "column_emptied", "table_appeared", "table_vanished", "repartitioned"
SHRANK, SMALL_FILES, DELETE_FILES, SNAPSHOTS = "table_shrank", "small_files", "delete_files", "snapshots"
FAILING_ROWS, OUT_OF_BOUNDS, MISMATCH = "rule_failed", "rule_exceeded", "rule_mismatch"
UNMET, UNEVALUATED = "rule_unmet", "rule_unevaluated"
FAILED, WROTE_NOTHING, OVER_LIMIT = "run_failed", "wrote_nothing", "run_over_limit"
FLAGGED, FLAGGED_UNDATED, UPDATES_STOPPED = "rows_soft_deleted", "table_soft_deleted", "updates_stopped"
REPEATED_KEY, RESENT, ORPHANS, MISSING_KEYS = "repeated_key", "resent_rows", "orphan_rows", "missing_keys"
COMBINATION, SHIFTED = "odd_combination", "clock_shift"
RESTATED, VALUE_RENAMED = "values_restated", "value_renamed"
WRONG_SUM, WRONG_PRODUCT, WRONG_RATIO = "wrong_sum", "wrong_product", "wrong_ratio"
WRONG_DURATION, OUT_OF_ORDER, WRONG_MAPPING = "wrong_duration", "out_of_order", "wrong_mapping"
SQL_ROWS, SQL_SUM, RATIO_ROWS, RATIO_SUM = "rows_unlike_sql", "sum_unlike_sql", "rows_off_ratio", "sum_off_ratio"
NOT_REBUILT = "not_rebuilt"
LEFT_OPEN, NONE_OPEN, WRONG_FLAG = "versions_left_open", "no_open_version", "wrong_current_flag"
OVERLAPPING, VERSION_GAP = "versions_overlap", "versions_gap"
MISSING_ENTITIES, REPEATED_PERIOD, TOTAL_FELL, JUMPED = "missing_entities", "repeated_period", "total_fell", "jump"
RENAMED_ENTITIES, TOTAL_REVISED, FROZE, VALUE_LOST = "renamed_entities", "total_revised", "frozen", "value_lost"
MISSED_PEAK, MISSED_TOTAL, NEW_RANGE = "missed_peak", "missed_peak_in_total", "new_id_range"
VALUE_VANISHED, VALUES_STOPPED = "value_vanished", "values_stopped"

BY_FIELD_ID = "its field id"  # as the model of a rename that is certain


@dataclass(frozen=True)
class Event:
    says: str  # a clause; `wording` fills in its blanks
    says_privately: str = ""  # where that would quote the data
    figures: str = ""  # the same, for what follows its time in brackets
    explains: bool = False  # it happens to the table as a whole, so it explains what happens in the columns
    lasts: bool = False  # it is a state, and not the work of a moment
    outlasts: bool = False  # and is told as going on even once it is the new normal
    undated: bool = False  # its bad rows are in no particular period
    rewrites: bool = False  # it changed old rows
    breaks_readers: bool = False  # a query that names the column fails
    harmless: bool = False  # to the data: it causes nothing, and holds nothing
    hard_because: str = ""
    is_relationship: bool = False  # a break of a learned one, which the rest are about
    pillar: Pillar = Pillar.DISTRIBUTION
    fewest_rows: int = 3  # fewer are corrections
    least_share: float = 0  # of a period's rows, where some break it by nature
    each_counts: bool = False  # what is usual has been allowed for in counting, so one row among millions is a break
    is_of_sizes: bool = False  # a total that is still growing may break it
    stays: bool = False  # even a soft break never becomes the new normal
    fades: bool = False  # it is told by when it began, and its entities are only counted for a while
    recurs: bool = False  # it is a source's habit, so those of a table that follow one another are one incident

    @property
    def needs_maintenance(self) -> bool:
        return self.harmless and self.lasts and not self.recurs


def _broken(says: str, **properties: Any) -> Event:
    """A break of a learned relationship."""
    hard_because = "it breaks a relationship that had always held"
    return Event(says, lasts=True, hard_because=hard_because, is_relationship=True, **properties)


def _unlike(says: str, **properties: Any) -> Event:
    """A model differs from what its inputs give."""
    return Event(says, explains=True, hard_because="a model is not what its own SQL gives", **properties)


def _of_entities(says: str, **properties: Any) -> Event:
    """The same, in a panel."""
    return _broken(says, each_counts=True, fewest_rows=0, **properties)


def _lasting(says: str, figures: str, says_privately: str = "") -> Event:
    """A soft state of a column, which becomes the new normal."""
    return Event(says, says_privately, figures, lasts=True, outlasts=True)


_NO_PEAK, _OTHER_IDS = "the peak {details}", "{column} had ids from another range"
# Of those that explain others, the nearest to a cause come first.
EVENTS = {
    VANISHED: Event("gone from the source", explains=True),
    # A file's path holds partition values, and the reason why it could not be read may quote its rows.
    UNREAD: Event(
        "the file {details} could not be read ({found}), so its rows are unchecked",
        "a file could not be read, so its rows are unchecked",
        explains=True,
        lasts=True,
        hard_because="the rows of a file could not be checked",
    ),
    HEADERLESS: Event(
        "the file {details} came without its header",
        "a file came without its header",
        explains=True,
        hard_because="whatever reads the file will take its first row for the header",
    ),
    EMPTIED: Event("the table was emptied", explains=True, undated=True),
    FLAGGED: Event("{rows} were flagged as deleted in {column}, dated", explains=True, rewrites=True),
    FLAGGED_UNDATED: Event("{rows} were flagged as deleted in {column}", explains=True, undated=True),
    UPDATES_STOPPED: Event(
        "new rows still arrive, but by {column} the old ones have not been updated",
        figures="{updates}, usually {usual} or more",
        explains=True,
        lasts=True,
        undated=True,
        hard_because="old rows had been updated every day",
    ),
    SHIFTED: Event(
        "the clock was shifted: times in {column} were {hours} {details} than usual", explains=True, lasts=True
    ),
    DELETED: Event("{rows} were deleted from history, dated", explains=True, rewrites=True),
    SHRANK: Event("it lost {rows}", explains=True, undated=True),
    OVERLAPPING: _broken("{rows} began before the last version of the same {details} had ended", explains=True),
    INSERTED: Event("{rows} were added to history long after the fact, dated", explains=True, rewrites=True),
    UNDATED: Event("{rows} turned up with no usable {column}", explains=True, undated=True),
    FUTURE: Event("{rows} turned up with {column} in the future", explains=True, undated=True),
    RENAMED: Event("{columns} {probably}renamed to {details}", explains=True, breaks_readers=True),
    DROPPED: Event("{columns} dropped", explains=True, breaks_readers=True),
    RETYPED: Event("{columns} retyped from {details}", explains=True, breaks_readers=True),
    FELL_EMPTY: Event("{columns} empty", explains=True, lasts=True),
    GAP: Event("no data arrived", explains=True, lasts=True, hard_because="data had always arrived at such times"),
    DORMANT: Event("dormant, with no data", explains=True, lasts=True),
    REPEATED_KEY: _broken("{rows} repeated the key {details}", explains=True, pillar=Pillar.VOLUME),
    RESENT: _broken("{rows} were copies of others under a new {column}", explains=True, pillar=Pillar.VOLUME),
    MISSING_KEYS: _broken(
        "rows were missing, so {rows} of {details} had no matching {column} here",
        explains=True,
        undated=True,
        pillar=Pillar.VOLUME,
    ),
    SQL_ROWS: _unlike("it had {rows} where its SQL gives {usual}", pillar=Pillar.VOLUME),
    SQL_SUM: _unlike(
        "{column} added up to {value} where its SQL gives {usual}",
        says_privately="{column} did not add up to what its SQL gives",
    ),
    NOT_REBUILT: _unlike("it had not been rebuilt to take in the changes to its inputs", pillar=Pillar.VOLUME),
    RATIO_ROWS: _unlike("it had {rows} where its ratio to {details} gives about {usual}", pillar=Pillar.VOLUME),
    RATIO_SUM: _unlike(
        "{column} added up to {value} where its ratio to {details} gives about {usual}",
        says_privately="{column} left its ratio to the table that it is made from",
    ),
    MISSING_ENTITIES: _of_entities("{named} went missing", explains=True, stays=True, pillar=Pillar.VOLUME),
    RENAMED_ENTITIES: _of_entities(
        "{details} was probably renamed{for_entities}{such_as}", explains=True, fades=True, pillar=Pillar.VOLUME
    ),
    REPEATED_PERIOD: _of_entities("{rows} repeated the numbers of the period before", explains=True),
    MISSED_PEAK: Event(_NO_PEAK, figures="{rows}, usually {usual}", explains=True),
    APPEARED: Event("new", explains=True),
    ADDED: Event("{columns} added"),
    COMBINATION: Event("each metric was in its band, but together they were unlike any day before ({details})"),
    MISSED_TOTAL: Event(
        _NO_PEAK,
        "the usual peak in a total did not come",
        "a total of {value}, usually {usual}",
    ),
    VALUE_VANISHED: _lasting(
        "no row had {column} = '{details}'",
        "usually {usual_rate} of rows do",
        "{column} lacked one of its usual values",
    ),
    VALUES_STOPPED: _lasting("{column} was {details} in every row", "usually {usual_rate} of rows are not"),
    NEW_RANGE: _lasting(_OTHER_IDS, "around {count}, usually {range}", _OTHER_IDS),
    ORPHANS: _broken("{column} had no match in {details} in {rows}"),
    WRONG_SUM: _broken("{column} was not {details} in {rows}"),
    WRONG_PRODUCT: _broken("{column} was not {details} in {rows}"),
    WRONG_RATIO: _broken("{column} was not {details} in {rows}", says_privately="{column} left its fixed ratio"),
    WRONG_DURATION: _broken("{column} was not {details} in {rows}"),
    OUT_OF_ORDER: _broken("{column} was earlier than {details} in {rows}"),
    WRONG_MAPPING: _broken("{column} was not the one that goes with its {details} in {rows}", least_share=0.04),
    LEFT_OPEN: _broken("{rows} began while an earlier version of the same {details} was still open", fewest_rows=1),
    NONE_OPEN: _broken("{rows} ended with no later version of the same {details}"),
    VERSION_GAP: _broken("{rows} began some time after the last version of the same {details} had ended"),
    WRONG_FLAG: _broken("{column} disagreed with {details} on whether the version is open in {rows}"),
    TOTAL_FELL: _of_entities("{column}, a running total, fell{for_entities}{such_as}", fades=True),
    TOTAL_REVISED: _of_entities(
        "{column}, a running total, was revised downwards{for_entities}{such_as}",
        fades=True,
        recurs=True,
        harmless=True,
    ),
    JUMPED: _of_entities("{column} was far from its own past{for_entities}{such_as}", fades=True, is_of_sizes=True),
    VALUE_LOST: _of_entities("{column} became null{for_entities}{such_as}", fades=True, is_of_sizes=True),
    FROZE: _of_entities("{column} had stopped changing{for_entities}{such_as}", fades=True),
    # `diagnose.restatements` words these two in full, as it does a restatement that one of the metrics shows.
    RESTATED: Event("{column} changed", "{column} changed", rewrites=True),
    VALUE_RENAMED: Event("a value of {column} was renamed", "a value of {column} was renamed", rewrites=True),
    FAILING_ROWS: Event("{rows} broke the rule [{details}]"),
    OUT_OF_BOUNDS: Event("the rule [{details}] was broken, at {value},"),
    MISMATCH: Event("the rule [{details}] was broken ({found})", lasts=True),
    UNMET: Event("the rule [{details}] was not met", lasts=True),
    UNEVALUATED: Event("the rule [{details}] could not be evaluated", lasts=True),
    FAILED: Event("it {details}"),
    WROTE_NOTHING: Event("it succeeded and wrote nothing"),
    OVER_LIMIT: Event("it {details}"),
    REPARTITIONED: Event("its partitioning changed from {details}", harmless=True),
    SMALL_FILES: Event("it needs compacting: {count} small files have piled up", lasts=True, harmless=True),
    DELETE_FILES: Event("it needs compacting: {count} delete files have piled up", lasts=True, harmless=True),
    SNAPSHOTS: Event("its snapshots need expiring: {count} have piled up", lasts=True, harmless=True),
}
_NO_EVENT = Event("")


def event_of(anomaly: Anomaly) -> Event:
    """For an anomaly in a series, one with no properties."""
    return EVENTS.get(anomaly.metric, _NO_EVENT)
