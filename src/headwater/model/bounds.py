"""A rule's min or max: a number, a date, a timestamp or a time of day."""

import re
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal, InvalidOperation

from headwater.model.phrases import number

Bound = float | str  # as it was written, unless a float holds it exactly
Limit = Decimal | date | time  # a datetime is a date too
_ROUNDED_FROM = 1e15


def limit_of(bound: Bound) -> Limit | None:
    text = str(bound).strip()
    with suppress(InvalidOperation):
        return found if (found := Decimal(text)).is_finite() else None
    with suppress(ValueError):
        if re.match(r"\d\d?:", text):
            return time.fromisoformat(f"0{text}" if text[1] == ":" else text)
        if re.match(r"\d{4}-\d\d-\d\d", text):
            return (date if len(text) == len("2025-03-31") else datetime).fromisoformat(text)
    return None


def bound_of(text: str) -> Bound:
    limit = limit_of(text)
    return float(limit) if isinstance(limit, Decimal) and limit_of(float(limit)) == limit else text


def shown(bound: Bound) -> str:
    """A long integer is most likely an id, of which every digit counts."""
    if isinstance(bound, str):
        return bound
    is_rounded_id = abs(bound) >= _ROUNDED_FROM and float(number(bound)) != bound
    return f"{Decimal(str(bound)):.0f}" if is_rounded_id else number(bound)
