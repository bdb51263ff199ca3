"""One spelling for a word, with or without its accents."""

import unicodedata

from headwater.model.names import words

_PLAIN = str.maketrans({"ß": "ss", "æ": "ae", "Æ": "AE", "œ": "oe"} | dict(zip("øØłŁıđĐ", "oOlLidD", strict=True)))


def folded(text: str) -> str:
    if text.isascii():
        return text
    apart = unicodedata.normalize("NFKD", text.translate(_PLAIN))
    return unicodedata.normalize("NFC", "".join(each for each in apart if not unicodedata.combining(each)))


def folded_words(name: str) -> list[str]:
    return words(folded(name))


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(folded(text).split())
