"""Excel and OpenDocument workbooks. A sheet is written out as CSV, and then read as any such file is."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

from headwater.model.errors import require
from headwater.privacy.data_names import private_among
from headwater.sources.files.errors import FileError
from headwater.sources.files.paths import AnyPath, size_of

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

MAX_WORKBOOK = 200 * 2**20  # bytes; a sheet is held in memory, where it takes ten times as much or more


@dataclass(frozen=True)
class Sheet:
    """As much of a path as reading it takes."""

    workbook: AnyPath
    place: int = 0
    title: str = ""  # empty where the workbook has none that can be listed

    suffix = ""

    def __str__(self) -> str:
        return f"{self.workbook}#{self.title}" if self.title else str(self.workbook)

    @property
    def name(self) -> str:
        return str(self).removeprefix(str(self.workbook).removesuffix(self.workbook.name))

    @contextmanager
    def open(self, mode: str) -> Iterator[io.BufferedReader]:
        """With a line for each row. The byte order mark overrides the encoding that the source gives its text files."""
        with TemporaryFile() as file:
            text = io.TextIOWrapper(file, "utf-8-sig", newline="")
            if size_of(self.workbook):
                with _opened(self.workbook) as workbook:
                    rows = _sheet(workbook, self.place).iter_rows(preserve_errors=True)
                    csv.writer(text).writerows(map(_as_text, row) for row in rows)
            text.detach().seek(0)
            yield io.BufferedReader(file.raw)


def sheet_titles(path: AnyPath) -> dict[int, str]:
    """By place, of the sheets that have cells. One that is named after a person is named by its place."""
    if not size_of(path):
        return {}
    with _opened(path) as workbook:
        sheets = dict(enumerate(workbook.sheet_names))
        filled = {place: name for place, name in sheets.items() if len(sheets) == 1 or _sheet(workbook, place).height}
    private = private_among(filled.values())
    return {place: f"sheet_{place + 1}" if name in private else name for place, name in filled.items()}


def _sheet(workbook: "CalamineWorkbook", place: int) -> "CalamineSheet":
    return workbook.get_sheet_by_index(place, load_merged_cells=False)


@contextmanager
def _opened(path: AnyPath) -> Iterator["CalamineWorkbook"]:
    require("excel", "python_calamine")
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    if size_of(path) > MAX_WORKBOOK:
        raise FileError(f"{path} is a workbook of over {MAX_WORKBOOK >> 20} MB", "export it as CSV or Parquet")
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            yield workbook
    except PasswordError:
        raise FileError(f"{path} is protected by a password", "save a copy without one") from None
    except CalamineError as error:  # its message may quote a cell
        if "Cell limit" in str(error):
            hint = "delete any stray cell that lies far from the table"
            raise FileError(f"{path} has a sheet that spans too many cells", hint) from None
        hint = "check that it was copied whole, and opens in a spreadsheet program"
        raise FileError(f"{path} is corrupt, cut short or not a workbook", hint) from None
    except OSError as error:
        raise FileError(f"{path} cannot be read: {error.strerror}", "check its permissions") from None


def _as_text(cell: object) -> str:
    """Every number is stored as a float. An error, such as #DIV/0!, stays one, and counts as unreadable."""
    if isinstance(cell, float) and cell.is_integer():
        return f"{cell:.0f}"
    return str(cell).lower() if isinstance(cell, bool) else str(getattr(cell, "value", cell))
