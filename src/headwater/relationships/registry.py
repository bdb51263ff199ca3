"""Every type of relationship within one table."""

from headwater.relationships.arithmetic import PRODUCT, SUM
from headwater.relationships.declaration import RowType, TableType
from headwater.relationships.dependencies import DEPENDENCY
from headwater.relationships.durations import DURATION
from headwater.relationships.keys import KEY
from headwater.relationships.orderings import ORDERING
from headwater.relationships.panels.falls import NO_REVISIONS, RUNNING_TOTAL
from headwater.relationships.panels.frozen import KEEPS_CHANGING
from headwater.relationships.panels.jumps import OWN_PAST
from headwater.relationships.panels.lost_values import KEEPS_A_VALUE
from headwater.relationships.panels.presence import PRESENCE, SAME_NAMES
from headwater.relationships.panels.repeats import DISTINCT_PERIODS
from headwater.relationships.ratios import RATIO
from headwater.relationships.resent_rows import NO_RESENT_ROWS
from headwater.relationships.versions import VERSION_TYPES

_OF_PANELS = (
    PRESENCE,
    SAME_NAMES,
    DISTINCT_PERIODS,
    RUNNING_TOTAL,
    NO_REVISIONS,
    OWN_PAST,
    KEEPS_CHANGING,
    KEEPS_A_VALUE,
)
TYPES: dict[str, RowType | TableType] = {
    each.event: each
    for each in (KEY, NO_RESENT_ROWS, SUM, PRODUCT, RATIO, DURATION, ORDERING, DEPENDENCY, *VERSION_TYPES, *_OF_PANELS)
}
