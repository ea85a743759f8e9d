"""This hook records the total of `coverage report` and similar commands, which print it rounded or not at all."""

from __future__ import annotations

import sys
from typing import Any


def attach(cmdline: Any, recording_class: Any) -> None:
    """Wrap `should_fail_under` in the module `coverage.cmdline`, because that function is given the exact total."""
    original = cmdline.should_fail_under

    def should_fail_under(total: float, target: float, *rest: Any) -> Any:
        fails = original(total, target, *rest)
        if recording_class.is_wanted():
            recording = recording_class("coverage")
            recording.write({"kind": "coverage", "total": total, "target": target if fails else None})
            # Get the measurements from the calling frame, whose `self` is coverage.py's command object.
            recording.write_lines(getattr(sys._getframe(1).f_locals.get("self"), "coverage", None))
            recording.close()
        return fails

    cmdline.should_fail_under = should_fail_under
