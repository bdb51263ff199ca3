"""What is left of a name without the dates, ids and numbers that tell one file of a table from the next."""

import re

from headwater.sources.files.dates import CUT, split_stamp

ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![a-z0-9])(?=\d*[a-f])[0-9a-f]{16,}", re.IGNORECASE)
_PIECE = r"part|chunk|batch|shard"
# A number counts only where it is set apart: `orders_2` is a part of `orders`, but `covid19` and `q1` are names.
_PART_NUMBER = re.compile(rf"(?:(?:^|[-_. ])(?:(?:{_PIECE})[-_. ]?)?\d+(?:-of-\d+)?[-_. ]*?)$", re.IGNORECASE)
MEANINGLESS = re.compile(rf"part-(\w-)?\d.*|({_PIECE}|data|file|output|export)?\d*", re.IGNORECASE)


def without_serials(name: str) -> str:
    """Empty where what is left says nothing."""
    common = common_stem(split_stamp(ID.sub(CUT, name))[0])
    return "" if MEANINGLESS.fullmatch(common) else common


def common_stem(stem: str) -> str:
    common = re.sub(rf"[-_. ]*{CUT}[-_. {CUT}]*", "_", stem)
    while (shorter := _PART_NUMBER.sub("", common).strip("-_. ")) != common:
        common = shorter
    return common
