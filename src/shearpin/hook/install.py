"""This module installs and uninstalls the hook in the settings of a host, which is an interactive agent.

The reference is the tree that the agent's work is compared with.
"""

import os
import shutil
import stat
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from shearpin.core.errors import ShearpinError, UsageError
from shearpin.core.text import one_line
from shearpin.hook import checks, settings_file, slow_work
from shearpin.hook.command_line import HookCall, HookChecks
from shearpin.hook.deadline import run_until
from shearpin.hook.hook_judge import open_judge
from shearpin.hook.hosts import DEFAULT_TIMEOUT, HOSTS, Host
from shearpin.hook.person import refuse_agent
from shearpin.hook.reference import WatchedCheckout, locate_spec
from shearpin.hook.settings_file import BYTE_ORDER_MARK
from shearpin.hook.state import HookFolder, HookState
from shearpin.loop.workspace_setup import check_paths
from shearpin.system.files import remove, write_durably
from shearpin.system.git.repository import Repository

_SECONDS_FOR_FIRST_RUN = 20


@dataclass(frozen=True)
class Installation:
    host: str
    file: str
    changed: bool
    checks: list[str] = field(default_factory=list)
    folder: str = ""
    notes: list[str] = field(default_factory=list)


def install(host: Host, cwd: Path, done: tuple[str, ...], timeout: int | None) -> Installation:
    """Add the hook to the host's settings.

    If the hook is already installed, an empty `done` keeps its checks, and no `timeout` keeps its
    timeout.
    """
    repo = Repository.find_enclosing(cwd)
    # This call raises an error if the repository has no commit.
    repo.head()
    folder, path = HookFolder(repo.root), repo.root / host.settings_file
    refuse_agent(folder, "install")
    old_text = _read_settings(path, host)
    entry = settings_file.find_entry(old_text, host, "stop")
    subfolder = checks.choose_folder(repo.root, repo.root / repo.locate_subfolder(cwd), done)
    if done:
        hook_checks = HookChecks(done, subfolder)
    elif entry:
        hook_checks = entry.call.checks
    else:
        hook_checks = checks.find_checks(repo.root, subfolder)
    labels = _validate_checks(repo, hook_checks)
    if timeout is None:
        timeout = max(round(settings_file.get_timeout(entry, host)), 1) if entry else DEFAULT_TIMEOUT
    program = _choose_program()
    text = settings_file.add_entries(old_text, host, program, hook_checks, timeout)
    notes = _list_notes(host, text, program)
    if not host.reads_byte_order_mark:
        text = text.removeprefix(BYTE_ORDER_MARK)
    with folder.lock():
        # Load the state only so that a damaged one raises an error before anything is written.
        folder.load()
        if text != old_text:
            _write_settings(path, text)
        checkout, state = _accept_settings(folder, HookCall(host.name, checks=hook_checks))
        state = state._replace(checks={**state.checks, host.name: hook_checks})
        if entry is None:
            empty_parts = settings_file.list_empty_parts(old_text, host)
            state = state._replace(found_empty={**state.found_empty, host.name: empty_parts})
        checkout.save(state)
        notes += _run_checks_once(checkout, state, host, min(_SECONDS_FOR_FIRST_RUN, timeout))
    return Installation(host.name, str(path), text != old_text, labels, hook_checks.folder, notes)


def uninstall(host: Host, cwd: Path) -> Installation:
    root = Repository.find_enclosing(cwd).root
    folder, path = HookFolder(root), root / host.settings_file
    refuse_agent(folder, "uninstall")
    old_text = _read_settings(path, host)
    if not any(settings_file.list_entries(old_text, host)):
        return Installation(host.name, str(path), changed=False)
    with folder.lock():
        state = None
        with suppress(ShearpinError):
            state = folder.load()
        keep = state.found_empty.get(host.name, []) if state else []
        text = settings_file.remove_entries(old_text, host, keep)
        holds_nothing = "".join(text.split()) in ("{}", '{"version":1}')
        # `keep` lists the key paths that were already empty before the installation. The path `[]` stands for
        # the whole file.
        existed_before_install = [] in keep
        if holds_nothing and not existed_before_install and not path.is_symlink():
            path.unlink()
            with suppress(OSError):
                os.removedirs(path.parent)
        else:
            _write_settings(path, text)
        if state and list_installed_hosts(root):
            checkout, state = _accept_settings(folder, HookCall(host.name))
            checkout.save(
                state._replace(
                    checks={name: state.checks[name] for name in state.checks if name != host.name}
                )
            )
        else:
            remove(folder.path)
    return Installation(host.name, str(path), changed=True)


