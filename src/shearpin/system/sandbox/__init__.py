"""This package limits what a job, such as a check or the agent, may see, write and reach.

`programs` finds bubblewrap on Linux, and Seatbelt or `srt` on macOS. `policy` decides what holds for a whole run, and
`confinement` applies that to one workspace. `rule_confinement` does so on macOS, from the same list of mounts. The
package does not make workspaces.
"""

import sys

from shearpin.core.errors import MachineError
from shearpin.core.spec import Spec
from shearpin.system.git.repository import Repository
from shearpin.system.sandbox.policy import Sandbox, plan_sandbox
from shearpin.system.sandbox.programs import find_program
from shearpin.system.workspace.copy_plan import CopyPlan

__all__ = ["UNTRIED_ON_MACOS", "Sandbox", "choose", "find_obstacle", "find_program"]

UNTRIED_ON_MACOS = (
    "Shearpin's sandbox for macOS has been tested only on Linux: no Mac had run it before this release"
)


def find_obstacle() -> str | None:
    """Return why this machine cannot have a sandbox, or None if it can."""
    program = find_program()
    return program if isinstance(program, str) else None


def choose(spec: Spec, repo: Repository, copy_plan: CopyPlan) -> tuple[Sandbox | None, str | None]:
    """Return the sandbox that the spec asks for, and a notice if `auto` finds none or the sandbox is unproven."""
    closes_network = spec.network is not None
    if spec.sandbox == "off" and not closes_network:
        return None, None
    program = find_program(closes_network=closes_network)
    if not isinstance(program, str):
        notice = None
        if sys.platform == "darwin":
            notice = f"{UNTRIED_ON_MACOS}. If it gets in the way, use --sandbox off."
        return plan_sandbox(program, spec, repo, copy_plan), notice
    if closes_network:
        raise MachineError(
            f"`network` needs the sandbox, but {program}; fix that, or remove `network` to run with an open one"
        )
    if spec.sandbox == "on":
        raise MachineError(
            f'sandbox = "on", but {program}; fix that, or use --sandbox auto to run without one'
        )
    notice = (
        f"No sandbox: {program}. Only the agent's own limits confine it, and nothing confines the checks."
    )
    return None, notice
