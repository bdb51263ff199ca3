"""Which tables a user means by a name, a path, a URL or a frame, whether or not they have been scanned."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from headwater.model.credentials import redacted
from headwater.model.errors import ConfigError, NotFoundError, SourceError, UsageError
from headwater.model.names import ends_with, resolve
from headwater.model.tables import TableRef
from headwater.sources.base import Relation
from headwater.workflows.discovery.targets import Target, chosen_targets


def located(
    subject: object, known: Mapping[str, Target], project: Path, scanned: Collection[str] = (), table: str | None = None
) -> tuple[Target, list[TableRef]]:
    """A source with all its tables, or with the one that `table` or SOURCE#TABLE names.

    The name of a `scanned` table wins over a path, and a path over the name of any other table of the project.
    """
    location = os.fspath(subject) if isinstance(subject, str | os.PathLike) else ""
    homes = {each.partition(".")[0] for each in scanned if location and not table and ends_with(each, location)}
    if homes:
        if not homes & known.keys():
            raise NotFoundError(f"{location} has no source that can be opened", "pass the frame itself")
        name = resolve(location, scanned, "table")
        return _of_the_project(name, {each: known[each] for each in homes & known.keys()})
    source, mark, name = location.rpartition("#")
    if mark and "@" not in name and not os.path.lexists(location):  # a password may hold a # too
        subject, table = source, name
    try:
        (target,) = chosen_targets([subject], known, project)
    except UsageError:
        if table is not None or not known or not location or "/" in location or redacted(location) != location:
            raise
        return _of_the_project(location, known)
    refs = {str(ref): ref for ref in target.source.tables()}
    return target, [refs[resolve(table, refs, "table")]] if table else list(refs.values())


def _of_the_project(name: str, known: Mapping[str, Target]) -> tuple[Target, list[TableRef]]:
    """A source that does not answer matters only if no other has the table."""
    refs, failures = dict[str, TableRef](), []
    for target in known.values():
        try:
            refs |= {str(ref): ref for ref in target.source.tables()}
        except SourceError as error:
            failures.append(error)
    try:
        ref = refs[resolve(name, refs, "table")]
    except NotFoundError as error:
        raise (failures[0] if failures else error) from None
    return known[ref.source], [ref]


@contextmanager
def other_table(targets: Mapping[str, Target], own_source: str, name: str) -> Iterator[Relation]:
    """For a rule that reads another table. The rule's own source is looked in first."""
    refs: dict[str, TableRef] = {}
    for target in sorted(targets.values(), key=lambda target: target.name != own_source):
        refs |= {str(ref): ref for ref in target.source.tables()}
        if any(ends_with(full, name) for full in refs):
            break
    try:
        ref = refs[resolve(name, refs, "table")]
    except NotFoundError as error:
        raise ConfigError(error.message, error.hint) from None
    with targets[ref.source].source.open(ref) as relation:
        yield relation


def names_in(targets: Iterable[Target]) -> set[str]:
    """Of the tables in those that can be reached."""
    found = set[str]()
    for target in targets:
        with suppress(SourceError):
            found.update(map(str, target.source.tables()))
    return found
