"""What a column's name says of its privacy."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from headwater.privacy import column_words as known
from headwater.privacy.folding import folded_words
from headwater.privacy.people import PROPER_NAME

_DIRECT = known.SECRET | known.PERSONAL
_KNOWN = frozenset().union(
    *(_DIRECT, known.PAIRS, *known.PAIRS.values(), known.PEOPLE, known.ABOUT, known.PAY, known.QUALIFIERS),
    *(known.SPECIAL, known.NAME, known.THINGS, known.CLINICAL, known.CARE, known.GOODS),
)
_CODE = re.compile(r"[^\W\d]{0,5}[-_ #]?\d[\d-]*|[0-9a-fA-F-]{16,}")
_SEGMENT = re.compile(r"new|returning|existing|retail|wholesale|business|consumer|private|b2[bc]|yes|no", re.IGNORECASE)


def is_named_private(table: str, name: str, values: Sequence[str]) -> bool:
    """`values` are some distinct texts of it, for a name such as `owner` that could be of a person or a thing."""
    named, of_table = _words(name), _words(table)
    if not named:
        return False
    if _is_pay(named) or (named[-1] not in known.COUNTS and _is_special(named, of_table, bool(values))):
        return True
    if (
        named[-1] in known.ABOUT
        or named[0] in known.ABOUT_ELSEWHERE
        or named[-1].endswith(tuple(known.ABOUT_ELSEWHERE))
    ):
        return False
    telling = [word for word in named if word not in known.FILLERS]
    paired = any(first in known.PAIRS.get(last, ()) for each in (named, telling) for first, last in pairwise(each))
    if paired or not _DIRECT.isdisjoint(named) or _has_stem(named, known.STEMS):
        return True
    return _is_of_people(named, of_table, values)


def is_named_sensitive(name: str) -> bool:
    """Whether it is about health, belief, origin, politics or sex life."""
    return _is_special(_words(name), (), is_text=True)


def is_of_things(table: str, name: str) -> bool:
    return not known.THINGS.isdisjoint([word for word in _words(name) if word not in known.NAME][-1:] or _words(table))


def may_hold_digests(name: str) -> bool:
    """Of passwords or of people's identifiers, as opposed to those of rows and files."""
    return known.DIGESTS.isdisjoint(_words(name))


def _is_pay(named: Sequence[str]) -> bool:
    *_, before, last = "", "", *named
    return last in known.PAY or (last == "rate" and (before in known.PAY or before == "hourly"))


def _is_special(named: Sequence[str], of_table: Sequence[str], is_text: bool) -> bool:
    if not known.GOODS.isdisjoint(named) and (known.PEOPLE | known.CARE).isdisjoint((*named, *of_table)):
        return False
    own = [word for word in named if word not in known.PEOPLE and word not in known.FILLERS]
    return (
        not known.SPECIAL.isdisjoint(named)
        or _has_stem(named, known.SPECIAL_STEMS)
        or (len(own) == 1 and (own[0] in known.ALONE or (is_text and own[0] in known.ALONE_AS_TEXT)))
        or (not known.CLINICAL.isdisjoint(named) and not known.CARE.isdisjoint((*named, *of_table)))
    )


def _is_of_people(named: Sequence[str], of_table: Sequence[str], values: Sequence[str]) -> bool:
    def mostly(count: int) -> bool:
        return count > len(values) / 2

    proper = mostly(sum(bool(PROPER_NAME.fullmatch(value)) and value != value.lower() for value in values))
    if named[-1] in known.NAME:
        whose = named[-2:-1] or of_table
        return not known.PEOPLE.isdisjoint(whose) or (known.THINGS.isdisjoint(whose) and (proper or len(named) == 1))
    if named[0] in known.NAME:  # nombre_del_cliente
        is_unknown = named[0] != "name" and known.THINGS.isdisjoint(named)
        return not known.PEOPLE.isdisjoint(named) or (is_unknown and proper)
    if len(named) == 1 and named[0] in known.PERSONS:
        return mostly(sum(not (_CODE.fullmatch(value) or _SEGMENT.fullmatch(value)) for value in values))
    return named[-1] in known.PEOPLE and proper and named[0] not in known.TRAITS


def _has_stem(named: Sequence[str], stems: frozenset[str]) -> bool:
    """Inside one word, or from the start of one across the next: `international_item` has no `nationalit`."""
    joined = "".join(named)
    return any(
        stem in word or "".join(named[place:]).startswith(stem)
        for stem in stems
        if stem in joined
        for place, word in enumerate(named)
    )


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    """Without numbers: name_2 is a name, and icd10 is an icd."""
    return tuple(part for word in folded_words(name) if not word.isdigit() for part in _parts(word))


@lru_cache(maxsize=4096)
def _parts(word: str) -> tuple[str, ...]:
    """In the singular, and taken apart where it is known words run together: `homephone`, but not `microphone`."""
    endings = () if word.endswith(tuple(known.COUNTED)) else (("ies", "y"), ("s", ""), ("es", ""))
    singulars = [word.removesuffix(plural) + one for plural, one in endings if word.endswith(plural)]
    for each in (word, *singulars):
        if each in _KNOWN:
            return (each,)
    for cut in range(2, len(word) - 1):
        if word[:cut] in _KNOWN and _KNOWN.issuperset(rest := _parts(word[cut:])):
            return word[:cut], *rest
    return next(((end,) for end in known.UNMISTAKABLE for each in (word, *singulars) if each.endswith(end)), (word,))
