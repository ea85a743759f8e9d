import os
import platform
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import click

from shearpin.agents.choose import installed
from shearpin.cli.plain_output import as_json, print_json
from shearpin.core.errors import MachineError, ShearpinError
from shearpin.system import home, sandbox
from shearpin.system.git import runner
from shearpin.system.git.repository import Repository
from shearpin.system.process import live_runs, process_tree, sleep_inhibitor
from shearpin.system.process.keeper import Keeper
from shearpin.system.workspace import temp_dirs
from shearpin.views.lines import console, line

Level = Literal["ok", "note", "fail"]
_STYLES = {"ok": "green", "note": "yellow", "fail": "red"}


class DoctorRow(NamedTuple):
    name: str
    status: Level
    detail: str


@click.command("doctor")
@as_json
def command(as_json: bool) -> int:
    """Say what works on this machine. No model is called."""
    rows = list(_examine())
    if as_json:
        print_json([row._asdict() for row in rows])
    else:
        console().print(
            *(line((f"{r.status:<6}", _STYLES[r.status]), f"{r.name:<12}", r.detail) for r in rows), sep="\n"
        )
    return 6 if any(row.status == "fail" for row in rows) else 0


def _examine() -> Iterator[DoctorRow]:
    yield DoctorRow("python", "ok", platform.python_version())
    yield _tried("git", lambda: ".".join(map(str, runner.checked_version())))
    yield _tried("repository", _repository, "note")
    yield _tried("state", _state)
    yield _tried("checkouts", lambda: str(temp_dirs.base()))
    yield _tried("stopping", _stopping)
    why = sandbox.obstacle()
    yield (
        DoctorRow("sandbox", "note", f"none: {why}")
        if why
        else DoctorRow("sandbox", "ok", "bubblewrap works")
    )
    if live_runs.is_latched():
        yield DoctorRow("latch", "note", "`stop --all` is in force; `shearpin release` lifts it")
    inhibitor = sleep_inhibitor.inhibitor()
    yield (
        DoctorRow("stay awake", "ok", inhibitor[0])
        if inhibitor
        else DoctorRow("stay awake", "note", "no way was found")
    )
    agents = installed(os.environ)
    for name, path, version in agents:
        yield DoctorRow(
            name,
            "ok" if version else "note",
            f"{version or 'does not answer'}, {path}" if path else "not installed",
        )
    if not any(path for _, path, _ in agents):
        yield DoctorRow(
            "agent", "note", "none is installed; try `shearpin demo`, or name any command with --agent-cmd"
        )


def _tried(name: str, attempt: Callable[[], str], otherwise: Level = "fail") -> DoctorRow:
    try:
        return DoctorRow(name, "ok", attempt())
    except (ShearpinError, OSError) as error:
        return DoctorRow(name, otherwise, str(error))


def _repository() -> str:
    repo = Repository.around(Path.cwd())
    return f"{repo.root} at {repo.head()[:7]}"


def _state() -> str:
    os.makedirs(home.home(), mode=0o700, exist_ok=True)
    with tempfile.TemporaryFile(dir=home.home()) as file:
        os.write(file.fileno(), b"?")
    return home.home()


def _stopping() -> str:
    """Have a keeper clear up after a job that leaves an orphan."""
    output, keeper = bytearray(), Keeper(lambda: False)
    try:
        script = ["/bin/sh", "-c", "sleep 5 & echo $!"]
        keeper.run(script, cwd=Path("/"), env={"PATH": os.defpath}, timeout=10, stdout=output.extend)
    finally:
        keeper.close()
    if (orphan := process_tree.identify(int(output))) and process_tree.is_alive(orphan):
        raise MachineError("a process that a job left behind was not killed")
    if process_tree.on_linux():
        return "every descendant is killed"
    return "descendants are killed, except one that detaches and clears its environment at once"
