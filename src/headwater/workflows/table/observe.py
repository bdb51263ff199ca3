"""Measures what is new in one table, and gives its history as it now stands. Nothing is saved here."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from headwater.config.settings import TableSettings
from headwater.measure import buckets, catalogue, commits, extras, laws, ledger, remnants, repeats, rewrites, schedule
from headwater.measure.census import Census, recount, recount_changed, recount_dated, take_census
from headwater.measure.isolate import failing
from headwater.measure.rows import Rows
from headwater.measure.rules import Checker, are_counted, need_every_row
from headwater.measure.tokens import Tokens
from headwater.measure.understand import outline as understand
from headwater.measure.understand import revise
from headwater.measure.understand.mending import mended
from headwater.model.errors import QueryError, SourceError
from headwater.model.history import Bucket, Check, History, Rewrite, Tally
from headwater.model.outline import OUTLINE_VERSION, Outline
from headwater.model.tables import Column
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
        time = history.outline and history.outline.time_field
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
        tokens, census = self._survey()
        outline = tokens.outline
        now = outline.timeline.index(self.clock)
        newest = now if outline.whole else max(census.counts, default=now)
        history = ledger.without_the_oldest(
            replace(self.history, outline=outline), census.counts, newest, self.request.retention, self.request.pinned
        )
        kept = history.first_kept - ledger.RUN_UP
        if outline.whole:
            counts, (new, verified) = census.counts, self._due_as_a_whole(census)
        else:
            history = ledger.with_retention(history, census.counts, now, outline.time_moves)
            frozen = {index: bucket.rows for index, bucket in history.buckets.items() if bucket.expired}
            # Rows that leave an expired bucket are no change, so what is left of it is only verified in its turn.
            counts = {i: max(rows, frozen.get(i, 0)) for i, rows in census.counts.items() if i >= kept}
            new, verified = self._due(tokens, history, counts)
        grown = understand.extend(self.relation, self.columns, outline, self.name, self.request.settings, new)
        grown = revise.reconciled(grown, self.history.outline)
        revise.check_names(grown, history, self.request.named_columns)
        if any(field.path and not outline.field(field.name) for field in grown.fields):
            verified = set(counts)  # to learn since when the new JSON field has been there
        grown = extras.with_extras(self.relation, grown, self.history.outline, self.request.settings, new, self.clock)
        if self.history.outline and extras.need_history(grown, self.history.outline):
            verified = set(counts)
        grown = replace(grown, laws=laws.named_in(grown, history, self.request.settings.laws))
        unverified = self._unverified(tokens, history, counts.keys() - new - verified)
        checks, outdated = self._checks(history, grown, census, unverified)
        history, verified = remnants.with_checks(history, checks, self.clock), verified | outdated
        if not are_counted((rule for rule in self.request.settings.rules if rule.key in self.aggregates), self.history):
            verified = set(counts)  # a new rule applies to all the rows
        measured = self._measure(grown, history, {index: counts[index] for index in new | verified}, census, tokens)
        if any(self._rewrites(grown, measured)):  # the buckets whose turn it was not may have changed too
            rest = {index: counts[index] for index in counts.keys() - new - verified}
            measured += self._measure(grown, history, rest, census, tokens)
            history = rewrites.with_rewrites(history, list(self._rewrites(grown, measured)))
        if outline.whole:
            seen = next(iter(measured), self._last_seen() if census.rows else None) or Bucket(now, 0, self.clock)
            last = self._last_seen()
            is_same = last and last.stat("", "checksum") == seen.stat("", "checksum")
            measured = [
                replace(seen, index=now, measured_at=self.clock, since=last.changed_at if last and is_same else None)
            ]
        history = ledger.with_buckets(replace(history, outline=grown), measured, counts, self.clock)
        if grown.laws and self.request.planned is None:
            rows, wall = Rows(self.relation, self._readable(grown)), grown.timeline.wall(self.clock)
            known = self.history.outline.laws if self.history.outline else ()
            history = laws.with_laws(history, rows, self.request.opener, wall, self._is_unchanged, known)
        return self._concluded(history, grown, census)

    def _survey(self) -> tuple[Tokens, Census]:
        """By the stored outline while that stands, or else by a new one."""
        old, request = self.history.outline, self.request
        outline = revise.still_valid(self.history, self.columns, request.settings)
        self.full |= bool(outline and revise.lost_a_reading(outline, old, self.columns))
        if outline and outline.version == OUTLINE_VERSION:
            census = self._census(tokens := Tokens(self.relation, outline, self.clock))
            if not revise.outgrown(outline, census, tokens.dated is not None):
                return tokens, census
        drawn, counted = understand.with_census(
            self.relation, self.columns, self.name, request.settings, self.clock, request.real_time or self.clock
        )
        if outline and outline.version != OUTLINE_VERSION:
            drawn, counted = mended(outline, drawn), None
        outline = replace(revise.reconciled(drawn, old), version=OUTLINE_VERSION)
        if not old or old.basis != outline.basis:
            self.history = replace(self.history, buckets={}, unseen=(), tallies=(), looks=(), rewrites=(), token=None)
        else:  # only what is still watched in the open keeps its values: not a dropped or ignored column
            public = {field.name for field in outline.fields if not field.private}
            self.history = ledger.purged(self.history, ledger.measured_fields(self.history) - public)
        self.full |= not old or old.fields != outline.fields
        tokens = Tokens(self.relation, outline, self.clock)
        return tokens, counted or self._census(tokens)

    def _census(self, tokens: Tokens) -> Census:
        """Counts again only what the source's tokens say may have changed."""
        history, outline, timeline = self.history, tokens.outline, tokens.outline.timeline
        rows, now, stored = Rows(self.relation, outline), timeline.wall(self.clock), history.live
        if tokens.dated is not None and (parts := self.relation.dated_files):
            has_later = not self.request.real_time and timeline.localised(parts.files[-1].time) >= self.clock
            has_others = parts.has_undated or (has_later and bool(self.request.settings.rules))
            return recount_dated(rows, now, {} if self.full else stored, tokens.dated, has_others)
        rolls = len(stored) < len(history.buckets) or history.let_go
        is_large = self.relation.server and sum(b.rows for b in stored.values()) > schedule.SMALL_IN_A_SERVER
        is_unsure = rolls or (is_large and any(bucket.token != history.token for bucket in stored.values()))
        must_see_all = need_every_row(self.request.settings.rules, history) and not self._rules_stand
        if self._is_unchanged and not (outline.whole or is_unsure):
            latest = timeline.wall(history.latest) if history.latest else None
            return Census({i: bucket.rows for i, bucket in stored.items()}, history.tallies[-1].undated, latest=latest)
        if not self.full and tokens.of_lake:
            return recount_changed(rows, now, history, tokens.of_lake)
        if is_large and not (self.full or outline.whole or must_see_all or self._keeps_more()):
            return recount(rows, now, history, {*self.request.marked, *self.request.again})
        return take_census(rows, now)

    @property
    def _is_unchanged(self) -> bool:
        return bool(self.relation.change_signal) and self.relation.change_signal == self.history.token and not self.full

    @property
    def _rules_stand(self) -> bool:
        """Whether the last scan checked these very rows against every rule."""
        return self._is_unchanged and are_counted(self.request.settings.rules, self.history)

    def _unverified(self, tokens: Tokens, history: History, unmeasured: set[int]) -> set[int]:
        """The buckets that may have changed since their rules were counted."""
        if not self.request.settings.rules or self._rules_stand or tokens.outline.whole:
            return set()
        return {i for i in unmeasured & history.live.keys() if not tokens[i] or history.buckets[i].token != tokens[i]}

    def _keeps_more(self) -> bool:
        """Whether retention has been made longer, so that buckets which were let go are wanted again."""
        history, retention = self.history, self.request.retention
        if not (history.let_go and history.kept_from and history.latest):
            return False
        return retention is None or history.latest - retention < history.kept_from - timedelta(days=32)

    def _due(self, tokens: Tokens, history: History, counts: dict[int, int]) -> tuple[set[int], set[int]]:
        stored = history.buckets
        if self.full:
            return set(counts), set()
        if isinstance(self.relation, Lake) and self._is_unchanged:
            return counts.keys() - stored.keys(), set()
        if (changed := tokens.changed(counts, stored)) is not None:
            # The earlier copies of a bucket's repeated keys may have gone, though its own files are the same.
            key, stat = repeats.key_of(Rows(self.relation, tokens.outline)), catalogue.DUPLICATE_KEYS.stat
            marked = counts.keys() & stored.keys() & set(self.request.marked)
            return changed, {index for index in marked if key and stored[index].stat(key.name, stat)}
        token, in_a_server = self.relation.change_signal, bool(self.relation.server)
        new, verified = schedule.due(counts, stored, token, self.request.marked, tokens.outline, in_a_server)
        new |= {
            index
            for index in self.request.again
            if index in counts and (not token or index not in stored or stored[index].token != token)
        }
        return new, set() if history.unmeasured else verified - new  # or the failing column's past would be overwritten

    def _due_as_a_whole(self, census: Census) -> tuple[set[int], set[int]]:
        return set() if self._is_unchanged else set(census.counts), set()

    def _rewrites(self, outline: Outline, measured: list[Bucket]) -> Iterator[tuple[Rewrite, int]]:
        """Only a field that is read as it was at the last scan can be compared."""
        same = set(outline.fields) & set(self.history.outline.fields if self.history.outline else ())
        comparable = replace(
            self.history, outline=replace(outline, fields=tuple(f for f in outline.fields if f in same))
        )
        return rewrites.changes(comparable, measured, self.request.marked, self.clock)

    def _readable(self, outline: Outline) -> Outline:
        return replace(
            outline, fields=tuple(each for each in outline.fields if each.column not in self.history.unmeasured)
        )

    def _checks(
        self, history: History, outline: Outline, census: Census, unverified: set[int]
    ) -> tuple[tuple[Check, ...], set[int]]:
        """With those of the `unverified` buckets that a rule shows to have changed."""
        if not (rules := self.request.settings.rules):
            return (), set()
        rows, now = Rows(self.relation, self._readable(outline)), outline.timeline.wall(self.clock)
        checker = Checker(rows, history, self.request.opener, now, hides_later=bool(self.request.real_time))
        covered = census.counts if outline.whole else ledger.live_after(history, census.counts)
        checks = checker.with_the_rest(checker.checks(rules, self._is_unchanged), census, covered, unverified)
        self.aggregates = checker.aggregates
        return checks, checker.outdated

    def _last_seen(self) -> Bucket | None:
        return self.history.buckets[max(self.history.buckets)] if self.history.buckets else None

    def _measure(
        self, outline: Outline, history: History, due: dict[int, int], census: Census, tokens: Tokens
    ) -> list[Bucket]:
        rows = Rows(self.relation, self._readable(outline), self.aggregates)
        if self.request.planned is not None:
            self.request.planned.extend(buckets.planned(rows, due, self.clock))
            return []
        measured = buckets.measure(rows, due, census.rows, self.clock, self.request.progress, self.request.stash)
        signed = (replace(bucket, token=tokens[bucket.index]) for bucket in measured)
        return [remnants.as_stored(bucket, history, self.request.marked) for bucket in signed]

    def _concluded(self, history: History, outline: Outline, census: Census) -> History:
        future = 0 if self.request.real_time else census.later  # --as-of hides them
        latest = outline.timeline.moment(census.latest) if census.latest is not None else None
        if outline.whole and history.commits:
            latest = max((each.at for each in history.commits if each.is_arrival), default=history.latest)
        elif outline.whole and not latest:
            before, seen = self._last_seen(), history.buckets.get(outline.timeline.index(self.clock))
            changed = before and seen and before.stat("", "checksum") != seen.stat("", "checksum")
            latest = self.clock if changed else history.latest
        history = ledger.with_tally(history, Tally(self.clock, census.rows + future, census.undated, future))
        history = replace(
            history,
            outline=replace(outline, notes=tuple(dict.fromkeys((*outline.notes, *self.relation.notes)))[-_NOTES:]),
            first_scan=min(history.first_scan, self.clock) if self.history.outline else self.clock,
            last_scan=self.clock,
            scans=history.scans + 1,
            latest=latest,
            token=None if census.later else self.relation.change_signal,
        )
        return ledger.with_look(history)
