"""A table's settings as the detector takes them."""

from collections.abc import Container
from datetime import date, datetime, timedelta
from fnmatch import fnmatchcase
from functools import cache

from headwater.config.settings import FILE_NAME, QuietPeriod, TableSettings
from headwater.metrics import catalogue
from headwater.model.errors import ConfigError
from headwater.model.incidents import Severity
from headwater.model.names import nearest
from headwater.model.rules import TOTAL_ROWS
from headwater.model.timeline import parse_moment
from headwater.model.tuning import Monitor, Sensitivity, Tuning


def tuning_of(settings: TableSettings) -> Tuning:
    known = [*catalogue.BY_NAME, *map(str.lower, settings.metrics)]
    named = [each.metric for each in settings.monitors] + [each.metric for each in settings.rules]
    for name in (each for each in named if each and each != TOTAL_ROWS):
        if not any(fnmatchcase(each, name.lower()) for each in known):
            raise ConfigError(f"{FILE_NAME} names an unknown metric, {name}", nearest(name, known, "metric"))
    return Tuning(
        sensitivity=settings.sensitivity or Sensitivity.MEDIUM,
        monitors=(*([Monitor(model=settings.model)] if settings.model else []), *settings.monitors),
        ready_by=settings.ready_by,
        max_silence=settings.max_silence or None,
        quiet=tuple(_span(period, settings.timezone or "UTC") for period in settings.quiet),
        calendar=settings.holidays,
        holidays=_calendar(settings.holidays) if settings.holidays else None,
        rules=settings.rules,
        combinations=bool(settings.combinations),
        blocks_on_soft=settings.block_on is Severity.SOFT,
    )


def _span(period: QuietPeriod, zone: str) -> tuple[datetime, datetime]:
    is_a_date = len(period.end.strip()) <= len("2025-03-31")
    start, end = parse_moment(period.start, zone), parse_moment(period.end, zone) + timedelta(days=is_a_date)
    if end <= start:
        raise ConfigError(f"a quiet period in {FILE_NAME} ends before it begins, on {period.start}", "swap from and to")
    return start, end


@cache
def _calendar(code: str) -> Container[date]:
    """A country, a region such as GB-SCT, or a market such as NYSE."""
    try:
        import holidays
    except ImportError:
        hint = 'in a clone of Headwater, run: pip install ".[holidays]"'
        raise ConfigError(f"`holidays: {code}` needs the holidays package", hint) from None
    country, _, region = code.upper().partition("-")
    try:
        return holidays.country_holidays(country, subdiv=region or None)
    except NotImplementedError:
        raise ConfigError(f"there is no holiday calendar {code}", "use a code such as US, DE, GB-ENG or NYSE") from None
