"""What keeps other web sites away from the app, and turns errors into one line for the page."""

import ipaddress
from typing import Any

from pydantic import ValidationError
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from eqyolo.errors import EqyoloError

from .scheduler import Crowded
from .shelf import Forgotten

PAGE_POLICY = (
    "default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
REPORT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'; frame-ancestors 'self'"
)
STATUS = {Crowded: 429, Forgotten: 410}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


class Guard:
    """Another site can make a browser send a request here, but cannot add a header or borrow a loopback name."""

    def __init__(self, app: ASGIApp, local: bool) -> None:
        self.app, self.local = app, local

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = (
                    REPORT_POLICY if scope["path"].startswith("/audits/") else PAGE_POLICY
                )
                headers["X-Content-Type-Options"] = "nosniff"
                headers["Cross-Origin-Resource-Policy"] = "same-origin"
                headers["Cache-Control"] = "no-cache"
            await send(message)

        answer = self.app
        if self.local and not is_loopback(request.url.hostname or ""):
            answer = JSONResponse(
                {"error": "This app answers on loopback only. To share it, start it with --host."}, 403
            )
        elif request.method == "POST" and "x-visitor" not in request.headers:
            answer = JSONResponse({"error": "A POST needs the header X-Visitor."}, 403)
        await answer(scope, receive, send_with_policy)


def _refused(request: Request, error: EqyoloError) -> Response:
    return JSONResponse({"error": str(error), "kind": type(error).__name__}, STATUS.get(type(error), 400))


def _invalid(request: Request, error: ValidationError) -> Response:
    first = error.errors()[0]
    return JSONResponse({"error": f"{' '.join(map(str, first['loc'])) or 'Request'}: {first['msg']}."}, 400)


ERROR_HANDLERS: dict[Any, Any] = {
    EqyoloError: _refused,
    ValidationError: _invalid,
    ClientDisconnect: lambda request, error: Response(status_code=400),
}
