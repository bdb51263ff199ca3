"""Runs a job's command."""

import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from types import FrameType

from headwater.model.credentials import redacted
from headwater.model.runs import Failure
from headwater.results.base import printable

_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
# What a shell, or sysexits.h, means by these codes.
_FAILURES = {126: Failure.DENIED, 77: Failure.DENIED, 66: Failure.READ, 73: Failure.WRITE, 74: Failure.WRITE}


def execute(command: Sequence[str], stdout_to_stderr: bool) -> tuple[int, Failure | None]:
    """As if it had been started directly: the same streams, the same signals, the same exit code."""
    try:
        child = subprocess.Popen(command, stdout=sys.__stderr__ if stdout_to_stderr else None)
    except OSError as error:
        print(f"error: {printable(redacted(command[0]))} cannot be run: {error.strerror}", file=sys.stderr)
        code = 127 if isinstance(error, FileNotFoundError) else 126
    else:
        code = _waited(child)
    return code, _FAILURES.get(code, Failure.FAILED) if code else None


def _waited(child: "subprocess.Popen[bytes]") -> int:
    def forward(number: int, _: FrameType | None) -> None:
        if not (number == signal.SIGINT and sys.stdin.isatty()):  # a terminal's Ctrl-C has reached it already
            child.send_signal(number)

    names = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    before = {each: signal.signal(each, forward) for each in signal.Signals if each.name in names}
    try:
        code = child.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return 128 - code if code < 0 else code
