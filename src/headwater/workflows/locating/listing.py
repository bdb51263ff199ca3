"""Asks each source for its tables, and decides which of them a scan covers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from headwater.config.settings import FILE_NAME, Settings
from headwater.model.errors import ConfigError, SourceError
from headwater.model.names import matches, nearest, short_name
from headwater.model.runs import JOBS
from headwater.model.tables import TableRef
from headwater.sources.base import Source
from headwater.store.histories import Stored
from headwater.store.sources import Seen
from headwater.workflows.locating.targets import FRAMES, GIVEN, Target


@dataclass(frozen=True)
class Listing:
    target: Target
    source: Source
    tables: frozenset[TableRef]
    behind: timedelta  # none, unless it is a replica that lags by more than it may


def list_source(target: Target, seen_before: bool, as_of: datetime | None) -> Listing:
    source = target.source
    source.as_of = as_of
    tables = frozenset(source.tables())
    if not tables and not seen_before:
        hint = "check that it is the right file" if target.path else "check the database's name, and the user's grants"
        raise SourceError(f"{target.address or target.name} has no tables", hint)
    return Listing(target, source, tables, lag if (lag := source.lag()) > target.options.max_lag else timedelta())


def check_binding(target: Target, seen: Seen | None) -> None:
    """A development run that points elsewhere would overwrite production's history."""
    if seen and seen.identity != (identity := None if target.path else target.source.identity()):
        was, now = (each or "files" for each in (seen.identity, identity))
        hint = f"give this run a project of its own; or if the data has moved, run `headwater rebind {target.name}`"
        raise ConfigError(f"the history of {target.name} is of {was}, but it now points to {now}", hint)


def watched(
    listing: Listing, settings: Settings, stored: Mapping[str, Stored], asked: Collection[str]
) -> list[TableRef]:
    """With the tables that have vanished. A frame that is not passed this time has not."""
    target = listing.target
    known = (each.history.ref for each in stored.values() if each.watched and target.name != FRAMES)
    unasked = (
        ref
        for ref in (() if target.options.views else listing.source.on_request())
        if not settings.names(str(ref), target.settings) and not any(matches(str(ref), name) for name in asked)
    )
    refs = listing.tables.difference(unasked) | {ref for ref in known if ref.source == target.name}
    return sorted(ref for ref in refs if settings.watches(str(ref), target.settings))


def check_names(
    listings: Sequence[Listing], sources: Collection[str], settings: Settings, stored: Collection[str]
) -> None:
    """A misspelt table in headwater.yml would silently go unwatched, or lose its settings."""
    listed = {listing.target.name for listing in listings}
    if listed.intersection(GIVEN) or not listed.issuperset(sources) or any(e.source.listing_errors() for e in listings):
        return  # the table may be in a source, or a part of one, that this scan has not seen
    known = [*(str(ref) for listing in listings for ref in listing.tables), *stored]
    included = [*settings.include, *(name for source in settings.sources.values() for name in source.include)]
    for name in (*settings.tables, *included):
        if not {"*", "?"} & set(name) and not any(matches(table, name) for table in known):
            hint = nearest(name, set(map(short_name, known)), "table")
            raise ConfigError(f"{FILE_NAME} names an unknown table, {name}", hint)


def is_dropped(stored: Stored, targets: Mapping[str, Target], settings: Settings) -> bool:
    """Whether the user has excluded a table, or taken its source out of headwater.yml."""
    ref = stored.history.ref
    if ref.source not in targets:
        return ref.source not in (*GIVEN, JOBS)
    return not settings.watches(str(ref), targets[ref.source].settings)
