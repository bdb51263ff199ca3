"""Paths as they may be shown and stored: with * for each piece that comes from the data and could be private."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import unquote

from headwater.model.errors import SourceError
from headwater.privacy import is_private, is_private_value
from headwater.privacy.data_names import person_in, private_among
from headwater.sources.files.dates import CUT, split_stamp
from headwater.sources.files.errors import FileError
from headwater.sources.files.file_names import without_serials
from headwater.sources.files.formats import Readable, spelt, split_name
from headwater.sources.files.paths import AnyPath
from headwater.sources.files.workbooks import Sheet


@dataclass(frozen=True)
class Mask:
    root: AnyPath  # what the user gave, and so is shown as it is
    private: frozenset[str] = frozenset()  # the stems that are people's names or details, and name no table

    def relative(self, path: Readable) -> str:
        if isinstance(path, Sheet):
            return self.relative(path.workbook) + str(path).removeprefix(str(path.workbook))
        *folders, name = self._below(path).split("/")
        stem = split_name(name)[0]
        return "/".join((*map(self.piece, folders), self.piece(stem) + name.removeprefix(stem)))

    def whole(self, path: Readable) -> str:
        return spelt(path).removesuffix(self._below(path)) + self.relative(path)

    @contextmanager
    def errors(self, paths: Iterable[Readable]) -> Iterator[None]:
        """An engine or a library names a file by its whole path."""
        try:
            yield
        except SourceError as error:
            raise self.error(error, paths) from None

    def error(self, error: SourceError, paths: Iterable[Readable]) -> SourceError:
        message = spelt(error.message)
        for path in (each for each in paths if spelt(each) in message):
            message = message.replace(spelt(path), self.whole(path))
        return SourceError(message, error.hint) if isinstance(error, FileError) else type(error)(message, error.hint)

    def piece(self, name: str) -> str:
        """A folder's name, or a file's without its suffixes. Its date is kept, so that it can still be found."""
        key, is_hive, value = map(unquote, name.partition("="))
        if is_hive:
            return f"{key}=*" if _is_private_partition(key, value) else name
        stem = without_serials(name)
        if not (stem in self.private or private_among((name, stem), lone=False) or person_in(stem)):
            return name
        before, is_dated, after = split_stamp(name)[0].partition(CUT)
        date = name[len(before) : len(name) - len(after)] if is_dated and CUT not in after else ""
        return f"{'*' * bool(before)}{date}{'*' * bool(after)}" if date else "*"

    def _below(self, path: Readable) -> str:
        return spelt(path).removeprefix(spelt(self.root)).lstrip("/")


def _is_private_partition(key: str, value: str) -> bool:
    """`user=zq` is as private as `user_name=zq`."""
    if split_stamp(value)[0] == CUT and not is_private("", key, Counter()):
        return False
    return is_private_value(value) or any(is_private("", each, Counter([value])) for each in (key, f"{key}_name"))
