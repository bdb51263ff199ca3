"""Gives a field its role from a sample of its values. Its name only decides what they leave open."""

from collections import Counter

import numpy as np

from headwater.measure import column_names
from headwater.model.spec import Field, Reading, Role
from headwater.model.timeline import DAY
from headwater.plan.inference.calendars import Dated, counts_in, follows_the_day

_FEW_VALUES = 25  # a category even in a small table, given that its values repeat
_MANY_VALUES = 200  # still a category where each value is common
_LABEL_LENGTH = 60
_FLAG_PAIRS = ({"0", "1"}, {"y", "n"}, {"yes", "no"}, {"t", "f"}, {"true", "false"})
_SERIAL_DIGITS = 9  # whole numbers that are all this long are account or phone numbers
_SHAPELY_ROWS = 200  # fewer show no shape
_LONG_TAILS = 2.15  # the middle 90% over the middle 50%: 1.8 for ids that are spread evenly, and 2.4 for a bell
_LUMPY = 2.0  # the mean chi-square between the counts of neighbouring numbers, which chance makes 1


def role_of(field: Field, values: Counter[str], dated: Dated) -> Role:
    """Never KEY, which takes more than a sample to tell: see `may_be_key`."""
    if not values:
        return Role.EMPTY
    if field.reading is Reading.OPAQUE:
        return Role.OTHER
    if field.reading.is_time:
        return Role.TIME
    is_whole = field.reading.is_number and _all_whole(values)
    is_discrete = is_whole or not field.reading.is_number
    if is_discrete and _is_calendar(field.name, values, dated, is_whole):
        return Role.CALENDAR
    lowered = {value.lower().removesuffix(".0") for value in values}
    is_identifier, is_label = column_names.is_identifier(field.name), column_names.is_label(field.name)
    if field.reading is Reading.BOOLEAN or (lowered in _FLAG_PAIRS and not is_identifier):
        return Role.FLAG
    repeats = values.total() / len(values)
    is_few = (len(values) <= _FEW_VALUES and repeats >= 2) or (len(values) <= _MANY_VALUES and repeats >= 10)
    may_be_quantity = is_whole and (
        len(values) > _FEW_VALUES or not (is_label or column_names.is_only_identifier(field.name))
    )
    if may_be_quantity and (is_identifier or is_label) and _is_quantity(field.name, values, dated):
        return Role.MEASURE
    if is_discrete and is_few and (is_label or (is_identifier and not is_whole and _is_fixed_list(dated))):
        return Role.CATEGORY
    if is_discrete and is_identifier:
        return Role.REFERENCE
    if field.reading.is_number:
        lengths = {len(value) for value in lowered}
        is_serial = len(lengths) == 1 and min(lengths) >= _SERIAL_DIGITS
        return Role.REFERENCE if is_whole and (is_serial or _counts_up(dated)) else Role.MEASURE
    return Role.CATEGORY if is_few and max(map(len, values)) <= _LABEL_LENGTH else Role.TEXT


def may_be_key(field: Field, values: Counter[str], sampled_rows: int, table: str) -> bool:
    is_token = field.role is Role.TEXT and not field.private and _are_tokens(values)
    is_own = column_names.is_own_identifier(field.name, table)
    if not (field.role is Role.REFERENCE or is_token) or (column_names.is_postal(field.name) and not is_own):
        return False
    return len(values) >= (0.65 if is_own else 0.9) * sampled_rows  # duplicates may be the very fault


def _all_whole(values: Counter[str]) -> bool:
    return all(value.removesuffix(".0").lstrip("-").isdigit() for value in values)


def _are_tokens(values: Counter[str]) -> bool:
    """UUIDs, hashes, serials and codes: nearly all of one length, with digits or in capitals, and without spaces."""
    tokens = Counter(len(v) for v in values if " " not in v and (v.isupper() or any(map(str.isdigit, v))))
    return max(tokens.values(), default=0) >= 0.9 * len(values)


def _is_calendar(name: str, values: Counter[str], dated: Dated, is_whole: bool) -> bool:
    if dated and len(values) <= 366 and any(counts_in(unit, dated) for unit in column_names.calendar_units(name)):
        return True
    return not column_names.is_identifier(name) and (not is_whole or len(values) <= 53) and follows_the_day(dated)


def _is_quantity(name: str, values: Counter[str], dated: Dated) -> bool:
    """Amounts and counts thin out smoothly from a usual size that lasts. Ids are even, or lumpy, or keep rising."""
    if values.total() < _SHAPELY_ROWS:
        return False
    counts = Counter({float(value): n for value, n in values.items()})
    lowest, low, median, high, highest = np.quantile(list(counts.elements()), [0.05, 0.25, 0.5, 0.75, 0.95])
    middle = [number for number in counts if low <= number <= high]
    # Against both neighbours, so that a slope is no lump.
    around = np.array([[counts[number + step] for step in (-1, 0, 1)] for number in middle])
    chi_squares = (around @ [-1, 2, -1]) ** 2 / (around @ [1, 4, 1])
    is_smooth = high - low < 5 or chi_squares.mean() < _LUMPY
    # Ids thin out upwards too, where the oldest are the most used, but never downwards.
    has_tails = highest - lowest > _LONG_TAILS * (high - low) > 0 and (
        low - lowest > 0.9 * (median - low) + 0.5 or not column_names.is_only_identifier(name)
    )
    early, later = (
        [float(value) for _, value in dated[n * len(dated) // 3 :][: len(dated) // 3]] or [0] for n in (0, 1)
    )
    if has_tails and dated and column_names.is_only_identifier(name):  # newer ids from another range make a tail too
        least, lower, upper, most = np.quantile([*early, *later], [0.05, 0.25, 0.75, 0.95])
        has_tails = most - least > _LONG_TAILS * (upper - lower)
    return bool(is_smooth and has_tails and abs(np.median(later) - np.median(early)) <= max((high - low) / 4, 1))


def _is_fixed_list(dated: Dated) -> bool:
    """A few codes that stay in use, as those of shops do and those of batches do not."""
    early, late = ({value for _, value in half} for half in (dated[: len(dated) // 2], dated[len(dated) // 2 :]))
    return len(dated) >= _SHAPELY_ROWS and 1 < len(early) <= _FEW_VALUES and early <= late and len(late - early) <= 1


def _counts_up(dated: Dated) -> bool:
    """A sequence number: it rises with time, through many values a day. A daily running total is a measure."""
    days = len({time // DAY for time, _ in dated})
    numbers = [number for _, number in sorted((time, float(value)) for time, value in dated)]
    tenth = max(1, len(numbers) // 10)
    pairs = list(zip(numbers, numbers[tenth:], strict=False))
    return days >= 10 and len(set(numbers)) > 2 * days and sum(a < b for a, b in pairs) >= 0.99 * len(pairs)
