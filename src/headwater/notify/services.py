"""Sends through apprise, and adds what each service needs beyond that.

A service is told by the plugin that takes its URL, since one may be written in several ways.
"""

import re
from datetime import timedelta
from typing import Any

import apprise
from apprise.plugins import jira, opsgenie

from headwater.model.incidents import Severity
from headwater.notify.message import Message
from headwater.notify.routing import ServiceLimits
from headwater.notify.web_requests import request

_TYPES = {None: "success", Severity.SOFT: "warning", Severity.HARD: "failure"}
_PRIORITIES = {Severity.SOFT: 3, Severity.HARD: 1}  # P3 is Opsgenie's "moderate", and P1 its "critical"
_ALERT_APIS = {"NotifyOpsgenie": opsgenie.OPSGENIE_API_LOOKUP, "NotifyJira": jira.JIRA_API_LOOKUP}  # alike, by region
_PAGERS = ("NotifyPagerDuty", "NotifySplunk", *_ALERT_APIS)
_LEAST_ROOM = 1024  # a smaller limit is that of one SMS, and carriers join those
_SLACK_SECTION = 2500  # of its 3,000 characters, since escapes count
_SLACK_INTERVAL = timedelta(seconds=1)


def limits_of(url: str) -> ServiceLimits:
    kinds = set(map(_kind, _services(url)))
    return ServiceLimits(not kinds.isdisjoint(_PAGERS), _SLACK_INTERVAL * ("NotifySlack" in kinds))


def send(url: str, message: Message) -> str | None:
    """Gives why it failed, if it did."""
    if not (services := _services(url)):
        return "apprise does not know this kind of URL, or a part of it is missing"
    failures = [_page(url, each, message) if _kind(each) in _PAGERS else _notify(each, message) for each in services]
    return next(filter(None, failures), None)


def _services(url: str) -> list[Any]:
    """Several URLs may be written as one. If any is wrong, there are none."""
    # Its own icons would be fetched from another host by whoever reads the message.
    asset = apprise.AppriseAsset(
        app_id="Headwater", app_desc="Headwater", app_url="", image_url_mask="", image_url_logo=""
    )
    services = apprise.Apprise(asset=asset)
    return list(services) if services.add(url) else []


def _kind(service: Any) -> str:
    return type(service).__name__


def _page(url: str, service: Any, message: Message) -> str | None:
    """Each alert has the id of its incident, so that the end of that resolves just the one."""
    for thread in message.threads:
        if _kind(service) in _ALERT_APIS:
            failure = _through_alert_api(url, service, thread, message)
        else:
            if _kind(service) == "NotifyPagerDuty":
                service.action, service.dedup = "map", thread
            else:
                service.entity_id = thread
            failure = _notify(service, message)
        if failure:
            return failure
    return None


def _through_alert_api(url: str, service: Any, thread: str, message: Message) -> str | None:
    """Jira's API cannot raise a priority, so an incident that turns hard gets a new alert in place of its first."""
    hardened = f"{thread}-hard"
    action = service.mapping[_TYPES[message.severity]] if service.action == "map" else service.action
    if action == "close":
        return _close(service, thread, message) or (_close(service, hardened, message) if message.hardened else None)
    service.alias = hardened if message.event == "hardened" else thread
    if message.severity and not re.search(r"[?&;]priority=\w", url, re.IGNORECASE):
        service.priority = _PRIORITIES[message.severity]
    return _notify(service, message) or (_close(service, thread, message) if service.alias == hardened else None)


def _close(service: Any, alias: str, message: Message) -> str | None:
    """apprise closes only what it remembers having opened, and it remembers nothing from one process to the next."""
    return request(
        "POST",
        f"{_ALERT_APIS[_kind(service)][service.region_name]}/{alias}/close",
        params={"identifierType": "alias"},
        headers={"Authorization": f"GenieKey {service.apikey}"},
        json={"source": "Headwater", "note": f"{message.title}\n{message.text}"},
        verify=service.verify_certificate,
    )


def _notify(service: Any, message: Message) -> str | None:
    sent = apprise.Apprise(service).notify(
        _fitted(message, service), message.title, _TYPES[message.severity], body_format="text"
    )
    return None if sent else "the service refused it, or could not be reached"


def _fitted(message: Message, service: Any) -> str:
    """apprise knows each service's limit, but unless its URL says otherwise sends more, which is then refused."""
    if _kind(service) == "NotifyWorkflows":  # Teams takes 28 KB, and breaks a line only at a blank one
        return message.text.replace("\n", "\n\n")
    if service.overflow_mode != "upstream":
        return message.text
    room = _SLACK_SECTION if getattr(service, "use_blocks", False) else max(service.body_maxlen, _LEAST_ROOM)
    return message.within(room - len(f"{message.title}\r\n"))  # some put the title in the body
