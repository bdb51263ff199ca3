"""What can still be read of a headwater.yml that is wrong: enough to record that, and to tell someone."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from headwater.config.load import MAX_BYTES, parse
from headwater.config.settings import Settings
from headwater.model.errors import UsageError

_NEEDED = ("store", "alerts", "serve", "timezone", "jobs")


def salvage(path: Path) -> Settings:
    """Each of those sections is read by itself, so that a mistake in another costs nothing."""
    settings, text = Settings(), b""
    with suppress(OSError), path.open("rb") as file:
        text = file.read(MAX_BYTES)
    for section in re.split(rb"(?m)^(?=\w+ *:)", text):
        if (key := section.partition(b":")[0].strip().decode(errors="replace")) in _NEEDED:
            with suppress(UsageError):
                settings = replace(settings, **{key: getattr(parse(section), key)})
    return settings
