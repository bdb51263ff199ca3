"""The pages, each with the address of its JSON twin, and the forms on them."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from headwater.model.errors import UsageError
from headwater.model.incidents import Incident
from headwater.model.lineage import Node
from headwater.model.runs import job_of
from headwater.model.triage import Order
from headwater.pages.drawing import MOST_TABLES, draw
from headwater.pages.rendering import link, render
from headwater.results.lineage import LineageResult
from headwater.results.tables import Health
from headwater.web.api import Depth, Last, Status
from headwater.web.backend import Backend
from headwater.web.dependencies import Page, TheProject, TheWorker
from headwater.web.errors import RefusedError
from headwater.web.guard import cookie_name
from headwater.web.tokens import Role, Tokens

router = APIRouter(include_in_schema=False)
_CHARTS, _RECENT, _PATH_DEPTH, _DRAWN_EDGES = 24, 6, 4, 5000
_SESSION_SECONDS = 30 * 86400


async def _form(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


Form = Annotated[dict[str, str], Depends(_form)]


def _page(request: Request, template: str, twin: str, /, **values: Any) -> Response:
    shared = {"role": request.state.role, "now": datetime.now(UTC), "twin": f"/api/v1{twin}"}
    return HTMLResponse(render(template, **shared, **values).encode(errors="replace"))


@router.get("/")
def inbox(worker: TheWorker, page: Page, status: Status = "open", table: str | None = None) -> Response:
    project, is_inbox = worker.project, (status, table) == ("open", None)
    order: Order = "gravest" if status == "open" else "newest"
    incidents = project.incidents(True, table, status=None if status == "all" else status, order=order, **page.part)
    has_room = is_inbox and incidents.total < _RECENT
    return _page(
        page.request,
        "inbox",
        link("/inbox", **page.part) if is_inbox else link("/incidents", status=status, table=table, **page.part),
        overview=project.overview(),
        incidents=incidents,
        recent=project.incidents(status="resolved", order="newest", limit=_RECENT) if has_room else (),
        status=status,
        page=page,
        scanning=worker.is_scanning,
        problems=worker.problems.values(),
    )


@router.get("/incidents/{id}")
def incident(request: Request, project: TheProject, id: int) -> Response:
    explained = project.explain(id)
    path = _path(project, explained.incident)
    return _page(
        request,
        "incident",
        link("/incidents", id),
        explained=explained,
        alerts=project.alerts(id, limit=50),
        node=path and path.node,
        drawing=path and path.node and draw(path, bool(path.node.column)),
        to_lineage=lambda node: link("/lineage", node=node),
    )


def _path(project: Backend, incident: Incident) -> LineageResult | None:
    """From the column where it began, or failing that from its table."""
    cause = incident.root_cause
    table = next((each for each in (cause.table, *incident.tables) if not job_of(each)), cause.table)
    for node in [f"{table}.{column}" for column in cause.columns if len(cause.columns) == 1] + [table]:
        with suppress(UsageError):
            if (found := project.lineage(node, depth=_PATH_DEPTH, as_scanned=True)).edges:
                return found
    return None


@router.post("/incidents/{id}/mark")
def mark(project: TheProject, id: int, form: Form) -> Response:
    project.mark(id, form.get("mark", ""), by=form.get("by", ""))
    return RedirectResponse(link("/incidents", id), 303)


@router.post("/incidents/{id}/assignee")
def assign(project: TheProject, id: int, form: Form) -> Response:
    project.assign(id, form.get("assignee"), by=form.get("by", ""))
    return RedirectResponse(link("/incidents", id), 303)


@router.post("/incidents/{id}/comments")
def comment(project: TheProject, id: int, form: Form) -> Response:
    project.comment(id, form.get("text", ""), by=form.get("by", ""))
    return RedirectResponse(f"{link('/incidents', id)}#timeline", 303)


@router.get("/tables")
def tables(project: TheProject, page: Page, q: str = "", health: Health | None = None) -> Response:
    found, twin = (
        project.tables(search=q, health=health, worst_first=True, **page.part),
        link("/tables", q=q, health=health, **page.part),
    )
    return _page(page.request, "tables", twin, tables=found, q=q, health=health, page=page)


@router.get("/tables/{name:text}")
def table(project: TheProject, page: Page, name: str, column: str = "", last: Last = 90) -> Response:
    page.limit = _CHARTS
    about, series = project.table(name), project.metrics(name, column or None, last=last, at_a_glance=True, **page.part)
    commits = project.commits(name, limit=8) if about.tables[0].is_lake else None
    shown = {"about": about, "series": series, "commits": commits, "column": column, "last": last, "page": page}
    return _page(page.request, "table", link("/tables", name), **shown)


@router.get("/profile")
def profile(request: Request, worker: TheWorker, table: str) -> Response:
    return _page(request, "profile", link("/profile", table=table), profile=worker.profile(table))


@router.get("/lineage")
def lineage(request: Request, worker: TheWorker, node: str = "", depth: Depth = 2, columns: bool = False) -> Response:
    worker.read_lineage()
    found = worker.project.lineage(node or None, depth=depth, as_scanned=True)
    columns = columns or bool(found.node and found.node.column)
    drawing = draw(found, columns) if node or len(found.edges) < _DRAWN_EDGES else None
    is_too_large = drawing is None or (not node and drawing.hidden)
    return _page(
        request,
        "lineage",
        link("/lineage", node=node, depth=depth if node else None),
        found=found,
        drawing=drawing,
        starts=worker.project.tables(worst_first=True, limit=MOST_TABLES) if is_too_large else (),
        watched=found.node and found.health.get(Node(found.node.table)),
        node=node,
        depth=depth,
        columns=columns,
        to_lineage=lambda node: link("/lineage", node=node, depth=depth, columns="true" if columns else None),
    )


def _activity(page: Page, view: str, items: object) -> Response:
    return _page(page.request, "activity", link(f"/{view}", **page.part), view=view, items=items, page=page)


@router.get("/jobs")
def jobs(project: TheProject, page: Page) -> Response:
    return _activity(page, "jobs", project.jobs(**page.part))


@router.get("/scans")
def scans(project: TheProject, page: Page) -> Response:
    return _activity(page, "scans", project.scans(**page.part))


@router.get("/alerts")
def alerts(project: TheProject, page: Page) -> Response:
    return _activity(page, "alerts", project.alerts(**page.part))


@router.get("/breakers")
def breakers(project: TheProject, page: Page) -> Response:
    return _activity(page, "breakers", project.breakers(newest_first=True, **page.part))


@router.post("/scans")
def scan(worker: TheWorker) -> Response:
    worker.scan_soon()
    return RedirectResponse("/", 303)


@router.get("/reliability")
def reliability(request: Request, project: TheProject, days: int = 30) -> Response:
    return _page(request, "reliability", link("/reliability", days=days), report=project.report(days), days=days)


@router.get("/login")
def sign_in_by_link(request: Request, token: str = "") -> Response:
    return sign_in(request, {"token": token})


@router.post("/login")
def sign_in(request: Request, form: Form) -> Response:
    """The redirect takes the token out of the address bar."""
    tokens: Tokens = request.app.state.tokens
    role, target = tokens.role_of(form.get("token", "").strip()), form.get("next", "/")
    if role is None or role is Role.INGEST:
        raise RefusedError(401, "that token is not valid", "open the link that `headwater serve` printed")
    response = RedirectResponse(target if re.fullmatch(r"/(?![/\\])[!-~]*", target) else "/", 303)
    is_secure = request.app.state.https_host == request.url.hostname
    response.set_cookie(cookie_name(request), tokens.session(role), _SESSION_SECONDS, httponly=True, secure=is_secure)
    return response


@router.post("/logout")
def sign_out(request: Request) -> Response:
    response = RedirectResponse("/", 303)
    response.delete_cookie(cookie_name(request))
    return response
