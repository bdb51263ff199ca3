"""The log of a Spark streaming job's output. A file that it lacks is left from a batch that failed."""

import re
from urllib.parse import unquote

from headwater.sources.files.paths import AnyPath, has_folder

_LOG = "_spark_metadata"
_PATH = re.compile(rb'"path":\s*"[^"]*/([^"/]+)"')


def committed(folder: AnyPath) -> frozenset[str] | None:
    """The names of the files that count, each of which has its own UUID. None where no such job writes."""
    if not has_folder(folder, _LOG):
        return None
    batches = {
        int(stem): each for each in (folder / _LOG).iterdir() if (stem := each.name.removesuffix(".compact")).isdigit()
    }
    first = max((number for number, each in batches.items() if each.suffix), default=0)  # it holds all before it
    names = set[str]()
    for batch in (each for number, each in batches.items() if number >= first):
        with batch.open("rb") as file:
            names.update(unquote(name) for line in file for name in _PATH.findall(line))
    return frozenset(names)
