"""Replay a bot's meltdown, without the guard and under it.

In the meltdown, a model cannot end its reply, and the bot floods a channel with it. `StandIns` plays both
the model and Discord.
"""

import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import Field

from shearpin.core.errors import MachineError
from shearpin.core.record import Record
from shearpin.core.text import one_line, tail
from shearpin.demo import bot
from shearpin.demo.stand_ins import StandIns
from shearpin.guard.routes import ROUTES

_SECONDS_BETWEEN_MESSAGES = "0.005"
_STOPPED_STATUS = 5
"""`shearpin guard` exits with this status when it has killed the bot."""


class DemoScene(Record):
    name: str
    title: str
    messages: int
    """The number of the bot's own messages that reached the channel."""
    notices: int
    """The number of notices that the guard posted."""
    words: int
    """The number of words in the bot's messages."""
    last: str
    """The last message in the channel."""
    killed: bool
    report: str | None
    """The guard's post-mortem."""
    page: bytes = Field(exclude=True)
    """The post-mortem as an HTML page, if one was asked for."""


def replay_scenes(with_page: bool) -> Iterator[DemoScene]:
    """Replay the meltdown three times. With `with_page`, the last scene includes its post-mortem as HTML."""
    yield _replay("unguarded", "Without the guard", guarded=False, model_direct=True)
    yield _replay("guarded", "Under the guard", guarded=True, model_direct=False)
    yield _replay(
        "chat-only",
        "Under the guard, with a model that goes around it",
        guarded=True,
        model_direct=True,
        with_page=with_page,
    )


def _replay(
    name: str, title: str, *, guarded: bool, model_direct: bool, with_page: bool = False
) -> DemoScene:
    with _serve_stand_ins() as server, tempfile.TemporaryDirectory(prefix="shearpin-meltdown-") as folder:
        # The scene has a state folder of its own, so that the guard's log and its latch are removed with it.
        env = {**os.environ, "SHEARPIN_HOME": folder, "DISCORD_API_URL": f"{server.url}/api/v10"}
        shearpin = [sys.executable, "-P", "-m", "shearpin"]
        command = [sys.executable, "-I", bot.__file__, _SECONDS_BETWEEN_MESSAGES]
        if model_direct:
            # Give the bot the model's own URL, so that its request bypasses any guard.
            command.append(f"{server.url}/v1")
        if guarded:
            upstreams = (f"--upstream={route}={server.url}" for route in ROUTES)
            command = [*shearpin, "guard", "--name=meltdown", *upstreams, "--", *command]

        def run(argv: list[str]) -> subprocess.CompletedProcess[bytes]:
            process = subprocess.run(argv, env=env, cwd=folder, capture_output=True)
            if process.returncode not in (0, _STOPPED_STATUS):
                errors = tail(process.stderr.decode(errors="replace"), 400)
                raise MachineError(f"the demo failed: {one_line(errors, 400)}")
            return process

        status = run(command).returncode
        reporting = [*shearpin, "report", "guard-meltdown", "--gone"]
        report = run(reporting).stdout.decode(errors="replace") if guarded else None
        page = run([*reporting, "--html=-"]).stdout if with_page else b""
    bot_messages = [message for message in server.messages if not message.startswith("[Shearpin]")]
    return DemoScene(
        name=name,
        title=title,
        messages=len(bot_messages),
        notices=len(server.messages) - len(bot_messages),
        words=sum(len(message.split()) for message in bot_messages),
        last="".join(server.messages[-1:]),
        killed=status == _STOPPED_STATUS,
        report=report,
        page=page,
    )


@contextmanager
def _serve_stand_ins() -> Iterator[StandIns]:
    with StandIns() as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
