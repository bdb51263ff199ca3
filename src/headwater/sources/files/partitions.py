"""The columns that a table's paths give: Hive keys, and the time."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile

from headwater.model.names import words
from headwater.sources.files.columns import folded, spellings, tidied
from headwater.sources.files.dates import CUT, FIELDS, Stamp, split_stamp, times_of
from headwater.sources.files.layout import File

# Under any other key, 202003 may be a shop's number.
_TIME_WORDS = {"dt", "ds", "date", "day", "month", "hour", "time", "ts", "ym", "ymd", "yyyymm", "yyyymmdd", "period"}

Keys = Mapping[str, str | None]


@dataclass(frozen=True)
class Partitioning:
    """Each list has an entry for every file, oldest first."""

    files: Sequence[File]
    keys: Mapping[str, Sequence[str | None]]
    times: Sequence[datetime | None]
    time_key: str | None  # the Hive key that holds the whole of the time
    has_clock: bool


def partitioning_of(files: Sequence[File]) -> Partitioning:
    names = spellings(tidied(key) for file in files for key, _ in file.keys)
    keys = [{folded(key): value for key, value in file.keys} for file in files]
    time_key, stamps = _hive_stamps(list(names), keys)
    # A dated name says more than a month's folder. Where only some names look dated, it is by chance.
    by_name = [file.stamp for file in files]
    if not any(stamp and stamp.has_day for stamp in stamps) and all(
        stamp and (stamp.has_day or not any(stamps)) for stamp in by_name
    ):
        time_key, stamps = None, by_name
    times = times_of({file.path: stamp for file, stamp in zip(files, stamps, strict=True) if stamp})
    pairs = list(zip(files, keys, strict=True))
    dated = sorted((pair for pair in pairs if pair[0].path in times), key=lambda pair: times[pair[0].path])
    ordered = [*dated, *(pair for pair in pairs if pair[0].path not in times)]
    return Partitioning(
        [file for file, _ in ordered],
        {name: [its.get(key) for _, its in ordered] for key, name in names.items()},
        [times.get(file.path) for file, _ in ordered],
        names[time_key] if time_key else None,
        any(stamp and stamp.has_clock for stamp in stamps),
    )


def with_own_stamp(file: File) -> File:
    """Its time as a stamp, and not as Hive keys, for a table whose files give their times in different ways."""
    keys = {folded(key): value for key, value in file.keys}
    _, (stamp,) = _hive_stamps(list(keys), [keys])
    if not stamp:
        return file
    rest = tuple((key, value) for key, value in file.keys if not is_time_key(key, value))
    return replace(file, keys=rest, stamp=stamp if stamp.has_day else file.stamp or stamp)


def is_time_key(key: str, value: str | None) -> bool:
    return folded(key) in (*FIELDS, "hr") or _stamp(key, value) is not None


def _hive_stamps(names: Sequence[str], keys: Sequence[Keys]) -> tuple[str | None, list[Stamp | None]]:
    for name in names:
        stamps = [_stamp(name, each.get(name)) for each in keys]
        if any(stamps):
            finer = [stamp and _extended(stamp, each) for stamp, each in zip(stamps, keys, strict=True)]
            return name if finer == stamps else None, finer
    depth = len(list(takewhile(names.__contains__, FIELDS)))
    joined = (_extended(Stamp(()), each) for each in keys)
    return None, [stamp if len(stamp.fields) == depth > 1 else None for stamp in joined]


def _stamp(key: str, value: str | None) -> Stamp | None:
    if not value or (value.isdigit() and not _TIME_WORDS.intersection(words(key))):
        return None
    rest, stamp = split_stamp(value)
    return stamp if rest == CUT else None


def _extended(stamp: Stamp, keys: Keys) -> Stamp:
    """With the finer fields that keys such as `day` and `hour` give."""
    for field in FIELDS[len(stamp.fields) :]:
        value = keys.get(field) or (keys.get("hr") if field == "hour" else None) or ""
        if not re.fullmatch(r"\d{1,4}", value):
            break
        stamp = replace(stamp, fields=(*stamp.fields, int(value)))
    return stamp
