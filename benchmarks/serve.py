"""The live page's costs, in a real Chromium. Exits 1 if a target is missed."""

import os
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import psutil
from costs.figures import row

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from live.served import Served
from project import COUNTING, Project
from views.browser import Browser
from views.histories import History

from shearpin.loop.run_folder import RunFolder
from shearpin.system import journal

ROUNDS = 5
IDLE_SECONDS = 20
EVENTS = 10
# The agent waits for a word from the benchmark, so that each turn ends at a known time.
AGENT = 'until [ -e "$OUT/$SHEARPIN_TURN" ]; do sleep 0.05; done; echo $((100 - SHEARPIN_TURN)) > n'
AWAIT_ELEMENT = """
const [selector, done] = arguments, look = () => document.querySelector(selector) && done(Date.now() / 1000);
new MutationObserver(look).observe(document.body, {childList: true, subtree: true, attributes: true}); look();
"""


class CurrentHistory(History):
    """A history as this release writes one. Without `repeats`, a journal is read as that of an early release."""

    def add(self, *events):
        return super().add(
            *(each.model_copy(update={"repeats": None}) if each.type == "judged" else each for each in events)
        )


def store_runs(project, count, turns):
    """Store one run of that many turns, and copies of a one-turn run up to `count`. Return the first's id."""
    with mock.patch.dict(os.environ, project.env):
        history = CurrentHistory(distance=turns)
        for distance in reversed(range(turns)):
            history.turn({"n": f"{distance}\n"}, distance, cost=0.1)
        first = RunFolder(history.end())
        first.make_status_row()
        if count > 1:
            short = RunFolder(History().turn({"n": "0\n"}, 0).end())
            short.make_status_row()
            for number in range(count - 2):
                copy = short.path.with_name(f"0101-0000-{number:04}")
                shutil.copytree(short.path, copy, ignore=shutil.ignore_patterns("store.git"))
    return first.id


@contextmanager
def serving(project):
    server = Served(project)
    try:
        yield server
    finally:
        server.process.terminate()
        server.process.wait()


def time_first_views(browser, project, run):
    """Return the seconds to the list from typing `serve`, to the list from opening the address, and to a run's view."""
    typed = time.time()
    with serving(project) as server:
        opened = time.time()
        browser.get(server.address)
        listed = browser.execute_async_script(AWAIT_ELEMENT, ".entries a")
        clicked = time.time()
        browser.execute_script(
            f"history.pushState(null, '', '/?run={run}'); dispatchEvent(new Event('popstate'))"
        )
        shown = browser.execute_async_script(AWAIT_ELEMENT, "#accept")
    return listed - typed, listed - opened, shown - clicked


def first_view(browser, small, large):
    rounds = [[time_first_views(browser, *side) for side in (small, large)] for _ in range(ROUNDS)]
    met = True
    for index, name in enumerate(("The list, from `serve`", "The list, from its address", "A run's view")):
        one, many = (statistics.median(each[side][index] for each in rounds) for side in (0, 1))
        met &= row(name, f"{many * 1000:.0f} ms", f"one run, {one * 1000:.0f} ms", many / one, 2)
    return met


def idle(browser, project, run):
    met = True
    with serving(project) as server:
        process = psutil.Process(server.process.pid)
        for name, address in (("no page", None), ("the list open", server.address)):
            if address:
                browser.get(address)
            time.sleep(1)
            before = sum(process.cpu_times()[:2])
            time.sleep(IDLE_SECONDS)
            percent = (sum(process.cpu_times()[:2]) - before) / IDLE_SECONDS * 100
            met &= row(f"Idle, with {name}", f"{percent:.2f}% of a core", "", percent, 1)
        browser.get(server.press_enter())
        browser.execute_script(
            f"history.pushState(null, '', '/?run={run}'); dispatchEvent(new Event('popstate'))"
        )
        browser.execute_async_script(AWAIT_ELEMENT, "#accept")
        busy = measure_megabytes(process)
        time.sleep(10)
        megabytes = measure_megabytes(process)
    return (
        row(
            "Memory, 10 s after the long run",
            f"{megabytes:.0f} MB",
            f"just after it, {busy:.0f} MB",
            megabytes,
            80,
        )
        and met
    )


def measure_megabytes(process):
    return sum(each.memory_info().rss for each in (process, *process.children(recursive=True))) / 1e6


def events(browser, project):
    project.commit(COUNTING | {"n": "100\n"})
    run = project.run(AGENT, "--detach").json["run"]
    delays = []
    with serving(project) as server, mock.patch.dict(os.environ, project.env):
        browser.get(server.address)
        browser.all(f"[id='entry-{run}'] a")[0].click()
        for turn in range(1, EVENTS + 1):
            (project.out / str(turn)).touch()
            shown = browser.execute_async_script(AWAIT_ELEMENT, f"summary:has(+ #turn-{turn}) > b.green")
            delays.append(shown - find_time_of_result(run, turn))
    project.shearpin("stop", run)
    return row(
        "An event, the slowest",
        f"{max(delays):.2f} s",
        f"median {statistics.median(delays):.2f} s",
        max(delays),
        1,
    )


def find_time_of_result(run, turn):
    return next(
        each.at
        for each in journal.read(RunFolder(run).journal)
        if each.type == "settled" and each.turn == turn
    )


def main():
    with tempfile.TemporaryDirectory() as folder, Browser(Path(folder), reaches_loopback=True) as browser:
        small, large = (Project(Path(folder, name)) for name in ("small", "large"))
        short_run, long_run = store_runs(small, 1, 1), store_runs(large, 1000, 300)
        results = [
            first_view(browser, (small, short_run), (large, long_run)),
            idle(browser, large, long_run),
            events(browser, large),
        ]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
