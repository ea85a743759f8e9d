"""Records what unittest's text runner runs, which is also the runner behind Django's `manage.py test`."""

from __future__ import annotations

import contextlib
import os
import sys
import traceback
from typing import Any

OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addSubTest": "",
}


def attach(module: Any, recording: Any) -> None:
    plain_run = module.TextTestRunner.run

    def run(runner: Any, test: Any) -> Any:
        if not recording.wanted():
            return plain_run(runner, test)
        record = recording("unittest")
        recorder, make_result = Recorder(record.write), runner._makeResult
        with contextlib.suppress(Exception):
            recorder.collect(test)
        runner._makeResult = lambda: recorder.listen(make_result())
        try:
            result = plain_run(runner, test)
            record.write({"kind": "end", "complete": not getattr(result, "shouldStop", False)})
            return result
        finally:
            del runner._makeResult
            record.close()

    module.TextTestRunner.run = run


class Recorder:
    def __init__(self, write: Any) -> None:
        self.write = write
        self.waiting: dict[str, dict[str, Any]] = {}
        self.failed: set[str] = set()

    def collect(self, suite: Any) -> None:
        self.waiting = {test.id(): describe(test) for test in flatten(suite)}
        self.write(*({**event, "status": "not-run"} for event in self.waiting.values()))

    def listen(self, result: Any) -> Any:
        for name, status in OUTCOMES.items():
            if hasattr(result, name):
                setattr(result, name, self.relay(getattr(result, name), status))
        return result

    def relay(self, method: Any, status: str) -> Any:
        def relayed(test: Any, *args: Any, **named: Any) -> Any:
            with contextlib.suppress(Exception):
                if status:
                    self.note(test, status, args[0] if args and status == "failed" else None)
                else:
                    self.note(args[0], "failed" if args[1] else "passed", args[1])
            return method(test, *args, **named)

        return relayed

    def note(self, test: Any, status: str, error: Any) -> None:
        outcome = {"status": status, **(failure(error) if status == "failed" else {})}
        kind = type(test).__name__
        if kind == "_SubTest":
            # A test with a failed or skipped subtest gets no outcome of its own.
            parent = describe(test.test_case)
            name = f"{parent['name']} {test._subDescription()}"
            self.write({**parent, **outcome, "name": name, "key": None, "parent": parent["key"]})
            if status != "passed":
                self.note(test.test_case, "failed" if error else "passed", error)
        elif kind == "_ErrorHolder":
            # Its id is like `setUpClass (module.Class)`, and it stands for the tests that then do not run.
            scope = test.id().partition("(")[2].rstrip(")") + "."
            held = [key for key in self.waiting if key.startswith(scope) and test.id().startswith("setUp")]
            self.write(*({**self.waiting.pop(key), **outcome} for key in held))
            if error and not held:
                self.write({**outcome, "kind": "error", "name": test.id()})
        elif test.id() not in self.failed:
            self.waiting.pop(test.id(), None)
            if status == "failed":
                self.failed.add(test.id())
            self.write({**describe(test), **outcome, "kind": "broken" if kind == "_FailedTest" else "test"})


def flatten(suite: Any) -> list[Any]:
    tests = getattr(suite, "_tests", None)
    if isinstance(tests, list):
        return [test for member in tests for test in flatten(member)]
    return [suite] if hasattr(suite, "id") else []


def describe(test: Any) -> dict[str, Any]:
    event = {"kind": "test", "key": test.id(), "name": test.id()}
    owner, method = type(test), getattr(test, "_testMethodName", "")
    if owner.__module__ == "unittest.loader":
        # A module that failed to import, or that skipped itself.
        stems = [os.path.join(os.path.abspath(folder), *method.split(".")) for folder in sys.path]
        files = (stem + ending for stem in stems for ending in (".py", "/__init__.py"))
        file = next(filter(os.path.isfile, files), None)
        return {**event, "file": file, "name": "" if file else method}
    file = getattr(sys.modules.get(owner.__module__), "__file__", None)
    if not file or owner.__module__ in ("doctest", "unittest.case"):
        return event
    function = getattr(owner, method, None)
    code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
    place = {"path": code.co_filename, "line": code.co_firstlineno} if code else {}
    return {**event, **place, "file": os.path.abspath(file), "name": f"{owner.__qualname__}::{method}"}


def failure(error: Any) -> dict[str, str]:
    if not error:
        return {"message": "passed, but is marked as an expected failure"}
    message = "".join(traceback.format_exception_only(error[0], error[1])).strip()
    trace = "".join(traceback.format_tb(error[2])) + message
    if "Failed to import test module" in message:
        message = message.splitlines()[-1]
    return {"message": message[:2000], "trace": trace[-20_000:]}
