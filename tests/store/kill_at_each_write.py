"""Scans copies of a project, killing the first at its first write, the next at its second, until one gets through.

Usage: PROJECT COPIES AS_OF. It forks, so that Headwater is imported only once.
"""

import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

from sqlalchemy import Engine, event

import headwater.project.facade
import headwater.sources.duckdb_file
import headwater.workflows.scanning.command


def scan_until(folder: Path, as_of: str, fatal: int) -> None:
    writes = count(1)

    def wrote(*_: object) -> None:
        if next(writes) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    @event.listens_for(Engine, "after_cursor_execute")
    def executed(connection: object, cursor: object, statement: str, *_: object) -> None:
        if statement.lstrip().startswith(("INSERT", "UPDATE", "DELETE", "CREATE TABLE")):
            wrote()

    headwater.Project(folder).scan("shop.duckdb", as_of=as_of)


def main(project: str, copies: str, as_of: str) -> int:
    for fatal in count(1):
        folder = Path(shutil.copytree(project, Path(copies, str(fatal))))
        if not (child := os.fork()):
            scan_until(folder, as_of, fatal)
            os._exit(0)
        if (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            return code
    raise AssertionError


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
