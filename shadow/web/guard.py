"""Middleware that checks the token, refuses cross-site requests and sets the security headers."""

import re
import time
from typing import Any
from urllib.parse import quote, unquote_plus

from litestar import Request
from litestar.datastructures import MutableScopeHeaders
from litestar.enums import ScopeType
from litestar.response.base import ASGIResponse
from litestar.types import ASGIApp, Message, Receive, Scope, Send
from msgspec.json import encode

from shadow.errors import InputError
from shadow.masking import mask
from shadow.web.access import Access

PUBLIC = ("/healthz", "/readyz", "/sign-in", "/sign-out", "/style.css")
FOR_PROGRAMS = ("/api/", "/metrics", "/healthz", "/readyz")
HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
    "img-src data:; frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}
AnyRequest = Request[Any, Any, Any]


def guarded(app: ASGIApp, access: Access) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableScopeHeaders.from_message(message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["type"] != ScopeType.HTTP:
            return await app(scope, receive, send)
        try:
            refusal = _refusal(Request(scope), access)
        except InputError:
            refusal = _refuse(503, "The server cannot read its token. Check server.token.")
        return await (refusal or app)(scope, receive, send_with_headers)

    return guard


def _refusal(request: AnyRequest, access: Access) -> ASGIResponse | None:
    headers, path, reading = request.headers, request.scope["path"], request.method in ("GET", "HEAD")
    if not access.answers_to(headers.get("host", "")):
        return _refuse(421, "This server answers to localhost. For another name, set server.token or allowed_hosts.")
    same_origin = _is_same_origin(request)
    follows_a_link = reading and headers.get("sec-fetch-dest") == "document"
    if same_origin is False and not follows_a_link:
        return _refuse(403, "Another site may not use this server.")

    scheme, _, token = headers.get("authorization", "").partition(" ")
    bearer = scheme.lower() == "bearer" and access.is_token(token)
    session = access.session(request.cookies.get(cookie_name(request), ""), time.time())
    request.scope.setdefault("state", {}).update(signed_in=bearer or bool(session), session=session)
    # A browser sends its cookie whoever asks, so a write has to show that one of our pages did.
    if bearer or path in PUBLIC or (reading and access.open_to_read) or (session and (reading or same_origin)):
        return None
    if path.startswith(FOR_PROGRAMS):
        return _refuse(401, "Send the token, as the header 'Authorization: Bearer TOKEN'.")
    return ASGIResponse(status_code=303, headers={"location": sign_in_address(request)})


def cookie_name(request: AnyRequest) -> str:
    """A browser sends a host's cookies to all of its ports, so two dashboards on one host need two names."""
    port = re.search(r":([0-9]{1,5})$", request.headers.get("host", ""))
    return f"shadow_session_{port[1]}" if port else "shadow_session"


def this_page(request: AnyRequest) -> str:
    """Give the address to come back to. A form posts to an address under that of its page."""
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    if request.method not in ("GET", "HEAD"):
        return "/" + path.split("/")[1]
    return f"{path}?{query}" if query else path


def sign_in_address(request: AnyRequest) -> str:
    # Someone may have pasted a card number into the search for a payment.
    back = this_page(request)
    back = back if mask(text := unquote_plus(back)) == text else request.scope["path"]
    return f"/sign-in?next={quote(back, safe='', errors='replace')}"


def _is_same_origin(request: AnyRequest) -> bool | None:
    """None if no page asked: a program did, or someone typed the address."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site:
        return None if site == "none" else site == "same-origin"
    # Browsers leave that header out over plain HTTP to another machine.
    return None if origin is None else origin.partition("://")[2] == request.headers.get("host")


def _refuse(status: int, message: str) -> ASGIResponse:
    headers = {"www-authenticate": "Bearer"} if status == 401 else {}
    return ASGIResponse(
        body=encode({"error": message}), status_code=status, headers=headers, media_type="application/json"
    )
