"""What there is to say about the files of one open table, in words that name nothing private."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property

from headwater.model.errors import SourceError
from headwater.model.files import BadFile, FileNote, FileReport
from headwater.sources.files.errors import FileError
from headwater.sources.files.formats import Readable, spelt
from headwater.sources.files.layout import Table
from headwater.sources.files.name_settings import GUESSED, HEADER_HINT, Naming
from headwater.sources.files.partitions import Partitioning
from headwater.sources.files.paths import signal_of

NO_HEADER = f"the header is missing, so the columns are taken to be those of the other files; {HEADER_HINT}"


class Reporter:
    """Files go by their place in the partitioning."""

    def __init__(
        self, table: Table, partitioning: Partitioning, bad: dict[Readable, FileError], naming: Naming
    ) -> None:
        """Before anything is read, so that a file written meanwhile looks changed to the next scan."""
        self._table, self._times, self._bad = table, partitioning.times, bad
        self._paths = [file.readable for file in partitioning.files]
        told = "" if naming == GUESSED else str(naming)  # a file that is to be read in another way has changed
        self.change_signals = [signal_of(file.path) + told for file in partitioning.files]
        self.mask = table.mask
        self.listing_notes = (*table.notes, *(each.error.message for each in table.refused))

    @cached_property
    def _places(self) -> dict[Readable, int]:
        return {path: file for file, path in enumerate(self._paths)}

    def check(self, files: Sequence[int], headers: Sequence[object], tolerant: bool) -> None:
        """Raises the error of a bad one of these files. If `tolerant`, it does so only when the table has no other."""
        if not self._bad and not self._table.refused:
            return
        if tolerant:
            if any(
                header is not None and path not in self._bad for path, header in zip(self._paths, headers, strict=True)
            ):
                return
            files = range(len(self._paths))
        errors: dict[Readable, SourceError] = {each.folder: each.error for each in self._table.refused}
        errors |= {path: self._bad[path] for file in files if (path := self._paths[file]) in self._bad}
        if errors:
            raise self.mask.error(next(iter(errors.values())), errors)

    def mark_headerless(self, files: Sequence[int]) -> None:
        """Later files may show that such a first row was a header after all, and it must then be read again."""
        for file in files:
            self.change_signals[file] += " headerless"

    def damaged(self, file: int) -> None:
        path = self._paths[file]
        self._bad[path] = FileError(f"{path} is corrupt", "check that it was written and copied whole")

    def masked(self) -> AbstractContextManager[None]:
        return self.mask.errors(self._paths)

    def notes(self, notes: Mapping[str, Sequence[int]]) -> tuple[FileNote, ...]:
        found = [FileNote(each) for each in self._table.notes]
        for says, files in notes.items():
            if not files:
                found.append(FileNote(says))
            elif read := {file for file in files if self._paths[file] not in self._bad}:
                name = self.mask.relative(self._paths[max(read)]).rpartition("/")[2]
                which = name if len(read) == 1 else f"{name} and {len(read) - 1:,} more"
                found.append(FileNote(says, which, digest([self.change_signals[max(read)]])))
        return tuple(found)

    def report(self, notes: Mapping[str, Sequence[int]], earlier: FileReport) -> FileReport:
        """A note from an earlier reading stands while its file is unchanged, since that file may not be read again."""
        unread = [self._unread(each.folder, each.error) for each in self._table.refused]
        unread += (self._unread(path, error) for path, error in self._bad.items())
        headerless = (
            BadFile(self.mask.relative(self._paths[file]), None, self._times[file])
            for file in notes.get(NO_HEADER, ())
            if self._paths[file] not in self._bad
        )
        change_signals = {digest([change_signal]) for change_signal in self.change_signals} if earlier.notes else ()
        standing = (note for note in earlier.notes if note.change_signal in change_signals)
        return FileReport(
            tuple({(file.name, file.time): file for file in (*headerless, *unread)}.values()),
            tuple({note.says: note for note in (*standing, *self.notes(notes))}.values()),
        )

    def _unread(self, path: Readable, error: SourceError) -> BadFile:
        rest = error.message.removeprefix(str(path))
        problem = f"it{rest}" if rest.startswith(" ") else rest.removeprefix(", ")
        time = self._times[self._places[path]] if path in self._places else None
        return BadFile(self.mask.relative(path), spelt(problem), time, hint=error.hint)


def digest(pieces: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(pieces).encode(errors="surrogateescape")).hexdigest()[:32]
