"""What the words in a column's name suggest."""

from enum import IntEnum

from headwater.model.names import words


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


class Moment(IntEnum):
    """What a time records, from the worst clock for its table to the best."""

    UNRELATED = 0  # a birthday or a due date says nothing of when the row arrived
    CHANGE = 1  # rewritten on update
    LATER_STEP = 2  # filled in afterwards
    UNKNOWN = 3
    LOAD = 4
    CREATION = 5


_MOMENTS = {
    Moment.UNRELATED: word_set("""birth birthday birthdate dob born due expiry expires expire expiration deadline until
        to planned estimated expected eta next renewal renews target required promised maturity anniversary"""),
    Moment.CHANGE: word_set("updated update modified changed edited last lst latest synced seen mtime"),
    Moment.LATER_STEP: word_set("""shipped ship delivered delivery closed resolved completed cancelled canceled deleted
        finished ended end returned return refunded approved dropoff scheduled"""),
    Moment.CREATION: word_set("""created creation create added inserted occurred happened event opened placed ordered
        issued logged recorded measured observed executed signup registered posted submitted started start pickup
        ctime"""),
    Moment.LOAD: word_set("loaded load ingested ingestion etl extracted imported received batch partition snapshot"),
}
_PARTITIONS = (["dt"], ["ds"])  # after another word, these only say that it is a date
_TIME = word_set("time timestamp ts date datetime dt ds day epoch unix unixtime when t utc created updated")
# These make it a quantity, though its values may be of the size of an epoch or of a spreadsheet's day number.
_QUANTITY = word_set("duration elapsed latency spent total per response amount count qty quantity revenue cost value")
_POSTAL = word_set("zip zipcode postcode postal postalcode")
_MAY_BE_QUANTITY = word_set("no nr num number ref reference")
_IDENTIFIER = word_set("id ids uuid guid key pk fk sk code sku fips") | _MAY_BE_QUANTITY | _POSTAL
_LABEL = word_set("status state type kind category class level tier code priority group mode version region channel")
_UNITS = {
    "year": word_set("year yr"),
    "quarter": word_set("quarter"),
    "month": word_set("month mo yyyymm"),
    "week": word_set("week"),
    "day": word_set("day weekday weekend dow doy dayofweek"),
    "hour": word_set("hour hr"),
    "minute": word_set("minute"),
    "second": word_set("second"),
}


def moment_of(name: str) -> Moment:
    if (named := words(name)) in _PARTITIONS:
        return Moment.LOAD
    return next((moment for moment, marks in _MOMENTS.items() if not marks.isdisjoint(named)), Moment.UNKNOWN)


def is_latest_of_many(name: str) -> bool:
    """As `last_order_date` is, and `last_modified` is not."""
    return _MOMENTS[Moment.CHANGE].intersection(words(name)) in ({"last"}, {"lst"}, {"latest"})


def is_time_name(name: str) -> bool:
    named = words(name)
    timely = not _TIME.isdisjoint(named) or any(word.endswith(("time", "date", "stamp")) for word in named)
    return (timely or _ends_in_a_preposition(named)) and _QUANTITY.isdisjoint(named) and named[-1] != "id"


def _ends_in_a_preposition(named: list[str]) -> bool:
    """As `paid_at` and `paid_at_ms` do, and `salary_at_hire` does not."""
    return [word for word in named if word not in ("s", "ms", "us", "ns", "millis", "seconds")][-1:] in (["at"], ["on"])


def is_identifier(name: str) -> bool:
    *_, before, last = "", "", *words(name)
    return last in _IDENTIFIER and before != "per"


def is_only_identifier(name: str) -> bool:
    """Whether its last word can mean nothing else, as `number` and `reference` can."""
    return is_identifier(name) and words(name)[-1] not in _MAY_BE_QUANTITY


def is_postal(name: str) -> bool:
    return not _POSTAL.isdisjoint(words(name))


def is_own_identifier(name: str, table: str) -> bool:
    """`id`, or `order_id` in `raw_orders`."""
    *whose, _ = words(name) or [""]
    return is_identifier(name) and (names_table(whose[-1], table) if whose else not is_postal(name))


def names_table(name: str, table: str) -> bool:
    """Whether a name holds the noun that the table is called after."""
    return any(
        noun.startswith(word.removesuffix("y")) for noun in words(table)[-1:] for word in words(name) if word[2:]
    )


def is_label(name: str) -> bool:
    return any(word in _LABEL for word in words(name)[-1:])


def calendar_units(name: str) -> list[str]:
    """Those that it may count in: `day_of_month` gives day and month."""
    named = words(name)
    if "per" in named or not any(word in marks for word in named[-1:] for marks in _UNITS.values()):
        return []
    return [unit for unit, marks in _UNITS.items() if not marks.isdisjoint(named)]
