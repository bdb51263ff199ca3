"""Paths in S3. A folder is listed once, with all that is below it, and then answers as a local one does."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from glob import has_magic
from pathlib import PurePosixPath
from typing import Any

from headwater.model.errors import SourceError, require

Key = tuple[str, ...]  # the bucket, and the pieces of the key

_READ_AHEAD = 2 * 2**20  # bytes; s3fs would fetch 50 MB to read a header
_CREDENTIALS_HINT = "set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"


class Denied(SourceError):
    """The credentials do not reach a path."""


@dataclass(frozen=True)
class Object:
    size: int
    etag: str


class Bucket:
    """What has been seen of one bucket."""

    def __init__(self) -> None:
        require("s3", "s3fs")
        from s3fs import S3FileSystem

        # An instance of its own, or it would answer from an earlier scan's listing.
        self.filesystem = S3FileSystem(skip_instance_cache=True, default_block_size=_READ_AHEAD)
        self._objects: dict[Key, Object] = {}
        self._children: dict[Key, set[str]] = {}  # of the folders that have been listed
        self._subfolders: dict[Key, set[str] | None] = {}
        self._firsts: dict[tuple[str, str], Any] = {}

    def children(self, folder: Key) -> set[str]:
        if not self._is_listed(folder):
            with errors(folder):
                found = self.filesystem.find("/".join(folder), detail=True)
            self._children[folder] = set()
            for name, details in found.items():
                if name.endswith("/") or details["type"] != "file":  # a console's marker of a folder
                    continue
                key = tuple(name.split("/"))
                self._objects[key] = Object(details["size"], details["ETag"])
                for depth in range(len(folder), len(key)):
                    self._children.setdefault(key[:depth], set()).add(key[depth])
        return self._children.get(folder, set())

    def is_folder(self, key: Key) -> bool:
        if self._is_listed(key):
            return key in self._children
        return bool(self._first(key, "/".join((*key[1:], "")))) or len(key) == 1

    def may_be_folder(self, key: Key) -> bool:
        """One request rules out all the names that are asked of a folder, unless it holds very many."""
        folder = key[:-1]
        if self._is_listed(folder):
            return True
        if folder not in self._subfolders:
            self._subfolders[folder], prefix = None, "/".join((*folder[1:], ""))
            with suppress(Denied), errors(folder, f"the bucket {key[0]}"):
                answer = self.filesystem.call_s3("list_objects_v2", Bucket=key[0], Prefix=prefix, Delimiter="/")
                names = {each["Prefix"].split("/")[-2] for each in answer.get("CommonPrefixes", ())}
                self._subfolders[folder] = None if answer.get("IsTruncated") else names
        return (known := self._subfolders[folder]) is None or key[-1] in known

    def object(self, key: Key) -> Object | None:
        if self._is_listed(key) or len(key) == 1:
            return self._objects.get(key)
        first = self._first(key, name := "/".join(key[1:]))
        return Object(first["Size"], first["ETag"]) if first and first["Key"] == name else None

    def _is_listed(self, key: Key) -> bool:
        return any(key[:depth] in self._children for depth in range(len(key), 0, -1))

    def _first(self, key: Key, prefix: str) -> Any:
        """Unlike a HEAD request, this tells a missing bucket, a missing key and a lack of rights apart."""
        if (key[0], prefix) not in self._firsts:
            with errors(key, f"the bucket {key[0]}"):
                answer = self.filesystem.call_s3("list_objects_v2", Bucket=key[0], Prefix=prefix, MaxKeys=1)
            self._firsts[key[0], prefix] = next(iter(answer.get("Contents", ())), None)
        return self._firsts[key[0], prefix]


@dataclass(frozen=True, order=True)
class S3Path:
    """As much of `pathlib.Path` as finding and reading files takes."""

    parts: Key
    bucket: Bucket = field(compare=False, repr=False)

    @classmethod
    def of(cls, url: str) -> "S3Path":
        return cls(tuple(url.partition("://")[2].split("/")), Bucket())

    def __str__(self) -> str:
        return _url(self.parts)

    def __truediv__(self, name: str) -> "S3Path":
        return replace(self, parts=(*self.parts, name))

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> "S3Path":
        return replace(self, parts=self.parts[:-1] or self.parts)

    @property
    def parents(self) -> list["S3Path"]:
        return [replace(self, parts=self.parts[:depth]) for depth in range(len(self.parts) - 1, 0, -1)]

    def is_dir(self) -> bool:
        return self.bucket.is_folder(self.parts)

    def is_file(self) -> bool:
        return bool(self.bucket.object(self.parts)) and not self.is_dir()

    def exists(self) -> bool:
        return self.is_dir() or self.is_file()

    def is_symlink(self) -> bool:
        return False

    def resolve(self) -> "S3Path":
        return self

    def iterdir(self) -> list["S3Path"]:
        return [self / name for name in self.bucket.children(self.parts)]

    def matching(self, pattern: Sequence[str]) -> Iterator["S3Path"]:
        if not pattern:
            yield from [self] if self.exists() else []
        elif not has_magic(pattern[0]):
            yield from (self / pattern[0]).matching(pattern[1:])
        elif pattern[0] == "**":
            children = self.iterdir()
            yield from self.matching(pattern[1:])
            yield from (match for child in children for match in child.matching(pattern))
        else:
            children = [child for child in self.iterdir() if fnmatchcase(child.name, pattern[0])]
            yield from (match for child in children for match in child.matching(pattern[1:]))

    @contextmanager
    def open(self, mode: str) -> Iterator[io.BufferedReader]:
        with errors(self.parts), io.BufferedReader(self.bucket.filesystem.open(str(self), mode)) as file:
            yield file


@contextmanager
def errors(key: Key, missing: str | None = None) -> Iterator[None]:
    """The libraries' own messages may quote the endpoint or a key id, so none is passed on."""
    from botocore import exceptions as aws
    from s3fs.utils import FileExpired

    url = _url(key)
    try:
        yield
    except FileNotFoundError:
        raise SourceError(f"{missing or url} does not exist", "check its name") from None
    except PermissionError:
        hint = "check the AWS credentials, and that they allow s3:ListBucket and s3:GetObject there"
        raise Denied(f"access to {url} is denied", hint) from None
    except FileExpired:
        raise SourceError(f"{url} was replaced while it was read", "scan again") from None
    except (aws.NoCredentialsError, aws.PartialCredentialsError):
        raise SourceError(f"there are no AWS credentials to read {url} with", _CREDENTIALS_HINT) from None
    except aws.ProfileNotFound:
        raise SourceError("the AWS profile was not found", _CREDENTIALS_HINT) from None
    except aws.ParamValidationError:
        raise SourceError(f"{key[0]} is not a valid name for a bucket", "write s3://bucket/prefix") from None
    except (aws.BotoCoreError, aws.ClientError, OSError) as error:
        if isinstance(error, OSError) and not isinstance(error.__cause__, aws.ClientError | aws.BotoCoreError):
            raise  # of the file's contents, or of the local disk
        hint = "check the network, the AWS credentials, AWS_REGION and AWS_ENDPOINT_URL"
        raise SourceError(f"{url} could not be reached ({type(error.__cause__ or error).__name__})", hint) from None


def _url(key: Key) -> str:
    return f"s3://{'/'.join(key)}"
