"""The recordings show people, so only the holder of the printed link may see them."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, since an SSH tunnel may change it
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The page is at /?token=T, and all that it loads is under /T/. A cookie would also go to other local ports."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        objection = self._objection(Request(scope)) if scope["type"] == "http" else None
        await (PlainTextResponse(objection, 403) if objection else self._app)(scope, receive, send_guarded)

    def _objection(self, request: Request) -> str | None:
        host, path = request.headers.get("host", ""), request.scope["path"]
        if not _LOOPBACK.fullmatch(host):
            return "This page answers only at 127.0.0.1 and localhost."
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return "This page does not answer other sites."
        given = request.query_params.get("token", "") if path == "/" else path.removeprefix("/").partition("/")[0]
        if not secrets.compare_digest(given.encode(), self._token.encode()):
            return "Open the whole link that `mmptrack review` printed. Each start prints a new one."
        return None
