"""Tells a name that someone chose for a column or a file from one that is a piece of the data."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from headwater.model.names import words
from headwater.privacy import (
    PRIVATE,
    are_sensitive,
    is_card_number,
    is_full_name,
    is_named_sensitive,
    is_private,
    is_surname,
)

_EMAIL = r"[\w.+-]{1,64}@(?!(?:k|\d\d?)\.)(?:[\w-]{1,63}\.)+[^\W\d_]{2,}"  # but not the metric recall@10.mean
# The patterns for secrets also match names such as pk_customer_order.
_PERSONAL = re.compile("|".join((_EMAIL, *(each for kind, each in PRIVATE.items() if kind not in ("email", "secret")))))
_MAY_BE_PERSONAL = re.compile(rf"{_EMAIL}|[A-Z]{{2,6}}\d[A-Z\d]{{6,}}|(?<!v)(?:\+|\((?=\d+\)))?\d[\d ().-]{{5,}}\d")
_NAME_IN_TEXT = re.compile(r"[^\W\d_]+")
_COLUMN_WORDS = frozenset(
    """id key code no nr num number ref sku name title label description desc comment comments note notes text value
    type kind category class group level tier status state stage reason result source target channel method mode
    date time timestamp day week month year period at by to from start end created updated amount price cost total
    sum count qty quantity rate score size weight unit currency country region city town zip postcode location site
    product item brand order invoice account customer client user owner contact company department team role job
    manager rep vendor supplier store shop url link path file tag tags version language color colour gender sex age
    question answer subject message event action column field first last parent child
    actor artist author writer director player coach captain officer executive member lead head agent person
    datum nummer ort stadt land betrag preis menge bezeichnung beschreibung typ kategorie artikel fecha ciudad pais
    tipo estado precio cantidad producto descripcion ville pays prix produit statut""".split()  # noqa: SIM905
)
_ENOUGH_PEOPLE = 0.3  # of the names that are spelt alike: only common given names are recognised
_RANDOM = re.compile(r"[0-9a-f-]{16,}|[a-z]+_(?=\w*\d)(?=\w*[A-Z])[^\W_]{10,}")  # hashes, and cus_4QFJOjw2pOmAGJ
_SERIAL = re.compile(
    r"[\d:/. TZ+-]+"  # numbers and times
    r"|(?!.*\D(19|20)\d\d$)[\w:/#-]*([-_A-Z]\d{4}|\d{5})[\w-]*"  # user_1234, but not sales_2024
)
_NUMBERED = re.compile(r"[^\W\d]+\d{1,4}|(?i:.*(field|attr|prop|feature|column).*)")  # f12 and customfield_10016
_RARE = 0.25  # of the objects
_MANY_IDS, _MANY_WORDS, _MOSTLY = 12, 30, 0.8
_LONGEST_NAME = 4  # words


def has_column_word(text: str) -> bool:
    """Whether it has a word that columns are commonly named with."""
    return any(word in _COLUMN_WORDS or word.removesuffix("s") in _COLUMN_WORDS for word in words(text))


@lru_cache(maxsize=4096)
def is_column_name(text: str) -> bool:
    """Whether it has such a word, or one for a private column, and no digits but a number at its end."""
    if any(map(str.isdigit, words(text.rstrip("0123456789")))) or is_personal(text):
        return False
    return has_column_word(text) or is_private("", text, Counter())


def is_personal(text: str) -> bool:
    """Whether it is an email address, a phone number or the like, which nobody would choose as a name."""
    return bool(_PERSONAL.search(text)) or is_card_number(text)


def without_personal(text: str) -> str:
    """With * for each of those, wherever it stands in a longer name or a sentence."""
    return _MAY_BE_PERSONAL.sub(lambda found: "*" if is_personal(found[0]) else found[0], text)


def without_people(text: str) -> str:
    """The same for a common given name with a common surname."""
    for first, last in reversed(list(pairwise(_NAME_IN_TEXT.finditer(text)))):
        if last.start() == first.end() + 1 and _is_surely_a_person(f"{first[0]} {last[0]}"):
            text = f"{text[: first.start()]}*{text[last.end() :]}"
    return text


@lru_cache(maxsize=4096)
def person_in(text: str) -> tuple[str, str] | None:
    """A common given name and the word after it. `invoice_maria_gonzalez` has one, and `mark_price` has none."""
    pairs = ((pair, " ".join(pair)) for pair in reversed(list(pairwise(words(text)))))
    return next((pair for pair, name in pairs if is_full_name(name) and not is_column_name(name)), None)


def is_just_a_person(name: str) -> bool:
    """`maria.gonzalez` is, and `mark_sheet` is not."""
    return len(words(name)) < _LONGEST_NAME and _is_surely_a_person(name)


def private_among(names: Collection[str], lone: bool = True) -> set[str]:
    """Those of some sibling names that are private data. With `lone`, one person's name needs no others beside it."""
    return personal_among(names) | people_among(names) | {name for name in names if lone and is_just_a_person(name)}


