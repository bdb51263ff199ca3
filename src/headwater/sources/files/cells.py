"""What the text of a cell looks like."""

import re
from collections.abc import Iterable

from headwater.model.spec import NULL_WORDS

NUMBER = re.compile(r"[-+(]?[$€£¥]? ?\.?\d[\d\s.,']*([eE][-+]?\d+)?[ %)$€£]*")
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+([ T][\d:.+Z-]+)?")
_MISSING = re.compile(rf"|[-?.]+|#.*|-?inf(inity)?|{'|'.join(map(re.escape, NULL_WORDS))}", re.IGNORECASE)
_SYMBOLS = """% ‰ ° $ € £ ¥ usd eur gbp chf jpy cny cad aud inr sek nok dkk pln brl mxn k m g kg mg µg ug t lb lbs oz
    km cm mm µm um nm mi ft in ha l ml dl gal s sec ms µs us ns min h hr hrs d yr w kw mw gw wh kwh mwh gwh j kj mj
    kcal v mv kv a ma hz khz mhz pa hpa kpa mpa bar mbar psi n kn c f °c °f deg degc degf rad db ppm ppb mol mmol rpm
    mph kph kt kts b kb mb gb tb pcs pc stk ea unit units count percent pct utc gmt iso seconds minutes hours days years
    degrees metres meters litres liters tonnes tons dollars euros cents"""
_SYMBOL = rf"(?:{'|'.join(map(re.escape, _SYMBOLS.split()))})(?:\^?-?[1-3]|[²³])?"
_UNIT = re.compile(
    rf"\(.{{1,20}}\)|\[.{{1,20}}\]|[ymdhs]{{2,4}}([-/.: T][ymdhs]{{2,4}})+|{_SYMBOL}([/ ·*]{_SYMBOL})*", re.IGNORECASE
)


def shape(cell: str) -> str | None:
    return "date" if _DATE.fullmatch(cell) else "number" if NUMBER.fullmatch(cell) else None


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def is_unit(cell: str) -> bool:
    """Such as `kg`, `m/s²`, `YYYY-MM-DD`, or anything short in brackets."""
    return bool(_UNIT.fullmatch(cell))


def values_at(place: int, rows: Iterable[list[str]]) -> list[str]:
    return [cell for row in rows for cell in row[place : place + 1] if not is_missing(cell)]


def names_values(cell: str, column: list[str]) -> bool:
    """Whether a cell is a word above a column of numbers or dates."""
    return not shape(cell) and not is_missing(cell) and bool(column) and all(map(shape, column))
