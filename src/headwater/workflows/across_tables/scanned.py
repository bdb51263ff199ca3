"""A scan's tables and their neighbours, for a check that opens several and adds to their histories."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any

from headwater.model.errors import SourceError
from headwater.model.history import History
from headwater.model.learned_relationships import Relationships
from headwater.sources.base import Relation, Source
from headwater.store import anomalies, histories
from headwater.workflows import rules
from headwater.workflows.discovery.listing import Listing
from headwater.workflows.runner import steps
from headwater.workflows.runner.save import save
from headwater.workflows.scanning.one_table import Outcome
from headwater.workflows.scanning.request import ScanContext


class ScannedTables:
    def __init__(self, scan: ScanContext, listings: Sequence[Listing], outcomes: Mapping[str, Outcome]) -> None:
        self.scan, self._outcomes = scan, outcomes
        self.settings_of = rules.table_settings(scan.project, scan.settings)
        self.sources: dict[str, Source] = {each.target.name: each.source for each in listings}
        self._listed = {ref for each in listings for ref in each.tables}
        # The tables that were examined just now, as they were saved. The others have not changed, or have failed.
        self.examined = {name: each.history for name, each in outcomes.items() if each.history}
        self.names = outcomes.keys()  # of all that the scan covered
        self.shrunk = {name for name, each in outcomes.items() if each.has_shrunk}
        self.unlocated = {name for name, each in outcomes.items() if each.has_unlocated}
        self.amended: dict[str, Relationships] = {}  # as this scan has left them, where they were news
        self._kept, self._kept_source = ExitStack(), ""

    def history(self, name: str) -> History | None:
        """Of any table that is watched, has been measured, and is still in its source."""
        with self.scan.store.reading() as connection:
            stored = histories.load(connection, name, self.scan.store.reading)
        is_there = stored and stored.watched and stored.history.spec and not stored.history.vanished
        return stored.history if stored and is_there else None

    def scan_before(self, history: History) -> datetime:
        """When it was last looked at before this scan."""
        before = self.scan.tables.get(str(history.ref))
        return before.last_scan if before else history.last_scan

    @contextmanager
    def open(self, history: History) -> Iterator[Relation]:
        """Its source stays loaded until `release`, or until another is opened. Raises SourceError."""
        if history.ref not in self._listed:
            raise SourceError(f"{history.ref.name} was not at hand for the scan")
        source = self.sources[history.ref.source]
        if history.ref.source != self._kept_source:
            self.release()
            self._kept.enter_context(source.kept_loaded())
            self._kept_source = history.ref.source
        with source.open(history.ref) as relation:
            there = {(each.name, each.logical_type) for each in relation.columns}
            fields = history.spec.without(history.unmeasured).fields if history.spec else ()
            if any((each.column, each.logical_type) not in there for each in fields):
                raise SourceError(f"the columns of {history.ref.name} have changed since it was scanned")
            outcome = self._outcomes.get(str(history.ref))
            relation.on_query = outcome.listener(str(history.ref)) if outcome else None
            yield relation

    def release(self) -> None:
        self._kept_source = ""
        self._kept.close()

    def amend(self, name: str, is_news: bool, **changes: Any) -> None:
        """Saves these fields of its history. If they are news, the table is judged again."""
        store, settings = self.scan.store, self.settings_of(name)
        while True:
            with store.reading() as connection:
                stored = histories.load(connection, name, store.reading)
                assert stored
                known = anomalies.of_tables(connection, [stored.id]).values() if is_news else ()
            history = replace(stored.history, **changes)
            context = steps.context_of(history, settings, known, self.scan.request.complete_until)
            judged = steps.judge(context, settings) if is_news else None
            with store.writing() as connection:
                if histories.version(connection, name) != stored.version:
                    continue
                if not judged:
                    histories.save(connection, stored, history)
                    return
                # What is found now was not there at the scan before, whatever this one has saved since.
                before = replace(stored.history, last_scan=self.scan_before(history))
                is_new = name in self.names and name not in self.scan.tables
                before = replace(before, spec=None) if is_new else before
                self.amended[name] = history.relationships
                save(connection, replace(stored, history=before), judged, settings, history.last_scan)
                return
