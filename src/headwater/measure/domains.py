"""What kind of thing a text is, by its look. Privacy and profiles both go by these."""

import re
from collections.abc import Collection
from functools import cache
from importlib.resources import files

from headwater.measure.column_names import is_postal
from headwater.model.names import words
from headwater.privacy import LOOKED_AT, PRIVATE

UUID = "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_LOOKS = {
    "UUID": f"^{UUID}$",
    "URL": r"^([A-Za-z]+://|www\.)\S+$",
    **PRIVATE,
    "postcode": r"^([A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|\d{5}-\d{4})$",
}
_ANY_POSTCODE = r"^[A-Z\d][A-Z\d -]{1,8}[A-Z\d]$"
_CURRENCIES = frozenset(
    """AED ARS AUD BDT BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP GHS HKD HUF IDR ILS INR ISK JPY KES KRW KWD MAD
    MXN MYR NGN NOK NZD PEN PHP PKR PLN QAR RON RSD RUB SAR SEK SGD THB TRY TWD UAH USD UYU VND XAF XOF ZAR""".split()  # noqa: SIM905
)
_OTHER_NAMES = ("uk", "usa", "united kingdom", "czechia", "south korea", "united states of america")
_MOST = 0.8


def domain_of(name: str, values: Collection[str]) -> str | None:
    """`values` are distinct. Codes of two letters may be states, so nearly all must be countries'."""
    seen = [value[:LOOKED_AT].strip() for value in values]

    def share(count: int) -> float:
        return count / max(len(seen), 1)

    looks = {"postcode": _ANY_POSTCODE} if is_postal(name) else _LOOKS
    for domain, pattern in looks.items():
        if share(sum(map(bool, map(re.compile(pattern).search, seen)))) >= _MOST:
            return domain
    if share(sum(value.upper() in _CURRENCIES for value in seen)) >= _MOST:
        return "currency"
    is_named, countries = "country" in words(name), share(sum(value.casefold() in _countries() for value in seen))
    return "country" if countries >= (0.5 if is_named else 0.9) and (is_named or len(seen) > 3) else None


@cache
def _countries() -> frozenset[str]:
    lines = files("tzdata").joinpath("zoneinfo/iso3166.tab").read_text("utf-8").casefold().splitlines()
    return frozenset((*_OTHER_NAMES, *(each for line in lines if line[:1] != "#" for each in line.split("\t"))))
