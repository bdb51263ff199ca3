"""Recognises columns and values that are personal or secret, by name and by look."""

from collections import Counter

from headwater.privacy.columns import is_named_private, is_named_sensitive, is_of_things, may_hold_digests
from headwater.privacy.people import is_full_name, is_surname, share_of_people
from headwater.privacy.values import (
    LOOKED_AT,
    PRIVATE,
    are_addresses,
    are_card_numbers,
    are_digests,
    are_official_numbers,
    are_sensitive,
    is_card_number,
    is_private_value,
)

__all__ = [
    "LOOKED_AT",
    "PRIVATE",
    "are_card_numbers",
    "are_official_numbers",
    "are_sensitive",
    "is_card_number",
    "is_full_name",
    "is_named_sensitive",
    "is_private",
    "is_private_value",
    "is_surname",
]
_ENOUGH = 0.2  # of the distinct values: a mixed column is private too


def is_private(table: str, name: str, values: Counter[str]) -> bool:
    """Where it cannot tell, it says yes: the cost is a few metrics, and `private: false` brings them back."""
    seen = [value[:LOOKED_AT].strip() for value in list(values)[:200]]
    if is_named_private(table, name, seen):
        return True
    few = seen[:40]  # enough to tell what a column is full of
    return bool(seen) and (
        sum(is_private_value(value) and not is_full_name(value) for value in seen) > _ENOUGH * len(seen)
        or _are_people(seen[:100], is_of_things(table, name))
        or are_addresses(few)
        or are_sensitive(few)
        or (may_hold_digests(name) and are_digests(few))
    )


def _are_people(values: list[str], is_named_for_things: bool) -> bool:
    """Cities, brands and firms are called after people, so there only full names count, and most must be."""
    if is_named_for_things:
        return 2 * sum(map(is_full_name, values)) > len(values)
    return share_of_people(values) > _ENOUGH