def list_installed_hosts(root: Path) -> list[Host]:
    hosts = []
    for host in HOSTS.values():
        with suppress(UsageError, OSError):
            if settings_file.find_entry(settings_file.read_settings(root / host.settings_file), host, "stop"):
                hosts.append(host)
    return hosts


def _read_settings(path: Path, host: Host) -> str:
    text = settings_file.read_settings(path)
    try:
        settings_file.parse_settings(text, host)
    except ValueError as error:
        raise UsageError(
            f"{path} cannot be parsed, so it was left as it is: {one_line(str(error))}"
        ) from None
    return text


def _write_settings(path: Path, text: str) -> None:
    """Write the file that `path` leads to, and keep its permissions."""
    target = Path(os.path.realpath(path))
    try:
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            write_durably(target, text.encode())
            return
        mode = stat.S_IMODE(target.stat().st_mode)
        if not mode & stat.S_IWUSR:
            raise UsageError(f"{path} is read-only, so it was left as it is")
        write_durably(target, text.encode(), mode)
        target.chmod(mode)
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}") from None


def _validate_checks(repo: Repository, hook_checks: HookChecks) -> list[str]:
    """Raise `UsageError` if the checks or the spec are wrong. Return the commands of the checks."""
    spec_file = locate_spec(repo.root, hook_checks.folder)
    spec = checks.load_spec_file(spec_file if spec_file.is_file() else None, hook_checks)
    check_paths(spec, repo, hook_checks.folder)
    return [check.run for check in (*spec.done, *spec.keep) if check.run]


def _choose_program() -> list[str]:
    """Return the words that start Shearpin.

    The bare name is best, since it works for a whole team. It is used only if it needs no active virtual environment.
    """
    script = Path(sys.argv[0]).absolute()
    if script.name != "shearpin":
        return [sys.executable, "-P", "-m", "shearpin"]
    on_path = shutil.which("shearpin")
    if (
        on_path
        and os.path.samefile(on_path, script)
        and not Path(on_path).parent.with_name("pyvenv.cfg").exists()
    ):
        return ["shearpin"]
    return [str(script)]


def _list_notes(host: Host, text: str, program: list[str]) -> list[str]:
    notes = []
    if program != ["shearpin"]:
        notes.append(f"The hook runs {program[0]}, so it works only on this machine.")
    settings = settings_file.parse_settings(text, host)
    if settings.get("disableAllHooks") is True:
        notes.append(f"{host.settings_file} has disableAllHooks, so no hook runs until you remove that.")
    if text.startswith(BYTE_ORDER_MARK) and not host.reads_byte_order_mark:
        notes.append(
            f"The file's byte-order mark was removed, since {host.title} cannot read a file that has one."
        )
    return notes


def _accept_settings(folder: HookFolder, call: HookCall) -> tuple[WatchedCheckout, HookState]:
    """Put the host's settings into the reference, so that no agent is blamed for the change to them."""
    checkout, state = slow_work.take_snapshot(folder, call, is_persons_work=not folder.has_open_turn())
    names = checkout.repo.list_tracked_names(HOSTS[call.host].settings_file)
    return checkout, state.edit_references(lambda tree: checkout.copy_files(names, state.seen, tree))


def _run_checks_once(checkout: WatchedCheckout, state: HookState, host: Host, seconds: float) -> list[str]:
    """Run the checks on the reference, and return a note for any problem. The agent's first stop reuses the results."""

    def run() -> None:
        spec = slow_work.load_spec(checkout, state, host.name)
        with open_judge(checkout, state, spec, state.checks[host.name].folder) as judge:
            for check in judge.judge_baseline().results:
                if check.unusable:
                    raise UsageError(f"`{one_line(check.command)}` {check.unusable}")

    try:
        run_until(time.time() + seconds, run)
    except TimeoutError:
        return [
            f"The checks take over {seconds} seconds, so their first full run is left to the agent's first change."
        ]
    except ShearpinError as error:
        return [f"Work cannot be judged until this is put right: {error}"]
    return []
