"""What keeps other web sites away from the app, and the app away from other hosts."""

import ipaddress
import os
import re
from collections.abc import Sequence
from fnmatch import fnmatch
from urllib.parse import urlsplit

import gradio as gr
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

# Gradio's routes that would fetch an address, or run a program, for whoever asks.
UNUSED_ROUTES = re.compile(r"/gradio_api/(proxy=|file[=/](?:/*https?:|//)|process_recording)", re.IGNORECASE)
COLAB_HOSTS = (
    "*.colab.dev",
    "*.googleusercontent.com",
    "*.colab-user-runtimes.internal",
    "*.codatalab-user-runtimes.internal",
)


def is_loopback(host: str) -> bool:
    """Return whether a host name or address means this machine."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def _hostname(address: str) -> str:
    try:
        return urlsplit(address if "//" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""


class Guard:
    """Another site can make a browser send a request here, but cannot hide its origin or borrow a loopback name."""

    def __init__(self, app: ASGIApp, blocks: gr.Blocks, allowed_hosts: Sequence[str]) -> None:
        self.app, self.blocks, self.allowed_hosts = app, blocks, allowed_hosts

    def _is_ours(self, host: str) -> bool:
        """Whether a name leads here: loopback, the share link, or a proxy that the user has named."""
        blocks = self.blocks
        proxies = [
            _hostname(address) for address in (blocks.share_url, blocks.root_path) if address and "//" in address
        ]
        patterns = [*proxies, *self.allowed_hosts, *(COLAB_HOSTS if "COLAB_RELEASE_TAG" in os.environ else ())]
        return is_loopback(host) or any(fnmatch(host, pattern.lower()) for pattern in patterns)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host, origin = _hostname(headers.get("host", "")), headers.get("origin")
        if is_loopback(getattr(self.blocks, "server_name", None) or "localhost") and not self._is_ours(host):
            return "This app answers on loopback only. Behind a proxy, name the proxy in allowed_hosts or --allow-host."
        if origin and scope["method"] != "GET" and headers.get("sec-fetch-site") != "same-origin":
            known = host, _hostname(headers.get("x-forwarded-host", ""))
            if not (_hostname(origin) and _hostname(origin) in known) and not self._is_ours(_hostname(origin)):
                return "This app takes no requests from other web sites."
        return "This app fetches no address." if UNUSED_ROUTES.search(scope["path"]) else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        if refusal := self._refusal(scope):
            return await PlainTextResponse(refusal, 403)(scope, receive, send)
        if is_loopback(_hostname(Headers(scope=scope).get("host", ""))):  # compressing takes longer than sending
            scope["headers"][:] = [header for header in scope["headers"] if header[0] != b"accept-encoding"]
        await self.app(scope, receive, send)
