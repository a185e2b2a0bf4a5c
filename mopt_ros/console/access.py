"""Access control for the console: same-origin checks, and a login by token."""

from __future__ import annotations

import hashlib
import hmac
import ipaddress
import re
from urllib.parse import parse_qs

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mopt_ros.errors import InputError

TOKEN_VARIABLE = "MOPT_CONSOLE_TOKEN"
MIN_TOKEN_CHARACTERS = 16

_MAX_FORM_BYTES = 4096
_REMEMBERED_S = 30 * 24 * 3600
_HEADERS = {
    # NiceGUI and Vue need inline and evaluated scripts. Nothing loads from anywhere else.
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_FORM = """<!doctype html><html lang="en"><title>MoPT console</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>form {{max-width: 24em; margin: 20vh auto; display: grid; gap: .7em; padding: 1em}}
body, input, button {{font: 20px sans-serif}} input, button {{padding: .6em}}</style>
<form method="post" action="/"><h1>MoPT console</h1><label for="token">{}</label>
<input id="token" name="token" type="password" required autofocus><button>Open</button></form>"""


def check_token(host: str, token: str) -> None:
    """InputError if the token is short, or missing for an address that others can reach."""
    if not token and not _is_loopback(host):
        raise InputError(
            f"others can reach {host}, so it needs a token: set {TOKEN_VARIABLE} to a secret of "
            f"{MIN_TOKEN_CHARACTERS} characters or more"
        )
    if token and len(token) < MIN_TOKEN_CHARACTERS:
        raise InputError(f"{TOKEN_VARIABLE} needs {MIN_TOKEN_CHARACTERS} characters or more")


class AccessMiddleware:
    """ASGI middleware that guards the whole application, WebSocket and static files included."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app = app
        self._token_digest = _digest(token) if token else ""
        # Cookies ignore ports, so two consoles on one machine need a name each.
        self._cookie = f"mopt_console_{_digest(self._token_digest)[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on, or refuse it."""

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        connection = HTTPConnection(scope)
        foreign = self._foreign(connection)
        if not foreign and self._admits(connection.cookies.get(self._cookie, "")):
            return await self.app(scope, receive, send_guarded)
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": 1008})
        refusal = PlainTextResponse(foreign, 403) if foreign else await self._log_in(scope, receive)
        return await refusal(scope, receive, send_guarded)

    def _foreign(self, connection: HTTPConnection) -> str:
        """Why the request is another site's; empty if it is not."""
        headers = connection.headers
        host = headers.get("host", "").lower()
        # A site can point its own name at this machine. It then still lacks the token's cookie.
        if not self._token_digest and not _is_loopback(re.sub(r":\d+$", "", host).strip("[]")):
            return "Without a token, the console answers only to localhost and loopback addresses."
        origin = headers.get("origin", f"http://{host}").lower()
        link = connection.scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
        own = link or headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if not own or origin not in (f"http://{host}", f"https://{host}"):
            return "Other sites cannot use the console."
        return ""

    def _admits(self, digest: str) -> bool:
        return not self._token_digest or hmac.compare_digest(
            digest.encode(), self._token_digest.encode()
        )

    async def _log_in(self, scope: Scope, receive: Receive) -> Response:
        request = Request(scope, receive)
        if request.method != "POST":
            return HTMLResponse(_FORM.format("Enter the console's token."), 401)
        form = b""
        async for chunk in request.stream():
            form += chunk
            if len(form) > _MAX_FORM_BYTES:
                return PlainTextResponse("That is too long for a token.", 413)
        token = parse_qs(form.decode(errors="replace")).get("token", [""])[0].strip()
        if not self._admits(_digest(token)):
            return HTMLResponse(_FORM.format("That is not the token. Try again."), 401)
        response = RedirectResponse("/", 303)
        response.set_cookie(
            self._cookie, self._token_digest, _REMEMBERED_S, httponly=True, samesite="lax"
        )
        return response


def _digest(token: str) -> str:
    """The token's SHA-256, which the cookie holds. It outlives a restart, so pages reconnect."""
    return hashlib.sha256(f"mopt console {token}".encode(errors="replace")).hexdigest()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
