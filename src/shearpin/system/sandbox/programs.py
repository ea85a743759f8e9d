"""This module finds a program that can confine jobs on this machine, by trying it."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Literal, NamedTuple

from shearpin.core.errors import UsageError
from shearpin.system.network.gate_command import BUBBLEWRAP_OPTIONS, build_gate_command
from shearpin.system.sandbox import mounts, seatbelt, srt
from shearpin.system.sandbox.mounts import Mount
from shearpin.system.sandbox.path_rules import PathRule

Kind = Literal["bubblewrap", "Seatbelt", "srt"]
_PROGRAM_NAMES: dict[Kind, str] = {"bubblewrap": "bwrap", "Seatbelt": seatbelt.PROGRAM, "srt": "srt"}
# This fails unless the job can write in its first folder, cannot write in the second, and cannot read the file.
_TRIAL = 'touch "$1/a" && ! touch "$2/a" 2> /dev/null && ! grep -qs secret "$3"'
# This script opens a terminal and kills a child, as tests and agents do. It checks that the least usual rules
# of the Seatbelt profile still allow such work.
_ORDINARY_WORK = "import os, subprocess; os.openpty(); subprocess.Popen(['/bin/sleep', '9']).kill()"


class SandboxProgram(NamedTuple):
    kind: Kind
    path: str


def find_program(*, closes_network: bool = False) -> SandboxProgram | str:
    """Return the first program that works, or else why there is none."""
    obstacles = []
    for kind in _list_candidates(closes_network):
        if not (path := shutil.which(_PROGRAM_NAMES[kind])):
            obstacles.append(f"{kind} is not installed")
            continue
        program = SandboxProgram(kind, os.path.abspath(path))
        try_program = _try_bubblewrap if kind == "bubblewrap" else _try_rules
        if not (error := try_program(program, closes_network)):
            return program
        obstacles.append(f"{kind} does not work here ({error})")
    return ", and ".join(obstacles) or "it needs Linux or macOS"


def _list_candidates(closes_network: bool) -> list[Kind]:
    if chosen := os.environ.get("SHEARPIN_SANDBOX"):
        kinds = [kind for kind in _PROGRAM_NAMES if kind.lower() == chosen.lower()]
        if not kinds:
            raise UsageError(
                f"SHEARPIN_SANDBOX is {chosen!r}; set it to bubblewrap, seatbelt or srt, or unset it"
            )
        return kinds
    if sys.platform == "linux":
        return ["bubblewrap"]
    if sys.platform != "darwin":
        return []
    # `srt` cannot open only some ports on loopback, which `network` needs.
    return ["Seatbelt"] if closes_network else ["Seatbelt", "srt"]


def _try_bubblewrap(program: SandboxProgram, closes_network: bool) -> str | None:
    options = mounts.build_arguments([Mount(Path("/tmp"), "hide")])
    if not closes_network:
        return mounts.try_to_start([program.path, *options, "--"])
    command = [program.path, *BUBBLEWRAP_OPTIONS, *options, "--"]
    return mounts.try_to_start(build_gate_command([], Path(os.devnull), command, has_namespace=True))


def _try_rules(program: SandboxProgram, closes_network: bool) -> str | None:
    """Check that the program starts with each kind of rule, and that it enforces them."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = mounts.resolve_path(temporary)
        writable, protected, secret = folder / "open", folder / "open/protected", folder / "open/secret"
        protected.mkdir(parents=True)
        secret.write_text("secret")
        rules = [PathRule(writable, "write"), PathRule(protected, "read"), PathRule(secret, "none")]
        job = ["/bin/sh", "-c", _TRIAL, "sh", str(writable), str(protected), str(secret)]
        if program.kind == "Seatbelt":
            services = seatbelt.UsersServices(ports=[1], sockets=[secret]) if closes_network else None
            command = [program.path, "-p", seatbelt.build_profile(rules, services)]
            ordinary_job = [sys.executable, "-IS", "-c", _ORDINARY_WORK]
            return mounts.try_to_run([*command, *job]) or mounts.try_to_run([*command, *ordinary_job])
        settings = srt.build_settings(rules, is_network_closed=closes_network)
        command = srt.build_command(program.path, settings, folder / "srt", job)
        return mounts.try_to_run(build_gate_command([], Path(os.devnull), command, has_namespace=False))
