"""This module has the live page's routes. Only the empty page and a helper script are served without the secret.

The address that `serve` prints holds a key, which the page exchanges once for the secret. `access.py` explains both.
"""

import asyncio
import errno
import logging
import os
import socket
import time
from collections.abc import Callable
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler
from markupsafe import Markup
from pydantic import ValidationError

from shearpin.core.errors import ShearpinError, UsageError
from shearpin.core.text import one_line
from shearpin.system import home
from shearpin.web import actions, overview, parts, rendering
from shearpin.web.access import Access, find_foreign_header
from shearpin.web.catalogue import Catalogue
from shearpin.web.rendering import Part
from shearpin.web.report_process import ReportProcess

_POLL_SECONDS = 0.25
_FIRST_VIEW_SECONDS = 0.03
"""The first view waits only this long for runs that are still unread. The page then asks for the rest."""
_LONGEST_WAIT_SECONDS = 25
_SHARED_KEY_SECONDS = 600
"""A key that the page hands out expires, because it travels by clipboard or chat and may never be used."""
_PUBLIC_PATHS = ("/", "/holder/worker.js")
"""The holder is a script that keeps the secret in the browser's memory, so that it outlives a reload of the page."""
_DIFF_ROUTE = "/api/{name}/diffs/{kind:turn|consent}-{work:[0-9]{1,9}(?:-[0-9]{1,9})?}"
"""This matches `/api/RUN/diffs/turn-3` for turn 3, and `/api/RUN/diffs/turn-3-2` for that turn's attempt 2."""
_MAX_DIGITS = 9
_HEADERS = {
    # A browser's cache is a file, so nothing may be stored.
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class PageServer:
    def __init__(self, port: int) -> None:
        try:
            self._sockets = _listen(port)
        except OSError as error:
            problem = os.strerror(error.errno or 0)
            raise UsageError(
                f"port {port} cannot be used ({problem}); give another --port, or none"
            ) from None
        self.port: int = self._sockets[0].getsockname()[1]
        self._access, self._catalogue, self._reports = Access(), Catalogue(), ReportProcess()
        # Prepare the first view now, so that it is ready when the address is opened.
        overview.load_overview(self._catalogue).render()

    def make_address(self) -> str:
        return f"http://127.0.0.1:{self.port}/?key={self._access.make_key()}"

    def run(self) -> None:
        """Serve until SIGINT or SIGTERM."""
        app = web.Application(middlewares=[self._admit])
        app.on_response_prepare.append(_add_headers)
        app.router.add_get("/", self._open_page, allow_head=False)
        app.router.add_get("/holder/worker.js", _send_holder)
        app.router.add_get("/api/overview", self._send_overview)
        app.router.add_get("/api/{name}/report", self._send_report)
        app.router.add_get("/api/{name}/present", _send_present)
        app.router.add_get(_DIFF_ROUTE, self._send_diff)
        app.router.add_post("/api/keys", self._send_key)
        app.router.add_post("/api/{name}/actions", _act)
        # Any local process can send a malformed request, which must not fill the terminal.
        logging.getLogger("aiohttp.server").disabled = not os.environ.get("SHEARPIN_DEBUG")
        web.run_app(
            app,
            sock=self._sockets,
            print=None,
            access_log=None,
            handler_cancellation=True,
            shutdown_timeout=0.1,
        )

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        headers = request.headers
        if problem := find_foreign_header(headers.get("Host", ""), headers.get("Origin")):
            return _refuse(403, problem)
        is_public = request.path in _PUBLIC_PATHS and request.method == "GET"
        if not is_public and not self._access.is_authorised(headers.get("Authorization", "")):
            return _refuse(401, "This needs the secret. Open a new address from `shearpin serve`.")
        try:
            return await handler(request)
        except ValidationError as error:
            return _refuse(400, f"The request is malformed: {one_line(error.errors()[0]['msg'])}")
        except (ShearpinError, OSError) as error:
            return _refuse(409, str(error))

    async def _open_page(self, request: web.Request) -> web.Response:
        """With an unused key, send the secret and the first view. Otherwise the page's script looks for the secret."""
        if "key" not in request.query:
            return _send_page(401, access="unknown")
        if "prefetch" in request.headers.get("Sec-Purpose", ""):
            # A browser that loads an address while it is being typed must not use the key up.
            return _refuse(503, "This address is not loaded in advance.")
        secret = self._access.exchange_key(request.query["key"])
        if secret is None:
            return _send_page(403, access="used")
        part = await asyncio.to_thread(overview.load_overview, self._catalogue, seconds=_FIRST_VIEW_SECONDS)
        return _send_page(200, access="granted", secret=secret, view=part.render(), version=part.version)

    async def _send_overview(self, request: web.Request) -> web.Response:
        limit = request.query.get("limit", "")[:_MAX_DIGITS]
        number = int(limit) if limit.isdecimal() else overview.INITIAL_ENTRIES_PER_GROUP
        return await _send_when_changed(request, partial(overview.load_overview, self._catalogue, number))

    async def _send_report(self, request: web.Request) -> web.Response:
        name = _find_name(request)
        if not request.query.get("seen"):
            # This is the page's first request. Start the process that renders reports while the journal is
            # read here.
            self._reports.keep_ready()
        return await _send_when_changed(request, partial(parts.load_report, self._reports, name))

    async def _send_diff(self, request: web.Request) -> web.Response:
        # The work is a turn's number, which the number of one of its attempts may follow.
        numbers = map(int, request.match_info["work"].split("-"))
        arguments: list[str | int] = [_find_name(request), request.match_info["kind"], *numbers]
        return web.json_response({"html": await asyncio.to_thread(self._reports.render, "diff", *arguments)})

    async def _send_key(self, _request: web.Request) -> web.Response:
        return web.json_response({"key": self._access.make_key(_SHARED_KEY_SECONDS)})


def _listen(port: int) -> list[socket.socket]:
    """Listen on both loopback addresses.

    Browsers and `ssh -L` try `::1` first for `localhost`. If the server left that address free, a job could
    listen on it at the same port, and would be sent the key.
    """
    sockets = [socket.create_server(("127.0.0.1", port))]
    try:
        sockets.append(socket.create_server(("::1", sockets[0].getsockname()[1]), family=socket.AF_INET6))
    except OSError as error:
        # Any other error means that this machine has no `::1`, so no job can listen there either.
        if error.errno == errno.EADDRINUSE:
            sockets[0].close()
            raise
    return sockets


def _send_page(status: int, access: str, secret: str = "", view: str = "", version: str = "") -> web.Response:

    page = rendering.render_shell(access=access, secret=secret, view=Markup(view), version=version)
    return web.Response(status=status, text=page, content_type="text/html")


async def _send_holder(_request: web.Request) -> web.Response:
    return web.Response(text=rendering.read_static("holder.js"), content_type="text/javascript")


async def _send_present(request: web.Request) -> web.Response:
    return await _send_when_changed(request, partial(parts.load_activity, _find_name(request)))


async def _send_when_changed(request: web.Request, load: Callable[[], Part]) -> web.Response:
    """Answer once a part differs from the version that the page has. With no page open, nothing is polled."""
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while time.monotonic() < deadline:
        part = await asyncio.to_thread(load)
        if part.version != request.query.get("seen"):
            return web.json_response({"version": part.version, "html": await asyncio.to_thread(part.render)})
        await asyncio.sleep(_POLL_SECONDS)
    return web.json_response({})


async def _act(request: web.Request) -> web.Response:
    action = actions.ActionRequest.model_validate_json(await request.read())
    return web.json_response(
        {"message": await asyncio.to_thread(actions.carry_out, _find_name(request), action)}
    )


def _find_name(request: web.Request) -> str:
    """Return the id that a request names.

    It must exactly match an existing id, since it becomes part of a path and of a command line.
    """
    name = request.match_info["name"]
    if name not in home.list_ids(home.classify_id(name)) or name.startswith("-"):
        raise UsageError(f"There is no run {one_line(name, 80)}.")
    return name


def _refuse(status: int, message: str) -> web.Response:
    return web.json_response({"message": message}, status=status)


async def _add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS | {"Content-Security-Policy": rendering.make_policy()})
