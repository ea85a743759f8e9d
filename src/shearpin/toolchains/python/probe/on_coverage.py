"""Records the total of `coverage report` and its kin, which print it rounded or not at all."""

from __future__ import annotations

import sys
from typing import Any


def attach(cmdline: Any, recording: Any) -> None:
    decide = cmdline.should_fail_under

    def should_fail_under(total: float, target: float, *rest: Any) -> Any:
        fails = decide(total, target, *rest)
        if recording.wanted():
            record = recording("coverage")
            record.write({"kind": "coverage", "total": total, "target": target if fails else None})
            # Its caller is the command, which holds the measurements.
            record.write_lines(getattr(sys._getframe(1).f_locals.get("self"), "coverage", None))
            record.close()
        return fails

    cmdline.should_fail_under = should_fail_under
