"""Shearpin loops a coding agent toward a goal that a machine can check, and keeps the loop honest."""

# `__getattr__` below imports each name on first use, so that `stop` and helper processes start fast. The imports
# here are only for type checkers, which treat `TYPE_CHECKING` as true. It is defined by hand to avoid
# importing `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from shearpin.agents.protocol import Agent, Launch, Quota, Setback, Transcript, Turn
    from shearpin.api import audit, judge, load, run
    from shearpin.auditing.results import Audit, Fault
    from shearpin.core.errors import MachineError, ShearpinError, UsageError
    from shearpin.core.events import Event
    from shearpin.core.findings import Finding
    from shearpin.core.spec import Spec
    from shearpin.core.summary import Run
    from shearpin.core.usage import Usage
    from shearpin.core.verdict import Judgement
    from shearpin.subagent.check import Handoff, handoff

__all__ = [
    "Agent",
    "Audit",
    "Event",
    "Fault",
    "Finding",
    "Handoff",
    "Judgement",
    "Launch",
    "MachineError",
    "Quota",
    "Run",
    "Setback",
    "ShearpinError",
    "Spec",
    "Transcript",
    "Turn",
    "Usage",
    "UsageError",
    "audit",
    "handoff",
    "judge",
    "load",
    "run",
]
_NAMES_BY_MODULE = {
    "agents.protocol": ("Agent", "Launch", "Quota", "Setback", "Transcript", "Turn"),
    "api": ("audit", "judge", "load", "run"),
    "auditing.results": ("Audit", "Fault"),
    "core.errors": ("MachineError", "ShearpinError", "UsageError"),
    "core.events": ("Event",),
    "core.findings": ("Finding",),
    "core.spec": ("Spec",),
    "core.summary": ("Run",),
    "core.usage": ("Usage",),
    "core.verdict": ("Judgement",),
    "subagent.check": ("Handoff", "handoff"),
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    for module_name, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"shearpin.{module_name}"), name)
    raise AttributeError(f"module 'shearpin' has no attribute {name!r}")
