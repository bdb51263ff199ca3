"""The fault of one file, which need not stop the reading of the others."""

from headwater.model.errors import SourceError


class FileError(SourceError):
    """Its message starts with the file's path, and holds no value from the file."""
