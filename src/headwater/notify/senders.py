"""Sends a message. A failure is told without the channel's URL, which holds its credentials."""

import hmac
import json
import time
from base64 import b64decode, b64encode

from headwater.config.operations import Channel
from headwater.config.settings import expand
from headwater.model.errors import HeadwaterError, require
from headwater.notify.message import Message
from headwater.notify.routing import Refusal, ServiceLimits


def limits_of(channel: Channel) -> ServiceLimits:
    if not channel.url:
        return ServiceLimits()
    try:
        require("notify", "apprise")
        from headwater.notify import services

        return services.limits_of(expand(channel.url))
    except HeadwaterError:  # sending will say what is wrong
        return ServiceLimits()


def send(channel: Channel, message: Message) -> Refusal | None:
    try:
        require("notify", "apprise")
        from headwater.notify import services
        from headwater.notify.web_requests import noting_retry_after

        with noting_retry_after() as waits:
            if channel.webhook:
                failure = _post(expand(channel.webhook), expand(channel.secret or ""), message)
            else:
                failure = services.send(expand(channel.url or ""), message)
    except HeadwaterError as error:
        return Refusal(f"{error.message}: {error.hint}")
    if failure and waits:
        return Refusal.for_a_while(max(waits))
    return Refusal(failure) if failure else None


def beat(url: str) -> str | None:
    try:
        require("notify", "apprise")
        from headwater.notify.web_requests import request

        return request("GET", expand(url))
    except HeadwaterError as error:
        return f"{error.message}: {error.hint}"


def _post(url: str, secret: str, message: Message) -> str | None:
    """Signed as Standard Webhooks lays down."""
    from headwater.notify.web_requests import request

    told = {name: getattr(message, name) for name in ("key", "event", "title", "text", "link", "incidents")}
    body, at = json.dumps(told).encode(), str(int(time.time()))
    try:
        key = b64decode(secret.removeprefix("whsec_")) if secret.startswith("whsec_") else secret.encode()
    except ValueError:
        return "its secret begins with whsec_, but the rest is not base64"
    signature = b64encode(hmac.digest(key, f"{message.key}.{at}.".encode() + body, "sha256")).decode()
    headers = {"webhook-id": message.key, "webhook-timestamp": at, "webhook-signature": f"v1,{signature}"}
    return request("POST", url, data=body, headers=headers | {"content-type": "application/json"})
