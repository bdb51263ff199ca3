"""Recognises columns and values that are personal or secret, by name and by look."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import pairwise

from headwater.model.names import words


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SECRET = _set("""password passwd pwd pw passphrase passcode secret secrets token credential credentials apikey salt otp
    pin cvv cvc authorization cookie""")
_PERSONAL = _set("""email emails emailaddress mail phone phones phonenumber telephone tel mobile msisdn fax whatsapp
    firstname lastname fullname surname forename givenname nickname username login fname lname vorname nachname nom
    prenom nombre apellido ssn nino passport iban pan creditcard dob birth birthday birthdate dateofbirth born salary
    wage compensation remuneration address addr street ip ipaddress imei""")
_PAIRS = {
    "key": _set("api access private secret signing encryption license ssh"),
    "number": _set("card account security insurance license licence national contact routing tax cc acct"),
    "num": _set("card account contact cc acct"),
    "no": _set("card account contact cc acct"),
    "pass": _set("user login account admin db"),
    "answer": _set("security"),
    "card": _set("credit debit"),
    "id": _set("national tax"),
}
_PEOPLE = _set("""first last middle full given family maiden display legal user customer client person people contact
    employee staff member patient student guest buyer seller owner author manager agent rep driver rider passenger
    recipient sender assignee reporter reviewer approver holder cardholder doctor teacher lead subscriber applicant
    candidate by salesperson payee beneficiary""")
_THINGS = _set("""product item sku brand category plan event campaign channel country city state region store shop
    warehouse site page file table column job task metric status type model device app service team department genre
    album track playlist media airport airline carrier currency language color colour tag feature step stage source
    queue station sensor project planet""")
# A last word that makes a column a fact about the private thing, not the thing itself.
_ABOUT = _set("""type kind status count verified valid confirmed domain provider country city state region opt in out
    enabled sent opened at length rate sales revenue orders share version os platform""")
# What a person earns, as a name's last word or before "rate". Elsewhere, as in pay_method, these say nothing.
_PAY = _set("pay income salary wage compensation")
# Plurals that mostly count things.
_COUNTED = tuple(_set("tokens logins pins cookies pans salts streets mobiles births ips faxes"))
_UNMISTAKABLE = ("password", "passwd", "secret", "token", "email", "address", "salary")  # at the end of any word
_QUALIFIERS = _set("home work cell line hash name base net gross annual dt date")
_KNOWN = frozenset().union(_SECRET, _PERSONAL, _PAIRS, *_PAIRS.values(), _PEOPLE, _ABOUT, _PAY, _QUALIFIERS)
_GIVEN_NAMES = _set("""aaron adam ahmed aisha alan albert alex alexander ali alice amanda amy ana andrea andrew
    angela ann
    anna anne anthony antonio barbara ben benjamin betty bob brian carl carlos carol catherine charles chen chris
    christopher claire dan daniel dave david deborah diana diego donna dorothy edward elena elizabeth emily emma eric
    eva eve fatima frank gary george hannah hans harry heidi helen henry hiroshi ian isabel ivan jack jacob james jane
    jason jean jennifer jessica joe john jorge jose joseph joshua juan judy julia julie karen kate kenneth kevin laura
    liam linda lisa lucas lucy luis margaret maria marie mark mary matthew melissa michael michelle mike mohamed
    mohammed muhammad nancy nicole noah olga oliver olivia omar pablo patricia patrick paul pedro peter pierre priya
    rachel rahul raj rebecca richard robert ruth ryan sam samuel sandra sara sarah scott sharon sofia sophie stephen
    steve steven susan thomas tim timothy tom wei william yuki zoe""")

_HEX = "[0-9a-fA-F]{1,4}"
PRIVATE = {
    "email": r"[\w.+-]{1,64}@[\w-]{1,63}\.[\w.-]{2,}",
    "national id": r"^\d{3}-\d{2}-\d{4}$",
    "bank account": r"^[A-Z]{2}\d{2}( ?[A-Z\d]{4}){3,7}( ?[A-Z\d]{1,3})?$",
    "card number": r"^\d{4}([ -]\d{4}){3}$",
    "IP address": rf"^((\d{{1,3}}\.){{3}}\d{{1,3}}|({_HEX}:){{7}}{_HEX}|({_HEX}:){{1,6}}(:{_HEX}){{1,6}})$",
    "phone": (
        r"^(\+\d[\d ().-]{6,18}\d|\(\d{2,4}\) ?\d[\d .-]{5,12}|\d{3}[ .-]\d{3}[ .-]\d{4}"
        r"|0\d{1,4}[ -]\d{3,4}[ -]?\d{3,4})$"
    ),
    "secret": (
        r"eyJ[\w-]{10,}\.|-----BEGIN|\b(sk|pk|rk|ghp|gho|xox[a-z]|glpat)[_-][\w-]{10,}|\bAKIA[A-Z\d]{12,}|^Bearer \S"
        r"|^\$(2[aby]|argon2\w*|pbkdf2[\w-]*)\$|://[^/\s:]{1,64}:[^/\s@]{1,64}@"
        r"|^(?=\S*[a-z])(?=\S*[A-Z])(?=\S*\d\S*\d\S*\d)[A-Za-z\d+/=]{24,}$"
    ),
}
_CARD = re.compile(r"(4\d|5[1-5]|2[2-7]|35|6\d)\d{14}|3[47]\d{13}", re.ASCII)  # as the large issuers' begin
LOOKED_AT = 300  # characters of a value
_PRIVATE_VALUE = re.compile("|".join(PRIVATE.values()))
_PROPER_NAME = re.compile(r"[^\W\d_]+([ ,.'-]+[^\W\d_]+){0,3}\.?")
_ENOUGH = 0.2  # of the distinct values: a mixed column is private too


@lru_cache(maxsize=4096)
def is_private_value(value: str) -> bool:
    value = value[:LOOKED_AT].strip()
    return is_full_name(value) or bool(_PRIVATE_VALUE.search(value)) or is_card_number(value)


def is_full_name(value: str) -> bool:
    value = value[:LOOKED_AT].strip()
    parts = value.replace(",", " ").lower().split()
    return len(parts) > 1 and bool(_PROPER_NAME.fullmatch(value)) and not _GIVEN_NAMES.isdisjoint(parts[:2])


def is_private(table: str, name: str, values: Counter[str]) -> bool:
    """Where it cannot tell, it says yes: the cost is a few metrics, and `private: false` brings them back."""
    seen = list(values)[:200]
    looks_private = sum(is_private_value(value) or value.lower() in _GIVEN_NAMES for value in seen)
    if looks_private > _ENOUGH * len(seen):
        return True
    named = [part for word in words(name.rstrip("0123456789")) for part in _parts(word)]  # name_2 is a name
    if _is_pay(named):
        return True
    if not named or named[-1] in _ABOUT:
        return False
    paired = any(first in _PAIRS.get(second, ()) for first, second in pairwise(named))
    if paired or not (_SECRET | _PERSONAL).isdisjoint(named):
        return True
    proper = sum(bool(_PROPER_NAME.fullmatch(value)) and value != value.lower() for value in seen) > len(seen) / 2
    if named[-1] == "name":
        whose = {word.removesuffix("s") for word in named[-2:-1] or words(table)}
        return not _PEOPLE.isdisjoint(whose) or (_THINGS.isdisjoint(whose) and (proper or len(named) == 1))
    return named[-1] in _PEOPLE and proper


def is_card_number(value: str) -> bool:
    """Without separators, only its check digit tells it from any other long number."""
    if not _CARD.fullmatch(value):
        return False
    doubled = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(value)))
    return sum(each // 10 + each % 10 for each in doubled) % 10 == 0


def are_card_numbers(values: Collection[str]) -> bool:
    """For a column of numbers. One in ten passes the check by chance."""
    return 2 * sum(is_card_number(value.removesuffix(".0")) for value in values) > len(values)


def _is_pay(named: Sequence[str]) -> bool:
    *_, before, last = "", "", *named
    return last in _PAY or (last == "rate" and (before in _PAY or before == "hourly"))


@lru_cache(maxsize=4096)
def _parts(word: str) -> tuple[str, ...]:
    """In the singular, and taken apart where it is known words run together: `homephone`, but not `microphone`."""
    endings = () if word.endswith(_COUNTED) else (("s", ""), ("es", ""), ("ies", "y"))
    singulars = [word.removesuffix(plural) + one for plural, one in endings if word.endswith(plural)]
    for each in (word, *singulars):
        if each in _KNOWN:
            return (each,)
    for cut in range(2, len(word) - 1):
        if word[:cut] in _KNOWN and _KNOWN.issuperset(rest := _parts(word[cut:])):
            return word[:cut], *rest
    return next(((end,) for end in _UNMISTAKABLE for each in (word, *singulars) if each.endswith(end)), (word,))
