"""What there is to say about a table's files, as against its rows."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class BadFile:
    """A file that could not be read, or that lacks the header that the others have."""

    name: str  # its path within the source, without anything private
    problem: str | None  # why its rows were not read, with no value of them. None if it only lacks its header
    time: datetime | None = None  # naive; the one that its path gives
    since: datetime | None = None  # the first scan that saw it so
    hint: str | None = None


@dataclass(frozen=True)
class FileNote:
    """What was left out of some files, or assumed of them."""

    says: str
    files: str = ""  # which, in words; empty if it is about the table
    change_signal: str = ""  # of the newest of them. The note stands while that file does

    def __str__(self) -> str:
        return f"{self.files}: {self.says}" if self.files else self.says


@dataclass(frozen=True)
class FileReport:
    bad: tuple[BadFile, ...] = ()
    notes: tuple[FileNote, ...] = ()

    @property
    def unread(self) -> tuple[BadFile, ...]:
        return tuple(file for file in self.bad if file.problem)
