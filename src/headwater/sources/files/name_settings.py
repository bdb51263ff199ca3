"""What a source's settings say of its names, so that they need not be guessed."""

from dataclasses import dataclass

HEADER_HINT = "set header: true on the source if the first row is one"
KEEP_HINT = "set keep_names: true on the source to keep them"


@dataclass(frozen=True)
class Naming:
    """Its repr is part of a file's change signal, so a new name for it or a field has the files read again."""

    header: bool | None = None  # whether delimited files and sheets have one
    keep: bool = False  # no name of a file, a column or a record's key is data


GUESSED = Naming()
