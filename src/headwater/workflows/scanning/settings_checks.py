"""Refuses settings that look like mistakes, and would lose a table's settings or lift a block without a word."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from sqlalchemy import Connection

from headwater.config.patterns import unmatched
from headwater.config.settings import FILE_NAME, Settings
from headwater.model.errors import ConfigError
from headwater.model.incidents import Severity
from headwater.model.names import nearest, short_name
from headwater.model.summaries import TableSummary
from headwater.model.verdicts import State
from headwater.store import stamps, tables
from headwater.workflows import rules, store_sync
from headwater.workflows.discovery.listing import Listing
from headwater.workflows.discovery.targets import GIVEN, Target
from headwater.workflows.gating.breaker import Breaker
from headwater.workflows.scanning.request import ScanContext


def checked(scan: ScanContext, listings: Sequence[Listing]) -> dict[str, TableSummary]:
    """Gives the tables that are still watched, though the settings now leave them out."""
    settings, known, answered = scan.settings, scan.targets, {each.target.name for each in listings}
    with scan.store.reading() as connection:
        if answered.issuperset(known) and answered.isdisjoint(GIVEN):  # or a table may be in another source
            names = [*(name for each in listings for name in each.names), *tables.all_names(connection)]
            is_whole = not any(each.source.listing_errors() for each in listings)
            for error in _misspelt(scan.project, settings, names, is_whole):
                raise error
        if stamps.are_current(connection, _scope(connection, scan)):
            return {}
        stored = tables.watched(connection)
        if dropped := {name: each for name, each in stored.items() if _is_dropped(each, known, settings)}:
            new = {name.partition(".")[2] for each in listings for name in each.names - stored.keys()}
            renamed = {name for name in dropped if name.partition(".")[2] in new}
            readers = set(tables.downstream(connection, dropped)).difference(dropped) | renamed
            _check_blocks(Breaker(connection, settings, scan.request.clock, readers), readers, dropped)
    return dropped


def retire(connection: Connection, scan: ScanContext, dropped: Mapping[str, TableSummary]) -> None:
    """Takes what `checked` gave, once the scan's tables are saved."""
    for each in dropped.values():
        store_sync.retire(connection, each.id, scan.request.clock)
    stamps.save(connection, _scope(connection, scan))


def _scope(connection: Connection, scan: ScanContext) -> dict[str, object]:
    """All that decides which of the stored tables are to be watched."""
    scopes = {name: (each.options.include, each.options.exclude) for name, each in sorted(scan.targets.items())}
    return {"scope": (scan.settings.include, scan.settings.exclude, scopes, stamps.get(connection, stamps.COLUMNS))}


def _is_dropped(table: TableSummary, known: Mapping[str, Target], settings: Settings) -> bool:
    """Whether the user has excluded it, or taken its source out of headwater.yml."""
    if (source := table.ref.source) not in known:
        return source not in GIVEN
    return not settings.watches(str(table.ref), known[source].settings)


def _misspelt(project: Path, settings: Settings, names: Sequence[str], is_whole: bool) -> Iterator[ConfigError]:
    """Names, rules and policies that apply to none of the tables. `is_whole` if each source listed all of its own."""

    def hint(name: str) -> str:
        return nearest(name, set(map(short_name, names)), "table")

    included = [*settings.include, *(name for source in settings.sources.values() for name in source.include)]
    strict = {name for name, entry in settings.tables.items() if entry.rules or entry.block_on is Severity.SOFT}
    exact = {name for name in (*settings.tables, *included) if is_whole and not {"*", "?"} & set(name)}
    for pattern in unmatched(
        [each for each in (*settings.tables, *included) if each in strict or each in exact], names
    ):
        if pattern in exact:
            yield ConfigError(f"{FILE_NAME} names an unknown table, {pattern}", hint(pattern))
        elif (close := hint(short_name(pattern).strip("*?"))).startswith("did"):  # or its tables are yet to come
            yield ConfigError(f"{FILE_NAME} has rules or a policy for {pattern}, which matches no table", close)
    for path in settings.rules_from:
        named = list(dict.fromkeys(name for name, _ in rules.imported(project, path).rules))
        if named and unmatched(named, names) == named:
            message = f"the rules in {path} are for tables that no source has, such as {named[0]}"
            yield ConfigError(message, hint(named[0]))


def _check_blocks(breaker: Breaker, readers: Collection[str], dropped: Collection[str]) -> None:
    """A table that is left out may block others, or itself under its source's new name."""
    for reader in sorted(readers):
        for reason in breaker.verdict_on(reader).reasons:
            if reason.state is State.OPEN and reason.table in dropped:
                message = f"{FILE_NAME} leaves out {reason.table}, whose incident {reason.incident} blocks {reader}"
                hint = f"watch it again; or if its data may pass, run `headwater mark {reason.incident} expected`"
                raise ConfigError(message, hint)
