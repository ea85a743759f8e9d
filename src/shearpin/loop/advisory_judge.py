"""This module lets the agent run `shearpin judge` during its turn, as advice.

Before each turn, the supervisor leaves a copy of the run's criteria in the exchange folder, which it
shares with the agent. The command reads the criteria from there, and does all of its work in that folder.
It runs as one of the agent's own processes. The supervisor never reads what the command writes, so the
command cannot alter the run.
"""

import json
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from shearpin.agents.protocol import Turn
from shearpin.core.consent.given import find_runnable_reference
from shearpin.core.errors import MachineError
from shearpin.core.record import Record
from shearpin.core.spec import Check, Spec
from shearpin.core.state import RunState
from shearpin.judging.boundaries import user_rules
from shearpin.system.files import remove
from shearpin.system.workspace.workspace import Workspace

_CRITERIA_FILE = "criteria.json"
# The launcher uses the supervisor's own Python and import paths, so that neither the agent's PATH nor a module
# of the project can get in the way.
_BOOT = "import sys; sys.path[:] = {paths!r}; from shearpin.cli.main import main; main()"


class RunCriteria(Record):
    """What a run's judge decides by, without the held-out tests and the exam."""

    run: str
    spec: Spec
    reference: str
    """The commit whose tests and checks the boundaries protect."""
    root: Path
    """The root of the agent's checkout."""
    cwd: Path
    """The folder of that checkout in which the checks run."""
    exam_files: Sequence[str]
    """The exam's files that the agent has been given. They are no part of its work."""


def install(state: RunState, workspace: Workspace, turn: Turn, exam_files: Sequence[str]) -> None:
    """Write the run's criteria, and a `shearpin` command, into the exchange folder. `state` must be redacted."""
    criteria = RunCriteria(
        run=turn.run,
        spec=_adapt_spec(state.spec, workspace),
        reference=find_runnable_reference(state).commit,
        root=workspace.root,
        cwd=workspace.cwd,
        exam_files=exam_files,
    )
    (turn.exchange / _CRITERIA_FILE).write_text(json.dumps(criteria.model_dump(), default=str))
    boot = _BOOT.format(paths=[path for path in sys.path if os.path.isabs(path)])
    command = shlex.join(["env", f"SHEARPIN_PROMPT={turn.prompt}", sys.executable, "-I", "-c", boot])
    turn.launcher.write_bytes(os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n'))
    turn.launcher.chmod(0o755)


def find_criteria() -> RunCriteria | None:
    """Return the run's criteria if this process is in an agent's turn, and in that agent's checkout."""
    prompt = os.environ.get("SHEARPIN_PROMPT")
    if not prompt or not (path := Path(prompt).with_name(_CRITERIA_FILE)).is_file():
        return None
    try:
        criteria = RunCriteria.model_validate(json.loads(path.read_bytes()))
    except ValueError:
        raise MachineError(f"{path} has been altered, so the judge can give no advice in this turn") from None
    if not Path.cwd().is_relative_to(criteria.root):
        return None
    return criteria


@contextmanager
def use_scratch_folders() -> Iterator[None]:
    """Keep this process's state and workspaces in the exchange folder, where every agent may write."""
    scratch = Path(tempfile.mkdtemp(prefix="judge-", dir=Path(os.environ["SHEARPIN_PROMPT"]).parent))
    os.environ.update(SHEARPIN_HOME=str(scratch / "state"), SHEARPIN_WORK=str(scratch))
    try:
        yield
    finally:
        remove(scratch)


def _adapt_spec(spec: Spec, workspace: Workspace) -> Spec:
    """Return the checks and the boundaries, with paths that work from the agent's checkout."""
    done = [_adapt_check(check, workspace) for check in spec.done if not check.hidden]
    keep = [_adapt_check(check, workspace) for check in spec.keep if not check.hidden]
    if not done and not keep:
        # The judge needs a check. The boundaries apply even if all of the run's checks are held out.
        done = [Check(run="true")]
    keys: dict[str, Any] = {
        "goal": spec.goal,
        "done": done,
        "keep": keep,
        "setup": spec.setup and workspace.localise_paths(spec.setup),
        "source": spec.source and workspace.localise_paths(spec.source),
        "carry": spec.carry,
        "plan": spec.plan,
        "budget": spec.budget,
        "forbid": [
            _adapt_path(name, workspace) if user_rules.is_rule_file(name) else name for name in spec.forbid
        ],
    }
    if spec.measure:
        # The advisory judge runs no benchmark, but it needs `measure` to apply the rules that protect the
        # benchmark.
        keys["measure"] = spec.measure.model_copy(update={"held_out": None, "hidden": None})
    for key in ("protect", "only", "unlock"):
        keys[key] = [workspace.localise_paths(pattern) for pattern in getattr(spec, key)]
    return Spec.model_validate(keys)


def _adapt_check(check: Check, workspace: Workspace) -> Check:
    if not check.run:
        return check
    matches = check.matches and _adapt_path(check.matches, workspace)
    return check.model_copy(update={"run": workspace.localise_paths(check.run), "matches": matches})


def _adapt_path(entry: str, workspace: Workspace) -> str:
    """Return a relative path for a file of the project, and an absolute one for any other."""
    users_folder = workspace.origin / workspace.folder
    path = Path(os.path.normpath(users_folder / os.path.expanduser(entry)))
    if (
        path.is_relative_to(workspace.origin)
        and (workspace.root / path.relative_to(workspace.origin)).exists()
    ):
        return os.path.relpath(path, users_folder)
    return str(path)
