"""A bot's meltdown, replayed without the guard and under it."""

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

_PAUSE = "0.005"


class DemoScene(Record):
    name: str
    title: str
    messages: int
    """Of the bot's own, that reached the channel."""
    notices: int
    words: int
    last: str
    """The last message in the channel."""
    killed: bool
    report: str | None
    """The guard's post-mortem."""
    page: bytes = Field(exclude=True)
    """The same as a page, if that was asked for."""


def acts(with_page: bool) -> Iterator[DemoScene]:
    """Only the last can have a page."""
    yield _play("unguarded", "Without the guard", guarded=False, model_direct=True)
    yield _play("guarded", "Under the guard", guarded=True, model_direct=False)
    yield _play(
        "chat-only",
        "Under the guard, with a model that goes around it",
        guarded=True,
        model_direct=True,
        with_page=with_page,
    )


def _play(name: str, title: str, *, guarded: bool, model_direct: bool, with_page: bool = False) -> DemoScene:
    with _serving() as world, tempfile.TemporaryDirectory(prefix="shearpin-meltdown-") as folder:
        # A state folder of its own, so that its latch and its log go with it.
        env = {**os.environ, "SHEARPIN_HOME": folder, "DISCORD_API_URL": f"{world.url}/api/v10"}
        shearpin = [sys.executable, "-P", "-m", "shearpin"]
        command = [sys.executable, "-I", bot.__file__, _PAUSE, *[f"{world.url}/v1"] * model_direct]
        if guarded:
            upstreams = (f"--upstream={route}={world.url}" for route in ROUTES)
            command = [*shearpin, "guard", "--name=meltdown", *upstreams, "--", *command]

        def run(argv: list[str]) -> subprocess.CompletedProcess[bytes]:
            done = subprocess.run(argv, env=env, cwd=folder, capture_output=True)
            if done.returncode not in (0, 5):
                said = tail(done.stderr.decode(errors="replace"), 400)
                raise MachineError(f"the demo failed: {one_line(said, 400)}")
            return done

        status = run(command).returncode
        reporting = [*shearpin, "report", "guard-meltdown"]
        report = run(reporting).stdout.decode(errors="replace") if guarded else None
        page = run([*reporting, "--html=-"]).stdout if with_page else b""
    own = [message for message in world.messages if not message.startswith("[Shearpin]")]
    return DemoScene(
        name=name,
        title=title,
        messages=len(own),
        notices=len(world.messages) - len(own),
        words=sum(len(message.split()) for message in own),
        last="".join(world.messages[-1:]),
        killed=status == 5,
        report=report,
        page=page,
    )


@contextmanager
def _serving() -> Iterator[StandIns]:
    with StandIns() as world:
        threading.Thread(target=world.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield world
        finally:
            world.shutdown()
