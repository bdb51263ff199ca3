"""What the detector has learned. Whatever carries over from one bucket to the next must be kept here."""

import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from headwater.model.arrays import Floats

Name = tuple[str | None, ...]
_Array = TypeVar("_Array", bound=NDArray[Any])
_Value = TypeVar("_Value", list[Any], dict[str, Any])


@dataclass(frozen=True)
class State:
    """Named arrays and JSON values, which their owners change in place."""

    arrays: dict[str, Any] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    prefix: str = ""

    def part(self, name: object) -> "State":
        return replace(self, prefix=f"{self.prefix}{name!r}/")

    def by_series(self, name: str, series: Sequence[Name]) -> "State":
        """A part whose arrays all have a last axis of these series.

        A category's new value has always had a share of zero, so its series starts as a copy of the one that stands
        for values not yet seen, whose name ends in None.
        """
        part = self.part(name)
        known = part.value("series", list(series))
        places = {tuple(each): place for place, each in enumerate(known)}
        if list(places) != list(series):
            taken = [places[each if each in places else (*each[:-1], None)] for each in series]
            self.arrays.update({key: self.arrays[key].take(taken, -1) for key in part._keys(self.arrays)})
            known[:] = series
        return part

    def array(self, name: str, initial: _Array) -> _Array:
        found: _Array = self.arrays.setdefault(self.prefix + name, initial)
        return found

    def value(self, name: str, initial: _Value) -> _Value:
        found: _Value = self.values.setdefault(self.prefix + name, initial)
        return found

    def get(self, name: str) -> Floats | None:
        return self.arrays.get(self.prefix + name)

    def put(self, name: str, rows: Floats) -> Floats:
        self.arrays[self.prefix + name] = rows
        return rows

    def appended(self, name: str, rows: Floats) -> Floats:
        """All the rows that it has been given."""
        return self.put(name, np.concatenate([self.array(name, rows[:0]), rows]))

    def with_past(self, name: str, rows: NDArray[Any], count: int) -> Floats:
        """These rows, after the last `count` that it was given before. Those are NaN at first."""
        joined = np.concatenate([self.array(name, np.full((count, *rows.shape[1:]), np.nan)), rows])
        self.put(name, joined[len(rows) :].copy())
        return joined

    def values_named(self, name: str) -> Iterator[Any]:
        """In any part."""
        return (value for key, value in self.values.items() if key.endswith(f"/{name}"))

    def clear(self) -> None:
        for kept in (self.arrays, self.values):
            for key in self._keys(kept):
                del kept[key]

    def _keys(self, kept: dict[str, Any]) -> list[str]:
        return [key for key in kept if key.startswith(self.prefix)]

    def to_bytes(self) -> bytes:
        """Not by pickle, which would run what others write to a shared store; nor as .npz, which is slow to open."""
        shapes = {key: (array.dtype.str, array.shape) for key, array in self.arrays.items()}
        header = json.dumps([shapes, self.values]).encode()
        return zlib.compress(b"".join([header, b"\n", *(array.tobytes() for array in self.arrays.values())]), 1)

    @classmethod
    def from_bytes(cls, saved: bytes) -> "State":
        header, _, body = zlib.decompress(saved).partition(b"\n")
        (shapes, values), arrays, offset = json.loads(header), {}, 0
        for key, (type_, shape) in shapes.items():
            arrays[key] = np.frombuffer(body, type_, prod(shape), offset).reshape(shape).copy()
            offset += arrays[key].nbytes
        return cls(arrays, values)
