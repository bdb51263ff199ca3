"""Profiles some tables, and looks for what they refer to in every source at hand. Nothing is saved."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from headwater.config.settings import FILE_NAME, NO_TIME_COLUMN, Settings, TableSettings
from headwater.measure.isolate import failing_at
from headwater.measure.rows import Rows
from headwater.model.errors import QueryError, SourceError, UsageError
from headwater.model.names import words
from headwater.model.phrases import counted
from headwater.model.spec import TableSpec
from headwater.model.tables import Column, TableRef
from headwater.plan.inference import revise
from headwater.plan.inference.spec import infer_spec
from headwater.profile import inclusions, suggestions
from headwater.profile.columns import profiles as column_profiles
from headwater.profile.findings import Inclusion, TableProfile
from headwater.profile.sample import Sample
from headwater.profile.table import profile_of
from headwater.results.profiles import Profile
from headwater.sources.base import Relation, Source
from headwater.store import histories, sources, tables
from headwater.workflows.discovery.subjects import located, names_in
from headwater.workflows.discovery.targets import Target, closing, known_targets
from headwater.workflows.workspace import Workspace


@dataclass(frozen=True)
class Search:
    exhaustive: bool
    budget: timedelta  # for each table's dependencies, and again for what the tables refer to
    suggest: bool

    def timer(self) -> Callable[[], bool]:
        """Says whether the budget has been spent, counting from when it is first asked."""
        began: list[float] = []

        def is_late() -> bool:
            began.extend([] if began else [time.monotonic()])
            return not self.exhaustive and time.monotonic() - began[0] > self.budget.total_seconds()

        return is_late


def profile_subject(workspace: Workspace, subject: object, table: str | None, search: Search, write: bool) -> Profile:
    settings = workspace.settings()
    with workspace.store().reading() as connection:
        known = known_targets(workspace.folder, settings, sources.every(connection))
        scanned = tables.names(connection)
    targets = dict(known)
    with closing(targets.values()):
        target, refs = located(subject, known, workspace.folder, scanned, table)
        targets[target.name], spared = target, target.source.on_request()
        if len(refs) > 1:
            refs = [ref for ref in refs if settings.watches(str(ref), target.settings) and ref not in spared]
        if not refs:
            raise UsageError(f"{target.address or target.name} has no tables", "check that it is the right source")
        if write and target.name not in known:
            raise UsageError(f"{target.name} is not a source of this project", "scan it first")
        with workspace.store().reading() as connection:
            stored = histories.some(connection, map(str, refs))
        specs = {name: each.table.spec for name, each in stored.items() if each.watched and each.table.spec}
        result = _profile(refs, targets, settings, specs, search, workspace.now())
        names = names_in(targets.values()) | set(scanned) if write else set()
    if write:
        from headwater.config.rewrite import add_for_table

        for name, additions in result.additions.items():
            add_for_table(workspace.folder / FILE_NAME, name, additions, names - {name})
    return result


def _profile(
    subjects: Sequence[TableRef],
    targets: Mapping[str, Target],
    settings: Settings,
    specs: Mapping[str, TableSpec],
    search: Search,
    now: datetime,
) -> Profile:
    """`specs` are those that scans have stored, so that what is private there is private here."""
    profiles: dict[str, TableProfile] = {}
    children: list[inclusions.Child] = []
    unsearched = []
    for ref in subjects:
        name, its = str(ref), _Table(ref, settings.table(str(ref)), specs.get(str(ref)), search, now)
        try:
            with targets[ref.source].source.open(ref) as relation:
                profiles[name], sample = its.profiled(relation)
                children += inclusions.children_of(ref, sample, profiles[name].columns)
        except SourceError as error:
            if len(subjects) == 1:
                raise
            unsearched.append(f"{ref}, which could not be read: {error.message}")
    if not profiles:
        raise SourceError(f"nothing could be profiled: {unsearched[0]}")
    references = _References(targets, settings, search, unsearched).of(children) if children else []
    for name, suggestion in suggestions.of_inclusions(references) if search.suggest else ():
        profiles[name] = replace(profiles[name], suggestions=(*profiles[name].suggestions, suggestion))
    return Profile(tuple(profiles.values()), tuple(references), tuple(dict.fromkeys(unsearched)))


@dataclass(frozen=True)
class _Table:
    ref: TableRef
    settings: TableSettings
    stored: TableSpec | None
    search: Search
    now: datetime

    def profiled(self, relation: Relation) -> tuple[TableProfile, Sample]:
        """A column that the engine fails on is left out with a note, and stops nothing else."""
        left_out = {c.name: f"{FILE_NAME} ignores it" for c in relation.columns if self.settings.column(c.name).ignore}
        columns = [each for each in relation.columns if each.name not in left_out]
        if not columns:
            raise SourceError(f"{self.ref} has no columns", "check the job that writes it")
        try:
            found, sample = self._of(relation, columns)
        except QueryError:
            relation.query(f"SELECT COUNT(*) FROM {relation.rows([])} AS r")  # if that fails, no column is to blame
            left_out |= (failing := failing_at(partial(self._describe, relation), [each.name for each in columns]))
            if len(failing) in (0, len(columns)):
                raise
            found, sample = self._of(relation, [each for each in columns if each.name not in failing])
        notes = (f"the column {name} is left out: {why}" for name, why in left_out.items())
        return replace(found, notes=(*notes, *sample.rows.spec.notes, *relation.notes)), sample

    def _of(self, relation: Relation, columns: Sequence[Column]) -> tuple[TableProfile, Sample]:
        sample = self._sample(relation, columns, self.settings)
        found = profile_of(str(self.ref), sample, self.search.exhaustive, self.search.timer())
        proposed = suggestions.of_table(found, sample, self.ref.name) if self.search.suggest else ()
        return replace(found, suggestions=tuple(proposed)), sample

    def _sample(self, relation: Relation, columns: Sequence[Column], settings: TableSettings) -> Sample:
        drawn, _ = infer_spec(relation, columns, self.ref.name, settings, self.now, self.now, keys=False)
        return Sample(Rows(relation, revise.reconciled(drawn, self.stored)))

    def _describe(self, relation: Relation, names: Sequence[str]) -> None:
        """To find what fails: a column that can be read may still overflow a sum."""
        settings = replace(self.settings, where=None, time_column=NO_TIME_COLUMN)  # they may name other columns
        columns = [each for each in relation.columns if each.name in names]
        column_profiles(self._sample(relation, columns, settings), self.search.exhaustive)


class _References:
    def __init__(
        self, targets: Mapping[str, Target], settings: Settings, search: Search, unsearched: list[str]
    ) -> None:
        self._targets, self._settings, self._search, self._unsearched = targets, settings, search, unsearched

    def of(self, children: Sequence[inclusions.Child]) -> list[Inclusion]:
        is_late, found = self._search.timer(), list[inclusions.Candidate]()
        parents = self._parents(children)
        for place, ref in enumerate(parents):
            if is_late():
                self._unsearched.append(f"references to {counted(len(parents) - place, 'table')}, for lack of time")
                break
            try:
                with self._source(ref).open(ref) as relation:
                    watched = self._settings.table(str(ref))
                    found += (
                        c
                        for c in inclusions.candidates(ref, relation, children, self._search.exhaustive)
                        if not watched.column(c.column).ignore
                    )
            except SourceError as error:
                self._unsearched.append(f"references to {ref}: {error.message}")
        best = inclusions.ranked(found, self._search.exhaustive)
        counts = self._orphans(best)
        return [inclusions.inclusion(each, counts.get(each)) for each in best]

    def _orphans(self, best: Sequence[inclusions.Candidate]) -> dict[inclusions.Candidate, int | None]:
        is_late, pairs = self._search.timer(), defaultdict(list)
        counts: dict[inclusions.Candidate, int | None] = {}
        for each in best:
            pairs[each.child.table, each.table].append(each)
        for (child, parent), its in pairs.items():
            if not is_late():
                with self._source(child).open(child) as rows, self._source(parent).open(parent) as keys:
                    counts |= {each: inclusions.orphans(each, rows, keys) for each in its}
        return counts

    def _source(self, ref: TableRef) -> Source:
        return self._targets[ref.source].source

    def _parents(self, children: Sequence[inclusions.Child]) -> list[TableRef]:
        """Those that a column is named after come first, and then those of the same source."""
        found: list[TableRef] = []
        for target in self._targets.values():
            try:
                listed = set(target.source.tables()).difference(target.source.on_request())
            except SourceError as error:
                self._unsearched.append(f"references to {target.name}: {error.message}")
            else:
                found += (ref for ref in listed if self._settings.watches(str(ref), target.settings))
        stems = {word[:4] for child in children for word in words(child.field.name)}
        sources = {child.table.source for child in children}
        return sorted(
            found, key=lambda ref: (stems.isdisjoint(w[:4] for w in words(ref.name)), ref.source not in sources, ref)
        )
