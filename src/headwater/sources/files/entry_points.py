"""The files of a landing zone, and the entry point that each came by."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import unquote

from headwater.model.errors import SourceError
from headwater.sources.files.discovery import Refused, Skipped, discover, root_of
from headwater.sources.files.file_names import without_serials
from headwater.sources.files.formats import identify, spelt
from headwater.sources.files.lake_folders import LakeFolder, lake_meant_by
from headwater.sources.files.layout import Listing, Table, file_in, mask_for, name_of, names_in, notes_about, nothing_at
from headwater.sources.files.masking import Mask
from headwater.sources.files.partitions import is_time_key, with_own_stamp
from headwater.sources.files.paths import AnyPath


def landing_at(path: AnyPath, column: str, keep_names: bool) -> Listing:
    """One table, with each file's entry point in this column."""
    if path.is_file():
        raise SourceError(f"{path} is one file, and not a landing zone", "give its folder, or take `landing` off")
    root, everything = root_of(path), [lake] if (lake := lake_meant_by(path)) else list(dict.fromkeys(discover(path)))
    mask = Mask(root) if keep_names else mask_for(root, everything, lambda _: frozenset())  # columns may differ here
    files, refused, skipped = [], [], []
    for found in everything:
        if isinstance(found, LakeFolder | Refused):
            refused.append(_not_plain(found) if isinstance(found, LakeFolder) else found)
        elif isinstance(found, Skipped) or not (file := file_in(mask, found)):
            skipped.append(found)
        else:
            names = _names([*found.parts[len(root.parts) : -1], identify(found)[0]])
            file, entry_point = with_own_stamp(file), spelt(next(names, name_of(root)))
            entry_point = entry_point if keep_names else mask.piece(entry_point)
            files.append(replace(file, keys=(*file.keys, (column, entry_point)), entry_point=entry_point))
    if not files:
        raise mask.error(refused[0].error, [refused[0].folder]) if refused else nothing_at(path, root)
    table = Table(None, tuple(files), mask, tuple(refused), notes_about(skipped, mask))
    return Listing({("main", name_of(root)): table})


def _not_plain(lake: LakeFolder) -> Refused:
    message = f"{lake.folder} is in the {lake.format.title()} format, and a landing zone holds plain files"
    hint = "make that table a source of its own, and leave it out of this one with a glob"
    return Refused(lake.folder, SourceError(message, hint))


def _names(parts: Sequence[str]) -> Iterator[str]:
    """Those of a path's folders that say more than a time, and then the file's own."""
    *folders, stem = parts
    for place, folder in enumerate(folders, 1):
        key, is_hive, value = map(unquote, folder.partition("="))
        if not is_hive:
            yield from names_in(folders[:place])
        elif not is_time_key(key, value):
            yield f"{key}={value}"
    yield from filter(None, [without_serials(stem)])
