"""This module defines Shearpin's exceptions.

A missed goal is a result, not an exception. An exception means a broken spec or machine, and its message
says what to do next.
"""


class ShearpinError(Exception):
    """The base of every error that Shearpin raises on purpose."""

    exit_code = 6


class UsageError(ShearpinError):
    """The command line or the spec is wrong. No agent was started."""

    exit_code = 2


class MachineError(ShearpinError):
    """The agent, a check or the machine is unusable."""


class NewerFormatError(MachineError):
    """A newer release of Shearpin wrote something that this release cannot read. The file is not damaged."""


class StoppedError(ShearpinError):
    """Work outside a run, such as `shearpin judge`, was stopped, or `shearpin stop --all` forbids it to start."""

    exit_code = 5


class Interrupted(Exception):
    """A request to stop interrupted a turn or a check. The driver catches this exception and records the stop."""
