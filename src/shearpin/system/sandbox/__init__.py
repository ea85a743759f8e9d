"""The sandbox: what a job may see and write, where bubblewrap works. It has no part in making checkouts."""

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

__all__ = ["Sandbox", "choose", "obstacle"]


def obstacle() -> str | None:
    """Why there can be no sandbox on this machine, or None if there can."""
    if sys.platform != "linux":
        return "it needs Linux"
    if not (program := shutil.which("bwrap")):
        return "bubblewrap is not installed"
    if error := mounts.try_to_start([program, *mounts.arguments([Mount(Path("/tmp"), "hide")]), "--"]):
        return f"bubblewrap does not work here ({error})"
    return None


def choose(spec: Spec, repo: Repository, plan: CopyPlan) -> tuple[Sandbox | None, str | None]:
    """The sandbox that the spec asks for or, where `auto` finds none, a notice that says why."""
    if spec.sandbox == "off":
        return None, None
    if not (why := obstacle()):
        return plan_sandbox(os.path.abspath(shutil.which("bwrap") or "bwrap"), spec, repo, plan), None
    if spec.sandbox == "on":
        raise MachineError(f'sandbox = "on", but {why}; mend that, or use --sandbox auto to run without one')
    return (
        None,
        f"No sandbox: {why}. Only the agent's own limits confine it, and nothing confines the checks.",
    )
