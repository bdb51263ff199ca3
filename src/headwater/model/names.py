"""How names are matched: by suffix, by pattern and by the words in them, in any letter case."""

import re
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase

from headwater.model.errors import NotFoundError, UsageError

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")


def words(name: str) -> list[str]:
    """`InvoiceDate`, `invoice_date` and `Invoice Date` are all `["invoice", "date"]`."""
    return [word.lower() for word in _WORD.findall(name)]


def short_name(table: str) -> str:
    """Without its source and schema."""
    return table.split(".", 2)[-1]


def ending(name: str) -> str:
    """The last part of a dotted name, which each of its suffixes shares."""
    return name.rpartition(".")[2].casefold()


def job_aliases(name: str) -> set[str]:
    """`models/orders.sql`, `model.shop.orders` and `airflow/orders` all answer to `orders`."""
    last = name.removesuffix(".sql").rpartition("/")[2]
    return {name.casefold(), last.casefold(), ending(last)}


def without_partition_values(path: str) -> str:
    """`orders/country=FR/a.csv` is `orders/country=*/a.csv`."""
    return re.sub(r"(/[^/=]+=)[^/]*", r"\1*", path)


def ends_with(full_name: str, suffix: str) -> bool:
    return f".{full_name}".casefold().endswith(f".{suffix}".casefold())


def matches(full_name: str, pattern: str) -> bool:
    """Whether a pattern with `*` and `?` covers the last parts of a dotted name."""
    tail = ".".join(full_name.split(".")[-1 - pattern.count(".") :])
    return ends_with(full_name, pattern) or fnmatchcase(tail.casefold(), pattern.casefold())


def nearest(name: str, known: Iterable[str], what: str) -> str:
    """A hint for a name that is not among the known ones."""
    from difflib import get_close_matches

    spellings = {each.casefold(): each for each in known}
    if close := get_close_matches(name.casefold(), spellings, n=1):
        return f"did you mean {spellings[close[0]]}?"
    if not spellings:
        return f"there are no {what}s"
    shown = sorted(spellings.values())
    return f"the {what}s are {', '.join(shown[:12])}{', ...' if len(shown) > 12 else ''}"


def resolve(name: str, known: Iterable[str], what: str) -> str:
    """The one known name that `name` is, or is the end of."""
    known = list(known)
    alike = [each for each in known if ends_with(each, name)]
    spellings = Counter(map(str.casefold, alike))
    found = (
        [each for each in alike if each == name]
        or [each for each in alike if each.casefold() == name.casefold()]
        or [each for each in alike if f".{each}".endswith(f".{name}") and spellings[each.casefold()] > 1]
        or alike
    )
    if len(found) > 1:
        raise UsageError(f"{name} could be {' or '.join(found[:6])}", f"give more of the {what}'s full name")
    if not found:
        tails = {".".join(each.split(".")[-1 - name.count(".") :]) for each in known}
        raise NotFoundError(f"unknown {what} {name}", nearest(name, tails, what))
    return found[0]
