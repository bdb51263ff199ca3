"""Settings that look like slips, and would lift a block without a word."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from headwater.config.settings import FILE_NAME, Settings
from headwater.model.errors import ConfigError
from headwater.model.incidents import Severity
from headwater.model.lineage import LostLineageError
from headwater.model.names import ends_with, matches, nearest, short_name
from headwater.model.tables import TableRef
from headwater.model.verdicts import State
from headwater.workflows import rules
from headwater.workflows.gating.breaker import Breaker
from headwater.workflows.locating.listing import is_dropped
from headwater.workflows.locating.targets import Target


def unmatched(project: Path, settings: Settings, tables: Collection[str]) -> Iterator[ConfigError]:
    """Rules and policies that apply to none of the tables."""
    for pattern, entry in settings.tables.items():
        if (entry.rules or entry.block_on is Severity.SOFT) and not any(matches(table, pattern) for table in tables):
            hint = nearest(short_name(pattern).strip("*?"), set(map(short_name, tables)), "table")
            if hint.startswith("did"):  # or it is for tables that are yet to come
                yield ConfigError(f"{FILE_NAME} has rules or a policy for {pattern}, which matches no table", hint)
    for path in settings.rules_from:
        named = dict.fromkeys(name for name, _ in rules.imported(project, Settings(rules_from=(path,))).rules)
        if named and not any(ends_with(table, name) for name in named for table in tables):
            hint = nearest(first := next(iter(named)), set(map(short_name, tables)), "table")
            yield ConfigError(f"the rules in {path} are for tables that no source has, such as {first}", hint)


def abandoned(
    breaker: Breaker, settings: Settings, targets: Mapping[str, Target], listed: Collection[TableRef]
) -> Iterator[ConfigError]:
    """Tables that are no longer watched, though their faults block others, or themselves under a source's new name."""
    dropped = {name: each.history.ref for name, each in breaker.stored.items() if is_dropped(each, targets, settings)}
    readers = {reader for name in dropped for reader in breaker.graph.below(name)} & breaker.stored.keys()
    new = {(ref.schema, ref.name) for ref in listed if str(ref) not in breaker.stored}
    renamed = {name for name, ref in dropped.items() if (ref.schema, ref.name) in new}
    for reader in sorted(readers.difference(dropped) | renamed):
        for reason in breaker.verdict_on(reader).reasons:
            if reason.state is State.OPEN and reason.table in dropped:
                message = f"{FILE_NAME} leaves out {reason.table}, whose incident {reason.incident} blocks {reader}"
                hint = f"watch it again; or if its data may pass, run `headwater mark {reason.incident} expected`"
                yield ConfigError(message, hint)


def check_cut_off(breaker: Breaker, cut: Collection[tuple[str, str]]) -> None:
    """Raises if one of these pairs of tables, which the lineage no longer joins, has a block between them."""
    for source, target in sorted(cut):
        if target in breaker.stored and not breaker.stored[target].history.vanished:
            for reason in breaker.verdict_on(target).reasons:
                if reason.state is State.OPEN and reason.table in (source, *breaker.graph.above(source)):
                    raise LostLineageError(
                        f"incident {reason.incident} blocks {target}, but the lineage has lost its input {source}",
                        f"check its model and `lineage` in {FILE_NAME}; if it is no longer built, drop or exclude it",
                    )
