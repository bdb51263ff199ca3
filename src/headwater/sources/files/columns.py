"""When two column names are the same name."""

import unicodedata
from collections.abc import Iterable

from headwater.model.tables import Column, LogicalType
from headwater.privacy.data_names import private_among, without_private
from headwater.sources.files.name_settings import KEEP_HINT

UNTRIMMED = "\tuntrimmed\t"  # ends a name, as no tidied one does, that stands for its cells with their spaces


def tidied(name: str) -> str:
    return unicodedata.normalize("NFC", name.replace("\0", "").strip())


def folded(name: str) -> str:
    return tidied(name).casefold()


def distinct(names: Iterable[str], keep_private: bool = False) -> list[str]:
    """One file's names: an empty one is `column_3` after its place, and a second `id` is `id_2`.

    So is a private one, as where a pivot has made a column of each customer.
    """
    given = [tidied(name) or f"column_{place}" for place, name in enumerate(names, 1)]
    given = given if keep_private else without_private(given)
    reserved = {name.casefold() for name in given}
    found: dict[str, str] = {}
    for name in given:
        unique, number = name, 1
        while unique.casefold() in found or (number > 1 and unique.casefold() in reserved):
            number += 1
            unique = f"{name}_{number}"
        found[unique.casefold()] = unique
    return list(found.values())


def notes_on_names(names: Iterable[str], keep_private: bool) -> list[str]:
    """Says so where `distinct` replaces a private one."""
    is_hidden = not keep_private and private_among(list(map(tidied, names)), lone=False)
    return [f"columns named after people or their details are named by their place; {KEEP_HINT}"] * bool(is_hidden)


def spellings(names: Iterable[str]) -> dict[str, str]:
    """Each folded name's first spelling."""
    found: dict[str, str] = {}
    for name in dict.fromkeys(names):
        found.setdefault(folded(name), name)
    return found


def loose(name: str) -> Column:
    return Column(name, "", LogicalType.TEXT, loose=True)
