"""Compares two tables: those that a user names, or a scanned copy and the original that its rule names."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from headwater.compare.reconcile import reconcile
from headwater.compare.side import Side
from headwater.config.settings import Settings
from headwater.model.comparison import Outcome, Terms
from headwater.model.errors import HeadwaterError, SourceError, UsageError
from headwater.model.history import Check, History
from headwater.model.names import ends_with
from headwater.model.phrases import counted, listing
from headwater.model.rules import Rule
from headwater.model.tables import TableRef
from headwater.results.comparison import Comparison
from headwater.sources import locate
from headwater.sources.base import Relation
from headwater.sources.frames import is_frame
from headwater.store.sources import Seen
from headwater.workflows.locating.subjects import located
from headwater.workflows.locating.targets import Target, closing, known_targets
from headwater.workflows.table.observe import Request

_OF_VALUES = ("time_zone_offset", "enum_values")  # findings that describe rows which another one counts


def compare(
    project: Path, settings: Settings, seen: Mapping[str, Seen], given: tuple[object, object], terms: Terms
) -> Comparison:
    known, names, sides = known_targets(project, settings, seen), [], []
    with ExitStack() as stack:
        stack.enter_context(closing(known.values()))
        for letter, each in zip("ab", given, strict=True):
            target, ref = _located(each, letter, known, project, stack)
            relation = stack.enter_context(target.source.open(ref))
            names.append(str(ref) if target.name in known else _label(target, ref))
            sides.append(Side(ref.name, relation, settings.table(str(ref)), terms.now))
        return Comparison(names[0], names[1], reconcile(sides[0], sides[1], terms))


def _located(
    given: object, letter: str, known: Mapping[str, Target], project: Path, stack: ExitStack
) -> tuple[Target, TableRef]:
    if not is_frame(given) and not isinstance(given, str | os.PathLike):
        raise UsageError(f"this {type(given).__name__} cannot be compared", "give a table's name, a path or a frame")
    target, refs = located({letter: given} if is_frame(given) else given, known, project)
    stack.enter_context(closing([target]))
    if len(refs) != 1:
        some = f", where TABLE is one of {listing([ref.name for ref in refs], 8)}" if refs else ""
        raise UsageError(f"{target.address} holds {counted(len(refs), 'table')}", f"write SOURCE#TABLE{some}")
    return target, refs[0]


def _label(target: Target, ref: TableRef) -> str:
    if not target.place:
        return "a frame"
    is_the_table = target.path and locate.name_for(target.path) == ref.name
    return f"{target.address}" if is_the_table else f"{target.address}#{ref.name}"


def with_comparisons(relation: Relation, history: History, before: History, request: Request) -> History:
    """Evaluates the table's `matches` rules."""
    rules = {rule.key: rule for rule in request.settings.rules if rule.matches}
    earlier = {check.key: check.since for check in before.checks}

    def checks() -> Iterator[Check]:
        yield from (check for check in history.checks if check.key not in rules)
        for key, rule in rules.items():
            try:
                check = _check(key, _against_original(relation, history.ref, rule, request))
            except HeadwaterError as error:
                misspelt = isinstance(error, UsageError)
                yield Check(key, since=earlier.get(key), error=error.message, hint=error.hint, is_misspelt=misspelt)
            else:
                assert history.spec
                since = earlier.get(key) or history.spec.timeline.index(request.clock)
                yield replace(check, since=since) if check.undated else check

    return replace(history, checks=tuple(checks()))


def _against_original(copy: Relation, ref: TableRef, rule: Rule, request: Request) -> Outcome:
    """The copy's settings say how both are read."""
    name, now = rule.matches or "", request.clock
    if ends_with(str(ref), name):
        raise UsageError(f"{name} names this table itself", "begin the original's name with its source and schema")
    with request.opener(name) as original:
        shared = {column.name.casefold() for column in original.columns}
        time_column = request.settings.time_column
        its = replace(request.settings, time_column=time_column if (time_column or "").casefold() in shared else None)
        a, b = Side(name.rpartition(".")[2], original, its, now), Side(ref.name, copy, request.settings, now)
        return reconcile(a, b, Terms(now, rule.by, rule.skip, rule.lag))


def _check(key: str, outcome: Outcome) -> Check:
    """A mismatch that lies in certain columns blocks only their readers."""
    if outcome.state == "unknown":
        raise SourceError("too many checksums differ to check each row", "run `headwater compare` on the two tables")
    found = [each for each in outcome.mismatches if each.kind not in _OF_VALUES]
    everything = max(outcome.rows_a, outcome.rows_b, 1)
    columns = dict.fromkeys(name for each in found for name in each.columns if all(f.columns for f in found))
    return Check(
        key,
        tuple(columns),
        undated=min(everything, sum(each.rows or everything for each in found)),
        found="; ".join(each.says for each in outcome.mismatches[:3]) or None,
    )
