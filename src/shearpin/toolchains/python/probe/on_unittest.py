"""This hook records the tests that unittest's text runner runs. Django's `manage.py test` uses that runner too."""

from __future__ import annotations

import contextlib
import os
import sys
import traceback
from typing import Any

MAX_MESSAGE_LENGTH, MAX_TRACE_LENGTH = 2000, 20_000

# Maps each method of a `TestResult` to the status that it reports. For `addSubTest`, its arguments give the status.
OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addSubTest": "",
}


def attach(module: Any, recording_class: Any) -> None:
    """Wrap `TextTestRunner.run` in the module `unittest.runner`, so that each result is recorded as it comes."""
    original_run = module.TextTestRunner.run

    def run(runner: Any, test: Any) -> Any:
        if not recording_class.is_wanted():
            return original_run(runner, test)
        recording = recording_class("unittest")
        recorder, make_result = UnittestRecorder(recording.write), runner._makeResult
        with contextlib.suppress(Exception):
            recorder.collect(test)
        runner._makeResult = lambda: recorder.wrap_result(make_result())
        try:
            result = original_run(runner, test)
            recording.write({"kind": "end", "complete": not getattr(result, "shouldStop", False)})
            return result
        finally:
            del runner._makeResult
            recording.close()

    module.TextTestRunner.run = run


class UnittestRecorder:
    def __init__(self, write: Any) -> None:
        self.write = write
        # The events of the tests that have no result yet, by id.
        self.pending: dict[str, dict[str, Any]] = {}
        self.failed: set[str] = set()

    def collect(self, suite: Any) -> None:
        self.pending = {test.id(): build_event(test) for test in flatten(suite)}
        self.write(*({**event, "status": "not-run"} for event in self.pending.values()))

    def wrap_result(self, result: Any) -> Any:
        for name, status in OUTCOMES.items():
            if hasattr(result, name):
                setattr(result, name, self.wrap(getattr(result, name), status))
        return result

    def wrap(self, method: Any, status: str) -> Any:
        def wrapper(test: Any, *args: Any, **keywords: Any) -> Any:
            with contextlib.suppress(Exception):
                if not status:
                    # `addSubTest` gets the subtest, and its error or None.
                    self.record(args[0], "failed" if args[1] else "passed", args[1])
                elif status == "failed" and args:
                    self.record(test, status, args[0])
                else:
                    self.record(test, status, None)
            return method(test, *args, **keywords)

        return wrapper

    def record(self, test: Any, status: str, error: Any) -> None:
        outcome = {"status": status}
        if status == "failed":
            outcome.update(describe_failure(error))
        kind = type(test).__name__
        if kind == "_SubTest":
            parent = build_event(test.test_case)
            name = f"{parent['name']} {test._subDescription()}"
            self.write({**parent, **outcome, "name": name, "key": None, "parent": parent["key"]})
            # unittest reports no outcome for a test with a failed or skipped subtest, so record one here.
            if status != "passed":
                self.record(test.test_case, "failed" if error else "passed", error)
        elif kind == "_ErrorHolder":
            # This is a fixture that failed or skipped, with an id like `setUpClass (module.Class)`. Give its outcome
            # to the tests that it keeps from running.
            scope = test.id().partition("(")[2].rstrip(")") + "."
            skipped_keys = [
                key for key in self.pending if key.startswith(scope) and test.id().startswith("setUp")
            ]
            self.write(*({**self.pending.pop(key), **outcome} for key in skipped_keys))
            if error and not skipped_keys:
                self.write({**outcome, "kind": "error", "name": test.id()})
        elif test.id() not in self.failed:
            self.pending.pop(test.id(), None)
            if status == "failed":
                self.failed.add(test.id())
            self.write(
                {**build_event(test), **outcome, "kind": "broken" if kind == "_FailedTest" else "test"}
            )


def flatten(suite: Any) -> list[Any]:
    tests = getattr(suite, "_tests", None)
    if isinstance(tests, list):
        return [test for member in tests for test in flatten(member)]
    if hasattr(suite, "id"):
        return [suite]
    return []


def build_event(test: Any) -> dict[str, Any]:
    event = {"kind": "test", "key": test.id(), "name": test.id()}
    test_class, method = type(test), getattr(test, "_testMethodName", "")
    if test_class.__module__ == "unittest.loader":
        # The loader makes such a test for a module that failed to import, or that skipped itself.
        stems = [os.path.join(os.path.abspath(folder), *method.split(".")) for folder in sys.path]
        files = (stem + ending for stem in stems for ending in (".py", "/__init__.py"))
        file = next(filter(os.path.isfile, files), None)
        if file:
            return {**event, "file": file, "name": ""}
        return {**event, "file": None, "name": method}
    file = getattr(sys.modules.get(test_class.__module__), "__file__", None)
    if not file or test_class.__module__ in ("doctest", "unittest.case"):
        return event
    function = getattr(test_class, method, None)
    code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
    if code:
        event.update(path=code.co_filename, line=code.co_firstlineno)
    return {**event, "file": os.path.abspath(file), "name": f"{test_class.__qualname__}::{method}"}


def describe_failure(error: Any) -> dict[str, str]:
    if not error:
        return {"message": "passed, but is marked as an expected failure"}
    message = "".join(traceback.format_exception_only(error[0], error[1])).strip()
    trace = "".join(traceback.format_tb(error[2])) + message
    if "Failed to import test module" in message:
        message = message.splitlines()[-1]
    return {"message": message[:MAX_MESSAGE_LENGTH], "trace": trace[-MAX_TRACE_LENGTH:]}
