"""What routes share: the project, paging, and strict JSON."""

import json
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.responses import JSONResponse

from headwater.pages.rendering import link
from headwater.results.base import Listing
from headwater.web.backend import Backend
from headwater.web.worker import Worker

MAX_LIMIT = 500


class _AnyText(PathConvertor):
    regex = r"[\s\S]*"  # a table's name may hold a slash, or a newline


register_url_convertor("text", _AnyText())


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


@dataclass
class Paging:
    request: Request
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0
    limit: Annotated[int, Query(ge=1, le=MAX_LIMIT)] = 50

    @property
    def part(self) -> dict[str, Any]:
        return {"offset": self.offset, "limit": self.limit}

    def at(self, offset: int) -> str:
        path = self.request.scope["raw_path"].decode("latin-1")
        return link(path, **dict(self.request.query_params) | {"offset": offset or None})

    def about(self, total: int) -> dict[str, Any]:
        following = self.at(self.offset + self.limit) if self.offset + self.limit < total else None
        return {"page": self.part | {"total": total, "next": following}}

    def of(self, items: Listing[Any]) -> Json:
        return Json(items.to_dict() | self.about(items.total))


async def _worker(request: Request) -> Worker:
    worker: Worker = request.app.state.worker
    return worker


async def _project(request: Request) -> Backend:
    return (await _worker(request)).project


Page = Annotated[Paging, Depends()]
TheWorker = Annotated[Worker, Depends(_worker)]
TheProject = Annotated[Backend, Depends(_project)]
