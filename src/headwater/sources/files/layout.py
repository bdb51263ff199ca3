"""Which files make one table, and its name.

A file's table follows from its own path, so a table stays the same as files arrive. Only people's names take a look at
their siblings.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from urllib.parse import unquote

from headwater.model.errors import HeadwaterError, SourceError
from headwater.privacy.data_names import is_just_a_person, personal_among
from headwater.sources.files.columns import tidied
from headwater.sources.files.dates import CUT, YEAR, Stamp, split_stamp
from headwater.sources.files.discovery import Found, Refused, Skipped, discover, refused_above, root_of
from headwater.sources.files.file_names import ID, MEANINGLESS, common_stem, without_serials
from headwater.sources.files.formats import SUPPORTED, Format, Readable, identify, spelt, split_name
from headwater.sources.files.lake_folders import LakeFolder, lake_meant_by
from headwater.sources.files.masking import Mask
from headwater.sources.files.name_settings import KEEP_HINT
from headwater.sources.files.paths import AnyPath
from headwater.sources.files.people_names import ColumnsOf, of_one_table
from headwater.sources.files.skipped import notes_on
from headwater.sources.files.workbooks import Sheet

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_UNKNOWN_FORMAT = "the name gives no format that Headwater reads"
_MERGED = f"files named after people or their details are one table, without those names; {KEEP_HINT}"

Names = tuple[str, str]  # schema and table


@dataclass(frozen=True)
class File:
    path: AnyPath
    format: Format
    keys: tuple[tuple[str, str | None], ...] = ()  # from Hive folders
    stamp: Stamp | None = None  # from date folders or its name
    sheet: Sheet | None = None  # of a workbook
    entry_point: str = ""  # in a landing zone
    is_private: bool = False  # it, or a folder above it, is named after a person or the like

    @property
    def readable(self) -> Readable:
        return self.sheet or self.path


@dataclass(frozen=True)
class Table:
    format: Format | None  # a landing zone has many
    files: tuple[File, ...]
    mask: Mask
    refused: tuple[Refused, ...] = ()  # this and the next: of a landing zone, on what is in it and is not read
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Listing:
    tables: dict[Names, Table | LakeFolder | SourceError]
    notes: tuple[str, ...] = ()  # on the files that are in none of them
    unlisted: dict[Names, HeadwaterError] = field(default_factory=dict)  # workbooks whose sheets are not known, and why


@dataclass(frozen=True)
class _Folder:
    names: tuple[str, ...] = ()  # what is left of its path without partitions
    keys: tuple[tuple[str, str | None], ...] = ()
    stamp: Stamp | None = None
    is_private: bool = False  # it, or one above it, is named after a person or the like

    @property
    def is_partition(self) -> bool:
        return bool(self.keys or self.stamp or self.is_private)


@dataclass(frozen=True, order=True)
class _Group:
    """In order of their claim to a name."""

    names: Names
    undated: bool
    single: bool
    format: str
    origin: tuple[str, ...]  # tells apart groups that are alike in all of the above


def tables_at(path: AnyPath, columns_of: ColumnsOf | None) -> Listing:
    """A table of workbooks is yet to be split by sheet. Without `columns_of`, no name is taken for data."""
    if lake := lake_meant_by(path):
        return Listing({("main", table_name(lake.folder.name)): lake})
    if path.is_file():
        if refused := refused_above(path):
            return Listing({("main", name_of(refused.folder)): refused.error})
        stem, format_ = identify(path)
        if not format_:
            raise SourceError(f"{path} is not in a supported format", f"{SUPPORTED}, or a zip of one such file")
        return Listing({("main", table_name(stem)): Table(format_, (File(path, format_),), Mask(path.parent))})
    root = root_of(path)
    root_name, everything = name_of(root), list(dict.fromkeys(discover(path)))
    mask = mask_for(root, everything, columns_of) if columns_of else Mask(root)
    files: dict[_Group, list[File]] = defaultdict(list)
    tables: dict[Names, Table | LakeFolder | SourceError] = {}
    incomplete: set[Names] = set()  # tables with a partition that cannot be read
    skipped: list[AnyPath | Skipped] = []
    for found in everything:
        if isinstance(found, LakeFolder):
            names = _names(found.folder.parts[len(root.parts) :], root_name)
            tables[other_names(names, found.format, set(tables)) if names in tables else names] = found
        elif isinstance(found, Refused):
            folder = _folder(found.folder.parts[len(root.parts) :], mask.private)
            names = _names(folder.names, name_of(min(root, found.folder, key=lambda each: len(each.parts))))
            tables[names] = mask.error(found.error, [found.folder])
            if folder.is_partition:
                incomplete.add(names)
        elif isinstance(found, Skipped):
            skipped.append(found)
        elif placed := _placed(found, mask, root_name):
            files[placed[0]].append(placed[1])
        else:
            skipped.append(found)
    notes = notes_about(skipped, mask)
    if not files and not tables:
        raise nothing_at(path, root)
    wanted = {group.names for group in files}
    for group in sorted(files):
        if group.names in incomplete and not group.single:
            continue
        names = (
            group.names if group.names not in tables else other_names(group.names, group.format, wanted | set(tables))
        )
        its = tuple(sorted(files[group], key=_file_order))
        tables[names] = Table(Format(group.format), its, mask, notes=(_MERGED,) * any(file.is_private for file in its))
    return Listing(tables, notes)


def nothing_at(path: AnyPath, root: AnyPath) -> SourceError:
    return SourceError(f"{path} {'holds' if path == root else 'matches'} no files that can be read", SUPPORTED)


def notes_about(skipped: Sequence[AnyPath | Skipped], mask: Mask) -> tuple[str, ...]:
    return notes_on(((s.path, s.why) if isinstance(s, Skipped) else (s, _UNKNOWN_FORMAT) for s in skipped), mask)


def mask_for(root: AnyPath, everything: Sequence[Found], columns_of: ColumnsOf) -> Mask:
    """Files and folders are compared with those at the same depth."""
    names: defaultdict[int, dict[str, AnyPath]] = defaultdict(dict)
    for found in (each for each in everything if not isinstance(each, LakeFolder | Refused | Skipped)):
        for depth, name in enumerate((*found.parts[len(root.parts) : -1], split_name(found.name)[0])):
            names[depth].setdefault(name, found)
    private: set[str] = set()
    for some in names.values():
        stems = {without_serials(name): file for name, file in reversed(some.items()) if "=" not in name}
        private |= personal_among(stems) | of_one_table(stems, columns_of)
        private |= {stem for stem in stems if " " in stem and stem.istitle() and is_just_a_person(stem)}
    return Mask(root, frozenset(private))


def name_of(root: AnyPath) -> str:
    """Of the nearest folder that is no partition."""
    return table_name(
        next((split_name(each.name)[0] for each in (root, *root.parents) if _folder([each.name]).names), "")
    )


def file_in(mask: Mask, path: AnyPath) -> File | None:
    placed = _placed(path, mask, "")
    return placed[1] if placed else None


def names_in(folders: Sequence[str]) -> tuple[str, ...]:
    """Without the partitions."""
    return _folder(folders).names


def _placed(path: AnyPath, mask: Mask, root_name: str) -> tuple[_Group, File] | None:
    """A private name, like an id, tells the file from its siblings and says nothing of their table."""
    stem, format_ = identify(path)
    if not format_:
        return None
    folder = _folder(path.parts[len(mask.root.parts) : -1], mask.private)
    rest, stamp = split_stamp(ID.sub(CUT, stem))
    if folder.stamp and not folder.stamp.has_day and re.fullmatch(r"\d\d", stem):  # 2020/03/01.csv
        stamp = Stamp((*folder.stamp.fields, int(stem)))
    elif folder.stamp and len(folder.stamp.fields) > 1 and (folder.stamp.has_day or not stamp):
        stamp = folder.stamp
    is_private = (common := common_stem(rest)) in mask.private
    common = "" if is_private else common
    single = common == stem and not folder.is_partition and not stem.startswith("part-")
    # Engines name the files of a Hive partition as they please.
    nameless = not single and (folder.keys or MEANINGLESS.fullmatch(common))
    echoes_folder = not single and folder.names[-1:] == (common,)
    origin = folder.names if nameless or echoes_folder else (*folder.names, common)
    undated = not stamp and not folder.keys
    group = _Group(_names(origin, root_name), undated, single, format_, (*origin, path.name) if single else origin)
    return group, File(path, format_, folder.keys, stamp, is_private=is_private or folder.is_private)


def _folder(parts: Sequence[str], private: Collection[str] = ()) -> _Folder:
    folder = _Folder()
    for part in parts:
        key, _, value = part.partition("=")
        rest, stamp = split_stamp(part)
        if key and key != part:
            pair = unquote(spelt(key)), None if value in ("", _HIVE_NULL) else tidied(unquote(spelt(value)))
            folder = replace(folder, keys=(*folder.keys, pair))
        elif folder.stamp and not folder.stamp.has_clock and re.fullmatch(r"\d\d?", part):
            folder = replace(folder, stamp=replace(folder.stamp, fields=(*folder.stamp.fields, int(part))))
        elif re.fullmatch(YEAR, part):
            folder = replace(folder, stamp=Stamp((int(part),)))
        elif private and without_serials(part) in private:
            folder = replace(folder, stamp=stamp or folder.stamp, is_private=True)
        elif stamp:
            folder = replace(folder, names=(*folder.names, *filter(None, [common_stem(rest)])), stamp=stamp)
        elif part:
            folder = replace(folder, names=(*folder.names, part))
    return folder


def _names(origin: Sequence[str], root_name: str) -> Names:
    *folders, last = origin or [root_name]
    return "/".join(map(table_name, folders)) or "main", table_name(split_name(last)[0])


def table_name(text: str) -> str:
    return tidied(spelt(text)).strip(".").replace(".", "_") or "data"  # a dot separates the parts of a full name


def other_names(wanted: Names, format_: str, taken: set[Names]) -> Names:
    schema, name = wanted
    candidates = ((schema, f"{name}_{format_}{f'_{number}' if number > 1 else ''}") for number in count(1))
    return next(names for names in candidates if names not in taken)


def _file_order(file: File) -> list[str | int]:
    """`part-2` comes before `part-10`."""
    return [int(piece) if place % 2 else piece for place, piece in enumerate(re.split(r"(\d+)", str(file.path)))]
