"""Measures what is new in one table, and gives its history as it now stands. Nothing is saved here."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from headwater.config.settings import TableSettings
from headwater.measure import buckets, commits, laws, ledger, remnants, repeats, rewrites
from headwater.measure.isolate import failing
from headwater.measure.row_counts import RowCounts, count_rows
from headwater.measure.rows import Rows
from headwater.measure.rules import Checker, are_counted, need_every_row
from headwater.metrics import catalogue
from headwater.model.errors import QueryError, SourceError
from headwater.model.history import Bucket, Check, History, Rewrite, TableCount
from headwater.model.spec import SPEC_VERSION, TableSpec
from headwater.model.tables import Column
from headwater.plan import extras, schedule
from headwater.plan.change_signals import ChangeSignals
from headwater.plan.inference import revise
from headwater.plan.inference import spec as inference
from headwater.plan.inference.upgrade import mended
from headwater.plan.recount import recount, recount_changed, recount_dated
from headwater.sources.base import FileBacked, Lake, Opener, Relation
from headwater.workflows.table import from_metadata

_NOTES = 20


@dataclass(frozen=True)
class Request:
    settings: TableSettings
    named_columns: Sequence[str]
    clock: datetime
    real_time: datetime | None  # only where --as-of has set the clock
    full: bool
    marked: Collection[int]  # buckets with an anomaly, which a repair may have changed
    progress: Callable[[float], None]
    opener: Opener  # for rules that read another table
    note_query: Callable[[str, float, int | None], None]  # its SQL, seconds and rows
    is_gate: bool = False
    retention: timedelta | None = None
    pinned: datetime | None = None  # the start of the oldest open anomaly, whose buckets are kept however old
    again: Collection[int] = ()  # buckets that a gate depends on, which are measured whatever they cost
    stash: buckets.Stash | None = None
    planned: list[str] | None = None  # for a dry run: takes the measuring queries, which are then not run


def with_schema(history: History, relation: Relation, request: Request) -> History:
    if not relation.columns:
        raise SourceError("it is empty, without even a header", "check the job that writes it")
    if isinstance(relation, Lake):
        versions = relation.log(commits.known(history)).schemas
        return ledger.with_versions(history, versions, relation.schema(), request.clock)
    if relation.dated_files:
        return ledger.with_headers(history, relation.dated_files, request.settings.timezone or "UTC", request.clock)
    return ledger.with_schema(history, relation.columns, request.clock)


def observe(relation: Relation, history: History, request: Request) -> History:
    if not isinstance(relation, Lake):
        return _from_rows(relation, history, request)
    undone = sum(each.is_undone for each in history.commits)
    if history.token != relation.change_signal:
        history = commits.with_log(history, relation.log(commits.known(history)), relation)
    if request.settings.metadata_only:
        return commits.trimmed(from_metadata.observe(relation, history, request.settings, request.clock))
    repaired = request.marked if sum(each.is_undone for each in history.commits) > undone else ()
    return commits.trimmed(ledger.as_never_written(_from_rows(relation, history, request), repaired))


def _from_rows(relation: Relation, history: History, request: Request) -> History:
    """A column that the engine fails on is left out and reported, and stops nothing else."""
    columns = [column for column in relation.columns if not request.settings.column(column.name).ignore]
    if isinstance(relation, FileBacked):  # before any file is read, so that none is read twice
        rules = request.settings.rules
        relation.untrimmed([each.name for each in columns if any(rule.may_read_text_of(each.name) for rule in rules)])
    unmeasured = failing(relation, [column.name for column in columns if column.name in history.unmeasured])
    request = replace(request, full=request.full or unmeasured.keys() != history.unmeasured.keys())
    try:
        return _Observation(relation, columns, unmeasured, history, request).run()
    except QueryError:
        unmeasured = failing(relation, [column.name for column in columns])
        time = history.spec and history.spec.time_field
        if len(unmeasured) in (0, len(columns)) or (time and time.column in unmeasured):
            raise
        return _Observation(relation, columns, unmeasured, history, request).run()


class _Observation:
    def __init__(
        self, relation: Relation, columns: list[Column], unmeasured: dict[str, str], history: History, request: Request
    ) -> None:
        self.relation, self.request, self.clock = relation, request, request.clock
        self.columns = [column for column in columns if column.name not in unmeasured]
        self.history = replace(history, unmeasured=unmeasured, error=None)
        self.name = history.ref.name
        self.full = request.full
        self.aggregates: dict[str, str] = {}  # of the rules

    def run(self) -> History:
        tokens, row_counts = self._survey()
        spec = tokens.spec
        now = spec.timeline.index(self.clock)
        newest = now if spec.whole else max(row_counts.by_bucket, default=now)
        history = ledger.without_the_oldest(
            replace(self.history, spec=spec), row_counts.by_bucket, newest, self.request.retention, self.request.pinned
        )
        kept = history.first_kept - ledger.RUN_UP
        if spec.whole:
            counts, (new, verified) = row_counts.by_bucket, self._due_as_a_whole(row_counts)
        else:
            history = ledger.with_retention(history, row_counts.by_bucket, now, spec.time_moves)
            frozen = {index: bucket.rows for index, bucket in history.buckets.items() if bucket.expired}
            # Rows that leave an expired bucket are no change, so what is left of it is only verified in its turn.
            counts = {i: max(rows, frozen.get(i, 0)) for i, rows in row_counts.by_bucket.items() if i >= kept}
            new, verified = self._due(tokens, history, counts)
        grown = inference.extend(self.relation, self.columns, spec, self.name, self.request.settings, new)
        grown = revise.reconciled(grown, self.history.spec)
        revise.check_names(grown, history, self.request.named_columns)
        if any(field.path and not spec.field(field.name) for field in grown.fields):
            verified = set(counts)  # to learn since when the new JSON field has been there
        grown = extras.with_extras(self.relation, grown, self.history.spec, self.request.settings, new, self.clock)
        if self.history.spec and extras.need_history(grown, self.history.spec):
            verified = set(counts)
        grown = replace(grown, laws=laws.named_in(grown, history, self.request.settings.laws))
        unverified = self._unverified(tokens, history, counts.keys() - new - verified)
        checks, outdated = self._checks(history, grown, row_counts, unverified)
        history, verified = remnants.with_checks(history, checks, self.clock), verified | outdated
        if not are_counted((rule for rule in self.request.settings.rules if rule.key in self.aggregates), self.history):
            verified = set(counts)  # a new rule applies to all the rows
        measured = self._measure(grown, history, {index: counts[index] for index in new | verified}, row_counts, tokens)
        if any(self._rewrites(grown, measured)):  # the buckets whose turn it was not may have changed too
            rest = {index: counts[index] for index in counts.keys() - new - verified}
            measured += self._measure(grown, history, rest, row_counts, tokens)
            history = rewrites.with_rewrites(history, list(self._rewrites(grown, measured)))
        if spec.whole:
            seen = next(iter(measured), self._last_seen() if row_counts.rows else None) or Bucket(now, 0, self.clock)
            last = self._last_seen()
            is_same = last and last.stat("", "checksum") == seen.stat("", "checksum")
            measured = [
                replace(seen, index=now, measured_at=self.clock, since=last.changed_at if last and is_same else None)
            ]
        history = ledger.with_buckets(replace(history, spec=grown), measured, counts, self.clock)
        if grown.laws and self.request.planned is None:
            rows, wall = Rows(self.relation, self._readable(grown)), grown.timeline.wall(self.clock)
            known = self.history.spec.laws if self.history.spec else ()
            history = laws.with_laws(history, rows, self.request.opener, wall, self._is_unchanged, known)
        return self._concluded(history, grown, row_counts)

    def _survey(self) -> tuple[ChangeSignals, RowCounts]:
        """By the stored spec while that stands, or else by a new one."""
        old, request = self.history.spec, self.request
        spec = revise.still_valid(self.history, self.columns, request.settings)
        self.full |= bool(spec and revise.lost_a_reading(spec, old, self.columns))
        if spec and spec.version == SPEC_VERSION:
            row_counts = self._census(tokens := ChangeSignals(self.relation, spec, self.clock))
            if not revise.outgrown(spec, row_counts, tokens.dated is not None):
                return tokens, row_counts
        drawn, counted = inference.with_row_counts(
            self.relation, self.columns, self.name, request.settings, self.clock, request.real_time or self.clock
        )
        if spec and spec.version != SPEC_VERSION:
            drawn, counted = mended(spec, drawn), None
        spec = replace(revise.reconciled(drawn, old), version=SPEC_VERSION)
        if not old or old.basis != spec.basis:
            self.history = replace(
                self.history, buckets={}, unseen=(), table_counts=(), looks=(), rewrites=(), token=None
            )
        else:  # only what is still watched in the open keeps its values: not a dropped or ignored column
            public = {field.name for field in spec.fields if not field.private}
            self.history = ledger.purged(self.history, ledger.measured_fields(self.history) - public)
        self.full |= not old or old.fields != spec.fields
        tokens = ChangeSignals(self.relation, spec, self.clock)
        return tokens, counted or self._census(tokens)

    def _census(self, tokens: ChangeSignals) -> RowCounts:
        """Counts again only what the source's tokens say may have changed."""
        history, spec, timeline = self.history, tokens.spec, tokens.spec.timeline
        rows, now, stored = Rows(self.relation, spec), timeline.wall(self.clock), history.live
        if tokens.dated is not None and (parts := self.relation.dated_files):
            has_later = not self.request.real_time and timeline.localised(parts.files[-1].time) >= self.clock
            has_others = parts.has_undated or (has_later and bool(self.request.settings.rules))
            return recount_dated(rows, now, {} if self.full else stored, tokens.dated, has_others)
        rolls = len(stored) < len(history.buckets) or history.let_go
        is_large = self.relation.server and sum(b.rows for b in stored.values()) > schedule.SMALL_IN_A_SERVER
        is_unsure = rolls or (is_large and any(bucket.token != history.token for bucket in stored.values()))
        must_see_all = need_every_row(self.request.settings.rules, history) and not self._rules_stand
        if self._is_unchanged and not (spec.whole or is_unsure):
            latest = timeline.wall(history.latest) if history.latest else None
            return RowCounts(
                {i: bucket.rows for i, bucket in stored.items()}, history.table_counts[-1].undated, latest=latest
            )
        if not self.full and tokens.of_lake:
            return recount_changed(rows, now, history, tokens.of_lake)
        if is_large and not (self.full or spec.whole or must_see_all or self._keeps_more()):
            return recount(rows, now, history, {*self.request.marked, *self.request.again})
        return count_rows(rows, now)

    @property
    def _is_unchanged(self) -> bool:
        return bool(self.relation.change_signal) and self.relation.change_signal == self.history.token and not self.full

    @property
    def _rules_stand(self) -> bool:
        """Whether the last scan checked these very rows against every rule."""
        return self._is_unchanged and are_counted(self.request.settings.rules, self.history)

    def _unverified(self, tokens: ChangeSignals, history: History, unmeasured: set[int]) -> set[int]:
        """The buckets that may have changed since their rules were counted."""
        if not self.request.settings.rules or self._rules_stand or tokens.spec.whole:
            return set()
        return {i for i in unmeasured & history.live.keys() if not tokens[i] or history.buckets[i].token != tokens[i]}

    def _keeps_more(self) -> bool:
        """Whether retention has been made longer, so that buckets which were let go are wanted again."""
        history, retention = self.history, self.request.retention
        if not (history.let_go and history.kept_from and history.latest):
            return False
        return retention is None or history.latest - retention < history.kept_from - timedelta(days=32)

    def _due(self, tokens: ChangeSignals, history: History, counts: dict[int, int]) -> tuple[set[int], set[int]]:
        stored = history.buckets
        if self.full:
            return set(counts), set()
        if isinstance(self.relation, Lake) and self._is_unchanged:
            return counts.keys() - stored.keys(), set()
        if (changed := tokens.changed(counts, stored)) is not None:
            # The earlier copies of a bucket's repeated keys may have gone, though its own files are the same.
            key, stat = repeats.key_of(Rows(self.relation, tokens.spec)), catalogue.DUPLICATE_KEYS.stat
            marked = counts.keys() & stored.keys() & set(self.request.marked)
            return changed, {index for index in marked if key and stored[index].stat(key.name, stat)}
        token, in_a_server = self.relation.change_signal, bool(self.relation.server)
        new, verified = schedule.due(counts, stored, token, self.request.marked, tokens.spec, in_a_server)
        new |= {
            index
            for index in self.request.again
            if index in counts and (not token or index not in stored or stored[index].token != token)
        }
        return new, set() if history.unmeasured else verified - new  # or the failing column's past would be overwritten

    def _due_as_a_whole(self, row_counts: RowCounts) -> tuple[set[int], set[int]]:
        return set() if self._is_unchanged else set(row_counts.by_bucket), set()

    def _rewrites(self, spec: TableSpec, measured: list[Bucket]) -> Iterator[tuple[Rewrite, int]]:
        """Only a field that is read as it was at the last scan can be compared."""
        same = set(spec.fields) & set(self.history.spec.fields if self.history.spec else ())
        comparable = replace(self.history, spec=replace(spec, fields=tuple(f for f in spec.fields if f in same)))
        return rewrites.changes(comparable, measured, self.request.marked, self.clock)

    def _readable(self, spec: TableSpec) -> TableSpec:
        return replace(spec, fields=tuple(each for each in spec.fields if each.column not in self.history.unmeasured))

    def _checks(
        self, history: History, spec: TableSpec, row_counts: RowCounts, unverified: set[int]
    ) -> tuple[tuple[Check, ...], set[int]]:
        """With those of the `unverified` buckets that a rule shows to have changed."""
        if not (rules := self.request.settings.rules):
            return (), set()
        rows, now = Rows(self.relation, self._readable(spec)), spec.timeline.wall(self.clock)
        checker = Checker(rows, history, self.request.opener, now, hides_later=bool(self.request.real_time))
        covered = row_counts.by_bucket if spec.whole else ledger.live_after(history, row_counts.by_bucket)
        checks = checker.with_the_rest(checker.checks(rules, self._is_unchanged), row_counts, covered, unverified)
        self.aggregates = checker.aggregates
        return checks, checker.outdated

    def _last_seen(self) -> Bucket | None:
        return self.history.buckets[max(self.history.buckets)] if self.history.buckets else None

    def _measure(
        self, spec: TableSpec, history: History, due: dict[int, int], row_counts: RowCounts, tokens: ChangeSignals
    ) -> list[Bucket]:
        rows = Rows(self.relation, self._readable(spec), self.aggregates)
        if self.request.planned is not None:
            self.request.planned.extend(buckets.planned(rows, due, self.clock))
            return []
        measured = buckets.measure(rows, due, row_counts.rows, self.clock, self.request.progress, self.request.stash)
        signed = (replace(bucket, token=tokens[bucket.index]) for bucket in measured)
        return [remnants.as_stored(bucket, history, self.request.marked) for bucket in signed]

    def _concluded(self, history: History, spec: TableSpec, row_counts: RowCounts) -> History:
        future = 0 if self.request.real_time else row_counts.later  # --as-of hides them
        latest = spec.timeline.moment(row_counts.latest) if row_counts.latest is not None else None
        if spec.whole and history.commits:
            latest = max((each.at for each in history.commits if each.is_arrival), default=history.latest)
        elif spec.whole and not latest:
            before, seen = self._last_seen(), history.buckets.get(spec.timeline.index(self.clock))
            changed = before and seen and before.stat("", "checksum") != seen.stat("", "checksum")
            latest = self.clock if changed else history.latest
        history = ledger.with_table_count(
            history, TableCount(self.clock, row_counts.rows + future, row_counts.undated, future)
        )
        history = replace(
            history,
            spec=replace(spec, notes=tuple(dict.fromkeys((*spec.notes, *self.relation.notes)))[-_NOTES:]),
            first_scan=min(history.first_scan, self.clock) if self.history.spec else self.clock,
            last_scan=self.clock,
            scans=history.scans + 1,
            latest=latest,
            token=None if row_counts.later else self.relation.change_signal,
        )
        return ledger.with_look(history)
