"""This module writes and reads the arguments of `shearpin hook answer`, which an interactive agent (the host) runs."""

from collections.abc import Sequence
from typing import NamedTuple

from shearpin.hook.hosts import EVENT_KINDS, EventKind

SUBCOMMAND = ["hook", "answer"]


class HookChecks(NamedTuple):
    done: tuple[str, ...] = ()
    """The commands. Without any, the checks are those of `loop.toml`."""
    folder: str = ""
    """Where the checks run, relative to the root of the repository."""


class HookCall(NamedTuple):
    host: str
    kind: EventKind = "stop"
    checks: HookChecks = HookChecks()

    def list_arguments(self) -> list[str]:
        arguments = [*SUBCOMMAND, self.host]
        if self.kind != "stop":
            arguments += ["--event", self.kind]
        if self.checks.folder:
            arguments += ["--folder", self.checks.folder]
        for command in self.checks.done:
            arguments += ["--done", command]
        return arguments


def parse_call(arguments: Sequence[str]) -> HookCall:
    """Read the arguments after `hook answer`. An unknown option is ignored, since a later release may have written it."""
    host, *rest = arguments or [""]
    pairs = list(zip(rest[::2], rest[1::2], strict=False))
    options = dict(pairs)
    kind = next((kind for kind in EVENT_KINDS.values() if kind == options.get("--event")), None)
    done = tuple(value for name, value in pairs if name == "--done")
    return HookCall(host, kind or "stop", HookChecks(done, options.get("--folder", "")))
