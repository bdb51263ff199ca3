"""HTTP for the senders: our own requests, and the Retry-After of any answer, which apprise does not report."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from functools import cache, wraps
from typing import Any

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

_TIMEOUT_SECONDS = 10
_waits: ContextVar[list[timedelta]] = ContextVar("waits")  # apprise hands the context on to its threads


def request(method: str, url: str, **options: Any) -> str | None:
    """Gives why it failed, if it did."""
    try:  # a redirect is not followed, since that would turn a POST into a GET and lose the message
        with requests.request(
            method, url, timeout=_TIMEOUT_SECONDS, allow_redirects=False, stream=True, **options
        ) as answer:
            return None if answer.status_code < 300 else f"it answered with status {answer.status_code}"
    except requests.Timeout:
        return f"it did not answer within {_TIMEOUT_SECONDS} seconds"
    except ValueError:
        return "its address is not a valid http or https URL"
    except OSError:
        return "it could not be reached"


@contextmanager
def noting_retry_after() -> Iterator[list[timedelta]]:
    """Gives the waits that refusals ask for. A request that is so refused raises, or some plugins would sleep on it."""
    _watch_sessions()
    waits: list[timedelta] = []
    token = _waits.set(waits)
    try:
        yield waits
    finally:
        _waits.reset(token)


@cache
def _watch_sessions() -> None:
    """apprise calls `requests.post`, and takes no session or hook. Requests that others make are left as they are."""
    original = requests.Session.request

    @wraps(original)
    def watched(*arguments: Any, **options: Any) -> requests.Response:
        answer = original(*arguments, **options)
        if (waits := _waits.get(None)) is not None and not answer.ok and "retry-after" in answer.headers:
            with suppress(InvalidHeader, OverflowError, ValueError):
                waits.append(timedelta(seconds=Retry().parse_retry_after(answer.headers["retry-after"])))
                answer.close()
                raise requests.RequestException("the service asked for a wait")
        return answer

    requests.Session.request = watched  # type: ignore[method-assign]
