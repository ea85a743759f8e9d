"""The `doctor` command."""

import os
import platform
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import click

from shearpin.agents.choose import list_installed_acp_agents, list_installed_agents
from shearpin.cli.plain_output import json_option, print_json
from shearpin.core.errors import MachineError, ShearpinError
from shearpin.system import home, sandbox
from shearpin.system.git import runner
from shearpin.system.git.repository import Repository
from shearpin.system.process import live_runs, process_tree, sleep_inhibitor
from shearpin.system.process.keeper import Keeper
from shearpin.system.workspace import temp_dirs
from shearpin.views.lines import format_line, make_console

Level = Literal["ok", "note", "fail"]
_STYLES = {"ok": "green", "note": "yellow", "fail": "red"}


class DoctorRow(NamedTuple):
    name: str
    status: Level
    detail: str


@click.command("doctor")
@json_option
def command(as_json: bool) -> int:
    """Say what works on this machine. No model is called."""
    rows = [*_examine_machine(), *_examine_agents()]
    if as_json:
        print_json([row._asdict() for row in rows])
    else:
        console = make_console()
        for row in rows:
            status = (f"{row.status:<6}", _STYLES[row.status])
            console.print(format_line(status, f"{row.name:<12}", row.detail))
    if any(row.status == "fail" for row in rows):
        return MachineError.exit_code
    return 0


def _examine_machine() -> Iterator[DoctorRow]:
    yield DoctorRow("python", "ok", platform.python_version())
    yield _try("git", lambda: ".".join(map(str, runner.check_git_version())))
    yield _try("repository", _describe_repository, on_error="note")
    yield _try("state", _test_state_folder)
    yield _try("checkouts", lambda: str(temp_dirs.choose_base_folder()))
    yield _try("stopping", _test_stopping)
    yield from _examine_sandbox()
    if live_runs.is_latched():
        yield DoctorRow("latch", "note", "`stop --all` is in force; `shearpin release` lifts it")
    if inhibitor_argv := sleep_inhibitor.find_inhibitor():
        yield DoctorRow("stay awake", "ok", inhibitor_argv[0])
    else:
        yield DoctorRow("stay awake", "note", "no program was found that keeps this machine from sleeping")


def _examine_sandbox() -> Iterator[DoctorRow]:
    # If no sandbox works, `find_program` returns a string that says why.
    program = sandbox.find_program()
    if isinstance(program, str):
        yield DoctorRow("sandbox", "note", f"none: {program}")
        return
    if sys.platform == "darwin":
        yield DoctorRow("sandbox", "note", f"{program.kind} passes a short trial. {sandbox.UNTRIED_ON_MACOS}")
    else:
        yield DoctorRow("sandbox", "ok", f"{program.kind} works")
    offline_program = sandbox.find_program(closes_network=True)
    if isinstance(offline_program, str):
        yield DoctorRow("network", "note", f"a spec with `network` cannot run: {offline_program}")
    else:
        yield DoctorRow("network", "ok", "the sandbox starts with a closed network")


def _examine_agents() -> Iterator[DoctorRow]:
    agents = list_installed_agents(os.environ)
    for name, path, version in agents:
        if not path:
            yield DoctorRow(name, "note", "not installed")
        elif version:
            yield DoctorRow(name, "ok", f"{version}, {path}")
        else:
            yield DoctorRow(name, "note", f"does not answer, {path}")
    acp_agents = list_installed_acp_agents(os.environ)
    for name, path in acp_agents.items():
        yield DoctorRow(name, "ok", f"over ACP, {path}")
    if not acp_agents and not any(path for _, path, _ in agents):
        yield DoctorRow(
            "agent", "note", "none is installed; try `shearpin demo`, or name any command with --agent-cmd"
        )


def _try(name: str, describe: Callable[[], str], on_error: Level = "fail") -> DoctorRow:
    try:
        return DoctorRow(name, "ok", describe())
    except (ShearpinError, OSError) as error:
        return DoctorRow(name, on_error, str(error))


def _describe_repository() -> str:
    repo = Repository.find_enclosing(Path.cwd())
    return f"{repo.root} at {repo.head()[:7]}"


def _test_state_folder() -> str:
    os.makedirs(home.locate_state_folder(), mode=0o700, exist_ok=True)
    with tempfile.TemporaryFile(dir=home.locate_state_folder()) as file:
        os.write(file.fileno(), b"?")
    return home.locate_state_folder()


def _test_stopping() -> str:
    """Run a job that leaves an orphan process, and check that the keeper, which owns every job, kills the orphan."""
    output = bytearray()
    keeper = Keeper(is_stop_requested=lambda: False)
    try:
        script = ["/bin/sh", "-c", "sleep 5 & echo $!"]
        keeper.run(script, cwd=Path("/"), env={"PATH": os.defpath}, timeout=10, stdout=output.extend)
    finally:
        keeper.close()
    orphan = process_tree.identify(int(output))
    if orphan and process_tree.is_alive(orphan):
        raise MachineError("a process that a job left behind was not killed")
    if process_tree.is_on_linux():
        return "every descendant is killed"
    return "descendants are killed, except one that detaches and clears its environment at once"
