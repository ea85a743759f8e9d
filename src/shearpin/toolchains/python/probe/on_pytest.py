"""This hook is a pytest plug-in that records each test's result.

The next word tells pytest not to rewrite this module's assertions: PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

MAX_MESSAGE_LENGTH, MAX_EXCERPT_LENGTH, MAX_TRACE_LENGTH = 2000, 1000, 20_000

# These are two of pytest's exit statuses.
INTERRUPTED, INTERNAL_ERROR = 2, 3
# `attach` sets this to the `RecordingWriter` of startup.py.
RecordingClass: Any = None


def attach(config: Any, recording_class: Any) -> None:
    # Register this module as a default plug-in. Unlike an entry point, that is not named in pytest's header, and it
    # loads even if autoloading is off.
    global RecordingClass
    RecordingClass = recording_class
    config.default_plugins = (*config.default_plugins, __name__)
    recording_class.restore_options()


def hook(**options: bool) -> Callable[[Any], Callable[..., None]]:
    """Do the work of `pytest.hookimpl`, which cannot be imported while pytest itself is being imported."""

    def mark(function: Any) -> Any:
        function.pytest_impl = options
        return function

    return mark


@hook(tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> None:
    if RecordingClass.is_wanted():
        recording = RecordingClass("pytest")
        early_config.add_cleanup(recording.close)
        early_config.pluginmanager.register(PytestRecorder(recording), "shearpin-recorder")


class PytestRecorder:
    """This class records a session. Under xdist it exists only in the controller, which receives every report."""

    def __init__(self, recording: Any) -> None:
        self.write, self.write_lines = recording.write, recording.write_lines
        self.focus = recording.read_focus()
        self.root = ""
        self.argument_paths: list[str] = []
        self.located_files: dict[str, str] = {}
        self.statuses: dict[str, str] = {}
        self.would_have_stopped = False
        self.session: Any = None
        self.awaited_failures: set[str] = set()
        """The session stops once all of these tests have failed."""

    def pytest_sessionstart(self, session: Any) -> None:
        self.root = str(getattr(session.config, "rootpath", None) or session.config.rootdir)
        self.argument_paths = [os.path.abspath(str(arg).partition("::")[0]) for arg in session.config.args]
        self.write()

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.write(
                {**self.build_event(report.nodeid, "failed"), **describe_failure(report), "kind": "broken"}
            )
        elif report.skipped:
            self.write(self.build_event(report.nodeid, "skipped"))

    def pytest_collection_finish(self, session: Any) -> None:
        self.write(*(self.build_event(item.nodeid, "not-run", item.location) for item in session.items))

    @hook(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.write(*(self.build_event(nodeid, "not-run") for nodeid in ids if nodeid not in self.statuses))

    @hook(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> None:
        """Run the tests even if a file failed to load, so that they can be counted.

        `pytest_sessionfinish` then sets the exit status that pytest would have given if it had stopped.
        """
        if session.testsfailed and not session.config.option.continue_on_collection_errors:
            session.config.option.continue_on_collection_errors = self.would_have_stopped = True
        # `self.focus` names the only tests that a trial needs. Under xdist the controller collects no tests,
        # so the focus is ignored and the whole suite runs.
        if self.focus and getattr(session, "items", None):
            mode = self.focus["mode"]
            chosen = select_items(session.items, set(self.focus["names"]), mode == "with-earlier")
            if mode == "until-all-fail":
                self.session, self.awaited_failures = session, {item.nodeid for item in chosen}
            else:
                session.items[:] = chosen

    @hook(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        # Ignore other plug-ins' outcomes, such as "rerun", and a set-up or teardown that passed.
        if report.outcome not in ("passed", "failed", "skipped") or (report.passed and report.when != "call"):
            return
        # Count a test marked xfail as skipped even if it passes, because it would not fail if the code broke again.
        status = "skipped" if hasattr(report, "wasxfail") and not report.failed else report.outcome
        event = self.build_event(report.nodeid, status, report.location)
        if report.failed:
            event.update(describe_failure(report))
        # Only a subtest's report has a `context`.
        if hasattr(report, "context"):
            describe = getattr(report, "_sub_test_description", None) or report.sub_test_description
            event.update(name=f"{event['name']} {describe()}", key=None, parent=report.nodeid)
        elif self.statuses.get(report.nodeid) == "failed":
            # Keep the test's first failure, and do not replace it with that of its teardown.
            return
        else:
            self.statuses[report.nodeid] = status
        self.write(event)
        if report.failed and report.nodeid in self.awaited_failures:
            self.awaited_failures.remove(report.nodeid)
            if not self.awaited_failures:
                self.session.shouldfail = "every test that this trial is about has failed"

    @hook(trylast=True)
    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        self.record_coverage(session.config.pluginmanager.getplugin("_cov"))
        stopped = session.shouldfail or session.shouldstop or exitstatus == INTERRUPTED
        if exitstatus != INTERNAL_ERROR:
            self.write({"kind": "end", "complete": not stopped})
        if self.would_have_stopped:
            session.exitstatus = INTERRUPTED

    def record_coverage(self, plugin: Any) -> None:
        """Record the total and the lines that pytest-cov measured. `plugin` is None if pytest-cov is not active."""
        total = getattr(plugin, "cov_total", None)
        if total is not None:
            from coverage.results import should_fail_under

            target = plugin.options.cov_fail_under or 0
            fails = should_fail_under(
                total, min(target, 100), getattr(plugin.options, "cov_precision", 0) or 0
            )
            self.write({"kind": "coverage", "total": total, "target": target if fails else None})
            self.write_lines(getattr(plugin.cov_controller, "cov", None))

    def build_event(self, nodeid: str, status: str, location: Any = None) -> dict[str, Any]:
        file, _, name = nodeid.partition("::")
        event = {
            "kind": "test",
            "key": nodeid,
            "file": self.locate_file(file),
            "name": name,
            "status": status,
        }
        if location and location[1] is not None:
            return {**event, "path": os.path.join(self.root, location[0]), "line": location[1] + 1}
        return event

    def locate_file(self, file: str) -> str:
        if file not in self.located_files:
            # Try the paths on pytest's command line as base folders too. For a test outside pytest's root
            # folder, the id is relative to the path that selected the test.
            paths = (os.path.normpath(os.path.join(base, file)) for base in (self.root, *self.argument_paths))
            self.located_files[file] = next(filter(os.path.exists, paths), os.path.join(self.root, file))
        return self.located_files[file]


def select_items(items: list[Any], names: set[str], with_earlier: bool) -> list[Any]:
    """Return the tests that are named as `FILE::FUNCTION` or `FILE::`.

    With `with_earlier`, return every test up to the last of those.
    """
    chosen = []
    for number, item in enumerate(items):
        file, _, name = item.nodeid.partition("::")
        function = name.partition("[")[0].split("::")[-1].split(".")[-1]
        # An inherited test is defined in another file than the one that it runs in.
        files = {os.path.basename(path) for path in (file, item.location[0])}
        if any(f"{file}::{function}" in names or f"{file}::" in names for file in files):
            chosen.append(number)
    if chosen and with_earlier:
        return items[: chosen[-1] + 1]
    return [items[number] for number in chosen]


def describe_failure(report: Any) -> dict[str, str]:
    text = report.longreprtext[-MAX_TRACE_LENGTH:]
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is None:
        error_lines = [line[1:].strip() for line in text.splitlines() if line.startswith("E ")]
        return {
            "message": "\n".join(error_lines)[-MAX_EXCERPT_LENGTH:] or text[-MAX_EXCERPT_LENGTH:],
            "trace": text,
        }
    return {"message": crash.message[:MAX_MESSAGE_LENGTH], "trace": f"{crash.path}:{crash.lineno}: \n{text}"}
