"""This package limits what a job, such as a check or the agent, may see and write. It needs bubblewrap.

`policy` decides what holds for a whole run, and `confinement` applies that to one workspace. The package
takes no part in making workspaces.
"""

import os
import shutil
import sys
from pathlib import Path

from shearpin.core.errors import MachineError
from shearpin.core.spec import Spec
from shearpin.system.git.repository import Repository
from shearpin.system.sandbox import mounts
from shearpin.system.sandbox.mounts import Mount
from shearpin.system.sandbox.policy import Sandbox, plan_sandbox
from shearpin.system.workspace.copy_plan import CopyPlan

__all__ = ["Sandbox", "choose", "find_obstacle"]


def find_obstacle() -> str | None:
    """Return why this machine cannot have a sandbox, or None if it can."""
    if sys.platform != "linux":
        return "it needs Linux"
    program = shutil.which("bwrap")
    if not program:
        return "bubblewrap is not installed"
    if error := mounts.try_to_start([program, *mounts.build_arguments([Mount(Path("/tmp"), "hide")]), "--"]):
        return f"bubblewrap does not work here ({error})"
    return None


def choose(spec: Spec, repo: Repository, copy_plan: CopyPlan) -> tuple[Sandbox | None, str | None]:
    """Return the sandbox that the spec asks for, and a notice that says why if `auto` finds none."""
    if spec.sandbox == "off":
        return None, None
    reason = find_obstacle()
    if not reason:
        return plan_sandbox(os.path.abspath(shutil.which("bwrap") or "bwrap"), spec, repo, copy_plan), None
    if spec.sandbox == "on":
        raise MachineError(
            f'sandbox = "on", but {reason}; fix that, or use --sandbox auto to run without one'
        )
    notice = f"No sandbox: {reason}. Only the agent's own limits confine it, and nothing confines the checks."
    return None, notice