def personal_among(names: Collection[str]) -> set[str]:
    return {name for name in names if is_personal(name) or without_personal(name) != name}


def people_among(names: Collection[str]) -> set[str]:
    """Beside several people's names, one that is spelt alike is a person's.

    Given names are also words, as in `mark_px` and `ann_yield`, so it takes two surnames, or a majority of three.
    """
    people = {name: person for name in names if (person := person_in(name))}
    found: set[str] = set()
    for spelling in set(map(_spelling, people)):
        its = {person for name, person in people.items() if _spelling(name) == spelling}
        alike = {
            name for name in names if _spelling(name) == spelling and not is_column_name(" ".join(words(name)[-2:]))
        }
        given, last = map(set, zip(*its, strict=True))
        has_surnames = len(its) >= _ENOUGH_PEOPLE * len(alike) and sum(is_surname(each[1]) for each in its) > 1
        if has_surnames or (min(len(given), len(last)) > 2 and 2 * len(its) > len(alike)):
            found |= alike
    return found


def without_private(columns: Sequence[str]) -> list[str]:
    """With `column_3`, after its place, for a name that is private or empty."""
    private = private_among(columns, lone=False)
    return [name if name and name not in private else f"column_{place}" for place, name in enumerate(columns, 1)]


def data_keys(uses: Mapping[str, int], objects: int, widest: int, under: str = "") -> set[str]:
    """The keys of some JSON objects that are data, as in a map, and not fields. `widest` is the most that one has.

    Such keys are private, or else many and rare. `under` is the name of the objects themselves.
    """
    if is_named_sensitive(under) and _are_values(uses, objects):
        return {key for key in uses if not has_column_word(key)} | private_among(uses)
    rare = {key for key, count in uses.items() if count <= max(_RARE * objects, 1)}
    ids = set(filter(_is_id, rare))
    found = private_among(uses) | (
        ids if len(ids) >= min(_MANY_IDS, len(uses)) else set(filter(_RANDOM.fullmatch, ids))
    )
    if under:  # one person makes a map of people, but not of a whole record
        spellings = set(map(_spelling, filter(is_just_a_person, uses)))
        found |= {key for key in uses if spellings and _spelling(key) in spellings and not is_column_name(key)}
    arbitrary = {key for key in rare if not is_column_name(key) and not _NUMBERED.fullmatch(key)}
    return found | rare if len(arbitrary) >= max(_MANY_WORDS, 2 * widest, _MOSTLY * len(rare)) else found


def are_data(keys: Collection[str]) -> bool:
    """Whether most of the keys of a single object are."""
    return 2 * len(private_among(keys).union(filter(_is_id, keys))) > len(keys)


def pattern_of(text: str) -> str:
    """`Ann Lee-42` is `Aa Aa-9`."""
    kinds = ("9" if each.isdigit() else "A" if each.isupper() else "a" if each.isalpha() else each for each in text)
    return re.sub(r"(.)\1+", r"\1", "".join(kinds))


def _are_values(uses: Mapping[str, int], objects: int) -> bool:
    """Whether the keys name diseases or the like, or the objects have none in common, as records would."""
    return any(are_sensitive([key]) for key in uses) or 2 * max(uses.values(), default=objects) < objects


def _is_id(key: str) -> bool:
    return bool(
        _RANDOM.fullmatch(key) or (_SERIAL.fullmatch(key) and not _NUMBERED.fullmatch(key.rstrip("0123456789")))
    )


def _is_surely_a_person(text: str) -> bool:
    return (person := person_in(text)) is not None and is_surname(person[1])


def _spelling(name: str) -> str:
    """The same for `Ann Lee` and `Ann van Lee`, but not for `ann_lee`."""
    return pattern_of(name) if len(words(name)) > _LONGEST_NAME or " " not in name else pattern_of(name)[0] + " "
