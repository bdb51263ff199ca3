"""Notes on the files that may hold data, and are not read."""

import re
from collections import defaultdict
from collections.abc import Iterable

from headwater.sources.files.masking import Mask
from headwater.sources.files.paths import AnyPath, size_of

# Documents, code, pictures, and what a job leaves beside its output. Anything else could be data.
_NO_DATA = re.compile(
    r"""(readme|dockerfile|makefile)(\.\w+)?|licen[cs]e-(mit|apache|bsd)|requirements[-\w]*\.(txt|in)|manifest(\.in)?
    |(licen[cs]e|notice|copying|changelog|authors|success|done|(sha|md)\d*sums)(\.txt)?
    |thumbs\.db|.*\$folder\$
    |.*\.(md|rst|pdf|docx?|pptx?|html?|css|js|ts|py[ci]?|ipynb|r|sql|sh|bat|ps1|java|jar|scala|ya?ml|toml|ini|cfg|conf
        |properties|lock|avsc|xsd|png|jpe?g|gif|svg|ico|webp|crc|md5|sha\d*|sig|asc|done|ok|wal)""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_NAMED = 5


def notes_on(skipped: Iterable[tuple[AnyPath, str]], mask: Mask) -> tuple[str, ...]:
    """One for each reason."""
    names: defaultdict[str, list[str]] = defaultdict(list)
    for path, why in skipped:
        if not _NO_DATA.fullmatch(path.name) and size_of(path):
            names[why].append(mask.relative(path))
    return tuple(f"{_some(its)} not read: {why}" for why, its in names.items())


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
    return f"{', '.join(names[:_NAMED])}{more} {'was' if len(names) == 1 else 'were'}"
