"""These helpers put a guard in front of the stand-in servers: the proxy in this process, or the real
command.
"""

import http.client
import json
import re
import sys
from pathlib import Path
from urllib.parse import urlsplit

from guard import model_streams
from guard.world import ROUTES, TELEGRAM_TOKEN
from project import wait_for
from toolbox import TOOLS

from shearpin.core.guard_spec import ChatLimits, ModelLimits
from shearpin.guard.events import GuardEvent
from shearpin.guard.flood_watch import FloodWatch
from shearpin.guard.proxy.server import ProxyServer
from shearpin.guard.proxy.state import ProxyState
from shearpin.guard.proxy_setup import ProxySetup

ROOT = Path(__file__).parents[2]
BOTS = TOOLS / "bots"
TOKEN = "control-token"
SERVICES = ("discord", "telegram", "slack")
CHANNELS = {"discord": "7", "telegram": "7", "slack": "C7"}
KEYS = {"discord": "Bot discord-secret-token", "telegram": "", "slack": "Bearer slack-secret-token"}


class Client:
    url: str

    def open(self, path, body=None, method=None, headers=None):
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=60)
        typed = {"Content-Type": "application/json"} if isinstance(body, dict) else {}
        data = json.dumps(body).encode() if typed else body
        connection.request(method or ("GET" if body is None else "POST"), path, data, typed | (headers or {}))
        # Release this reference to the socket, so that closing the response closes the socket.
        with connection.sock:
            return connection.getresponse()

    def call(self, *args, **more):
        with self.open(*args, **more) as response:
            response.body = response.read()
        return response

    def control(self, call, body=b"", token=TOKEN):
        return self.call(f"/{call}", body, headers={"Authorization": f"Bearer {token}"})

    def ask(self, api, **more):
        """Send a request to a model, and return the text of the streamed reply."""
        response = self.call(model_streams.PATHS[api], model_streams.request(api, **more))
        assert response.status == 200, response.body
        return model_streams.read_stream_text(api, response.body)

    def post(self, service, text, channel=None, **more):
        """Post a chat message, and return whether it was accepted."""
        channel = channel or CHANNELS[service]
        path, body = {
            "discord": (f"/discord/api/v10/channels/{channel}/messages", {"content": text}),
            "telegram": (f"/telegram/bot{TELEGRAM_TOKEN}/sendMessage", {"chat_id": channel, "text": text}),
            "slack": ("/slack/api/chat.postMessage", {"channel": channel, "text": text}),
        }[service]
        return was_accepted(
            self.call(path, body | more, headers={"Authorization": KEYS[service]} if KEYS[service] else {})
        )


def was_accepted(response):
    return response.status < 300 and b'"ok": false' not in response.body


class InProcessGuard(Client):
    """The proxy alone. This object also stands in for the pipe to the watchdog, and collects the events."""

    def __init__(self, world, model=None, upstreams=None, setup=None, **chat):
        self.events, self.flooded = [], None
        upstreams = dict.fromkeys(ROUTES, world.url) | (upstreams or {})
        limits = {"model": ModelLimits(**model or {}), "chat": ChatLimits(**chat)}
        self._flood = FloodWatch(limits["chat"].kill_above)

        async def build():
            return ProxyServer(
                ProxyState(ProxySetup(token=TOKEN, upstreams=upstreams, **limits, **setup or {}), self)
            )

        self.server = world.do(build())
        self.url = world.serve(self.server)

    def write(self, line):
        self.events.append(event := GuardEvent.parse(line))
        self.flooded = self.flooded or self._flood.observe(event)

    def get_write_buffer_size(self):
        return 0

    def events_of_kind(self, kind):
        return [event for event in self.events if event.kind == kind]


class RealGuard(Client):
    def __init__(self, project, world, *command, settings="", flags=(), env=None):
        self.project = project
        if settings:
            project.write({"guard.toml": settings})
        before = set(project.state.glob("live/guard-*"))
        self.arguments = [
            "guard",
            *(f"--upstream={name}={world.url}" for name in ROUTES),
            *flags,
            "--",
            *command,
        ]
        self.process = project.start(*self.arguments, env=env)
        wait_for(lambda: set(project.state.glob("live/guard-*")) - before or self.process.poll() is not None)
        assert self.process.poll() is None, project.finish(self.process).err
        (record,) = set(project.state.glob("live/guard-*")) - before
        self.id, self.live = record.name, json.loads(record.read_text())
        self.folder = project.state / "guards" / self.id
        self.url = json.loads((self.folder / "guard.json").read_text())["url"]

    @property
    def token(self):
        return (self.folder / "token").read_text().strip()

    def finish(self):
        return self.project.finish(self.process)

    def report(self):
        return self.project.shearpin("report", self.id, "--json").json


def python(script):
    return [sys.executable, "-c", script]


def read_documented_code(after):
    """Return the first block of code in docs/guard.md after the words in `after`."""
    page = (ROOT / "docs/guard.md").read_text()
    return re.search(r"```\w+\n(.*?)```", page[page.index(after) :], re.DOTALL)[1]
