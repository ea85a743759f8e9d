"""Records the total of `coverage report` and its kin, which print it rounded or not at all."""

from __future__ import annotations

from typing import Any


def attach(cmdline: Any, recording: Any) -> None:
    decide = cmdline.should_fail_under

    def should_fail_under(total: float, target: float, *rest: Any) -> Any:
        fails = decide(total, target, *rest)
        if recording.wanted():
            record = recording("coverage")
            record.write({"kind": "coverage", "total": total, "target": target if fails else None})
            record.close()
        return fails

    cmdline.should_fail_under = should_fail_under
