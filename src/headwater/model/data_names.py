"""Tells a name that someone chose for a column or a file from one that is a piece of the data."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from headwater.model.names import words
from headwater.model.privacy import PRIVATE, is_card_number, is_full_name, is_private

# The patterns for secrets also match names such as pk_customer_order.
_PERSONAL = re.compile("|".join(pattern for kind, pattern in PRIVATE.items() if kind != "secret"))
_COLUMN_WORDS = frozenset(
    """id key code no nr num number ref sku name title label description desc comment comments note notes text value
    type kind category class group level tier status state stage reason result source target channel method mode
    date time timestamp day week month year period at by to from start end created updated amount price cost total
    sum count qty quantity rate score size weight unit currency country region city town zip postcode location site
    product item brand order invoice account customer client user owner contact company department team role job
    manager rep vendor supplier store shop url link path file tag tags version language color colour gender sex age
    question answer subject message event action column field first last parent child
    datum nummer ort stadt land betrag preis menge bezeichnung beschreibung typ kategorie artikel fecha ciudad pais
    tipo estado precio cantidad producto descripcion ville pays prix produit statut""".split()  # noqa: SIM905
)
_ENOUGH_PEOPLE = 0.3  # of the names that are spelt alike: only common given names are recognised
_ID = re.compile(
    r"[\d:/. TZ+-]+|[0-9a-f-]{16,}"  # numbers, times and hashes
    r"|(?!.*\D(19|20)\d\d$)[\w:/#-]*([-_A-Z]\d{4}|\d{5})[\w-]*"  # user_1234, but not sales_2024
    r"|[a-z]+_(?=\w*\d)(?=\w*[A-Z])[^\W_]{10,}"  # cus_4QFJOjw2pOmAGJ
)
_NUMBERED = re.compile(r"[^\W\d]+\d{1,4}")  # as features and attributes are
_RARE = 0.25  # of the objects
_MANY_KEYS, _MOSTLY = 12, 0.8
_LONGEST_NAME = 4  # words


@lru_cache(maxsize=4096)
def is_column_name(text: str) -> bool:
    """Whether it has a word that columns are commonly named with, and no digits but a number at its end."""
    named = words(text.rstrip("0123456789"))
    if any(map(str.isdigit, named)) or is_personal(text):
        return False
    singulars = (word.removesuffix("s") for word in named)
    return not _COLUMN_WORDS.isdisjoint((*named, *singulars)) or is_private("", text, Counter())


def is_personal(text: str) -> bool:
    """Whether it is an email address, a phone number or the like, which nobody would choose as a name."""
    return bool(_PERSONAL.search(text)) or is_card_number(text)


@lru_cache(maxsize=4096)
def person_in(text: str) -> tuple[str, str] | None:
    """`invoice_maria_gonzalez` has one, and `mark_price` has none."""
    pairs = ((pair, " ".join(pair)) for pair in reversed(list(pairwise(words(text)))))
    return next((pair for pair, name in pairs if is_full_name(name) and not is_column_name(name)), None)


def private_among(names: Collection[str], lone: bool = True) -> set[str]:
    """Those of some sibling names that are private data. Beside several people's, a name spelt alike is a person's.

    With `lone`, so is a single one that is written as people's names are.
    """
    people = {name: person for name in names if (person := person_in(name))}
    found = {
        name for name in names if is_personal(name) or (lone and name in people and name.istitle() and " " in name)
    }
    for spelling in set(map(_spelling, people)):
        its = [person for name, person in people.items() if _spelling(name) == spelling]
        alike = {
            name for name in names if _spelling(name) == spelling and not is_column_name(" ".join(words(name)[-2:]))
        }
        differ = all(len(set(part)) > 1 for part in zip(*its, strict=True))  # as ann_return and ann_vol do not
        if differ and len(its) >= _ENOUGH_PEOPLE * len(alike):
            found |= alike
    return found


def without_private(columns: Sequence[str]) -> list[str]:
    """With `column_3`, after its place, for a name that is private or empty."""
    private = private_among(columns, lone=False)
    return [name if name and name not in private else f"column_{place}" for place, name in enumerate(columns, 1)]


def data_keys(uses: Mapping[str, int], objects: int, widest: int) -> set[str]:
    """The keys of some JSON objects that are data, as in a map, and not fields. `widest` is the most that one has.

    Such keys are private, or else rare: ids, or many arbitrary words of which each object has only a few.
    """
    rare = {key for key, count in uses.items() if count <= _RARE * objects}
    found = private_among(uses) | {
        key for key, count in uses.items() if (count == 1 or key in rare) and _ID.fullmatch(key)
    }
    arbitrary = {key for key in rare if not is_column_name(key) and not _NUMBERED.fullmatch(key)}
    return found | rare if len(arbitrary) >= max(_MANY_KEYS, 2 * widest, _MOSTLY * len(rare)) else found


def are_data(keys: Collection[str]) -> bool:
    """Whether most of the keys of a single object are."""
    return 2 * len(data_keys(dict.fromkeys(keys, 1), 1, len(keys))) > len(keys)


def pattern_of(text: str) -> str:
    """`Ann Lee-42` is `Aa Aa-9`."""
    kinds = ("9" if each.isdigit() else "A" if each.isupper() else "a" if each.isalpha() else each for each in text)
    return re.sub(r"(.)\1+", r"\1", "".join(kinds))


def _spelling(name: str) -> str:
    """The same for `Ann Lee` and `Ann van Lee`, but not for `ann_lee`."""
    return pattern_of(name) if len(words(name)) > _LONGEST_NAME or " " not in name else pattern_of(name)[0] + " "
