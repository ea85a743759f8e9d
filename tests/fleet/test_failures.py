"""Workers that die or freeze, a server that restarts, and stops."""

import signal

import psutil
import pytest
from fleet.fleets import STEP, is_gone
from project import wait_for

pytestmark = pytest.mark.slow
WORKER, BOTH = slice(1), slice(None)
SOON = ("--takeover", "8s")


def hang(fleet, at):
    (fleet.out / f"hang-at-{at}").touch()


def go_on(fleet, at):
    (fleet.out / f"hang-at-{at}").unlink()


def spent(fleet, cost):
    wait_for(lambda: fleet.status()[0]["usage"]["cost"] == cost, every=1)


def machine(worker):
    """A worker and the processes of its runs."""
    return [psutil.Process(worker.pid), *psutil.Process(worker.pid).children()]


@pytest.mark.parametrize(
    ("blow", "whom"),
    [
        pytest.param(signal.SIGKILL, WORKER, id="killed"),
        pytest.param(signal.SIGSTOP, WORKER, id="frozen"),
        pytest.param(signal.SIGSTOP, BOTH, id="all frozen"),
        pytest.param(signal.SIGTERM, BOTH, id="shut down"),
    ],
)
def test_another_worker_goes_on_from_the_last_judged_turn(fleet, blow, whom):
    shop = fleet.remote("shop", start=3)
    fleet.spec(more="[budget]\nmax_turns = 3\n")
    hang(fleet, at=2)
    first = fleet.worker("a")
    waiting = fleet.begin("submit", shop, *SOON, "--wait", "--json")
    (agent,) = fleet.hanging(1)
    spent(fleet, 0.5)
    go_on(fleet, at=2)

    struck = machine(first)[whom]
    for process in struck:
        process.send_signal(blow)
    fleet.worker("b")
    wait_for(lambda: len(fleet.calls()) > 2)
    assert is_gone(agent)
    for process in struck if blow == signal.SIGSTOP else ():
        process.resume()
    done = fleet.desk.finish(waiting)

    (run,) = done.json
    assert (done.code, run["outcome"]) == (0, "passed")
    assert fleet.calls() == ["shop a 1", "shop a 2", "shop b 2", "shop b 3"]
    assert [turn["distance"] for turn in run["turns"]] == [2, 1, 0]
    assert (run["usage"]["tokens"], run["usage"]["cost"]) == (400, 1.0)
    assert fleet.git(shop, "diff", "--name-only", "main", run["branch"]) == "n"
    (notes,) = fleet.machines["b"].state.glob("runs/*/notes.md")
    assert notes.read_text() == "saw 3\nsaw 2\nsaw 1\n"
    wait_for(lambda: not fleet.machines["a"].areas())
    assert blow != signal.SIGTERM or first.wait(60) == 5


def test_a_turn_that_a_signal_cuts_is_taken_again_and_does_not_count(fleet):
    shop = fleet.remote("shop")
    fleet.spec(more="[budget]\nmax_turns = 2\n")
    hang(fleet, at=1)
    worker = fleet.worker("a")
    waiting = fleet.begin("submit", shop, "--wait", "--json")
    fleet.hanging(1)
    spent(fleet, 0.5)
    go_on(fleet, at=1)
    (_, job) = machine(worker)
    job.terminate()
    (run,) = fleet.desk.finish(waiting).json
    assert (run["outcome"], run["usage"]["cost"]) == ("passed", 0.75)
    assert fleet.calls() == ["shop a 1", "shop a 2", "shop a 2"]


def test_a_stop_after_a_machine_has_died_forgets_no_spend(fleet):
    shop = fleet.remote("shop")
    fleet.spec()
    hang(fleet, at=1)
    first = fleet.worker("a")
    fleet("submit", shop, *SOON)
    (agent,) = fleet.hanging(1)
    spent(fleet, 0.5)
    go_on(fleet, at=1)
    # Frozen first, so that neither can react to the other's death.
    for blow in (signal.SIGSTOP, signal.SIGKILL):
        for process in machine(first):
            process.send_signal(blow)
    wait_for(lambda: is_gone(agent) and fleet.status()[0]["outcome"] == "interrupted", every=1)

    assert fleet("stop", "--json").json["unconfirmed"]
    fleet.worker("b")
    wait_for(lambda: fleet.batches()[0]["status"].endswith("CANCELED"), every=0.5)
    (run,) = fleet.status()
    assert (run["outcome"], run["phase"], run["usage"]["cost"]) == ("stopped", "finished", 0.5)
    (run,) = fleet("submit", shop, "--retry", "--wait", "--json").json
    assert (run["outcome"], run["usage"]["cost"]) == ("passed", 0.75)
    assert fleet.calls() == ["shop a 1", "shop a 2", "shop b 2"]


def test_a_batch_outlives_its_server(fleet):
    shop, later = fleet.remote("shop"), fleet.remote("later", start=0)
    fleet.spec()
    hang(fleet, at=1)
    fleet.worker("a")
    waiting = fleet.begin("submit", shop, later, *SOON, "--parallel", "1", "--wait", "--json")
    (agent,) = fleet.hanging(1)
    spent(fleet, 0.5)
    go_on(fleet, at=1)

    fleet.kill_server()
    down = fleet("status")
    assert (
        down.code == 6 and f"cannot reach Temporal at {fleet.address}: the connection was refused" in down.err
    )
    # No stop could reach it now.
    wait_for(lambda: is_gone(agent))
    fleet.start_server()
    done = fleet.desk.finish(waiting)
    assert done.code == 0 and [run["usage"]["cost"] for run in done.json] == [0.75, None]
    assert fleet.calls() == ["shop a 1", "shop a 2", "shop a 2"]


def test_a_stop_ends_a_batch_on_every_worker_and_only_a_retry_goes_on(fleet):
    named = [fleet.remote(name) for name in "xyz"]
    fleet.spec()
    hang(fleet, at=1)
    for name in "ab":
        fleet.worker(name, "--concurrency", "1")
    # No heartbeat is due before the test's end, so the workers must hear of the stop in another way.
    waiting = fleet.begin("submit", *named, "--takeover", "10h", "--wait", "--json")
    agents = fleet.hanging(2)
    shared = fleet("submit", *named, fleet.remote("w"), "--max-total-cost", "5")
    assert shared.code == 2 and "cannot share a budget" in shared.err

    assert "there is no batch ''" in fleet("stop", "").err
    stop = fleet("stop", "--json")
    done = fleet.desk.finish(waiting)
    assert stop.json["stopped"] == [done.json[0]["batch"]] and all(map(is_gone, agents))
    assert done.code == 5 and all("stopped by `shearpin fleet stop`" in run["reason"] for run in done.json)
    assert sorted(run["phase"] for run in done.json) == ["finished", "finished", "skipped"]
    for run in (run for run in done.json if run["phase"] == "finished"):
        assert run["usage"]["cost"] == 0.5 and fleet.git(run["repo"], "show", f"{run['branch']}:n") == "1"

    go_on(fleet, at=1)
    assert fleet("submit", *named, "--wait").code == 5 and len(fleet.calls()) == 4
    again = fleet("submit", *named, "--retry", "--wait", "--json")
    assert again.code == 0 and [run["run"] for run in again.json] == [run["run"] for run in done.json]
    assert "Nothing is running" in fleet("stop").out


def test_stop_all_needs_no_server_and_no_other_worker_undoes_it(fleet):
    shop, later = fleet.remote("shop"), fleet.remote("later", start=0)
    fleet.spec()
    hang(fleet, at=1)
    fleet.worker("a", "--concurrency", "1")
    fleet("submit", shop, later, "--parallel", "1", "--takeover", "20s")
    (agent,) = fleet.hanging(1)

    fleet.kill_server()
    assert "fleet submit --retry" in fleet.machines["a"].shearpin("stop", "--all").out and is_gone(agent)
    wait_for(lambda: "stop --all" in fleet.log("a"))
    fleet.start_server()
    fleet.worker("b")
    stopped, passed = fleet("submit", shop, later, "--wait", "--json").json
    assert (stopped["outcome"], stopped["reason"]) == ("stopped", "stopped by `shearpin stop --all`")
    assert passed["outcome"] == "passed" and "later" not in fleet.log("a") and len(fleet.calls()) == 2


def test_another_worker_holds_the_same_exam(fleet):
    shop = fleet.remote("shop", start=2, files={"test_visible.sh": "true\n"})
    examiner = "echo examiner >> $OUT/calls; echo 'test -e hidden-wish' > test_exam.sh"
    check = "[[done]]\nrun = 'for test in test_*.sh; do sh $test || exit; done'\n"
    fleet.spec(more=f"[examiner]\ncommand = '''{examiner} '''\n{check}[budget]\nmax_turns = 2\n")
    fleet.desk.write({"loop.toml": "exam = 'on'\n" + (fleet.desk.root / "loop.toml").read_text()})
    hang(fleet, at=1)
    first = fleet.worker("a")
    waiting = fleet.begin("submit", shop, *SOON, "--wait", "--json")
    fleet.hanging(1)
    go_on(fleet, at=1)
    for process in machine(first):
        process.terminate()
    fleet.worker("b")
    (run,) = fleet.desk.finish(waiting).json
    assert fleet.calls() == ["examiner", "shop a 1", "shop a 2", "shop b 2"]
    assert (run["outcome"], run["exam"]["status"]) == ("exhausted", "failed")
    assert "hidden-wish" not in fleet.desk.sh(f"git -C {shop} cat-file --batch-all-objects --batch")


def test_another_worker_goes_on_with_what_was_measured(fleet):
    shop = fleet.remote("shop", start=3)
    fleet.spec(
        more="[measure]\nrun = 'echo sample >> $OUT/samples; cat n'\nfigure = '(\\d+)'\nexact = true\ntarget = 0\n"
    )
    fleet.desk.sh("sed -i.old '/^\\[\\[done/,/^count/d' loop.toml")
    hang(fleet, at=2)
    first = fleet.worker("a")
    waiting = fleet.begin("submit", shop, *SOON, "--wait", "--json")
    fleet.hanging(1)
    go_on(fleet, at=2)
    for process in machine(first):
        process.terminate()
    fleet.worker("b")
    (run,) = fleet.desk.finish(waiting).json
    assert (run["cause"], run["measure"]["baseline"], run["measure"]["best"]) == ("target-met", 3, 0)
    # The baseline takes two pairs, each of the three turns one, and the end one.
    assert len((fleet.out / "samples").read_text().split()) == 12


def test_another_worker_judges_the_attempt_that_ended_before_a_worker_died(fleet):
    shop = fleet.remote("shop", start=1)
    fleet.spec(
        f'[ $SHEARPIN_ATTEMPT = 1 ] || {{ echo 9 > n; until [ -e "$OUT/go" ]; do sleep 0.1; done; }}\n{STEP}'
    )
    fleet.desk.write({"loop.toml": "parallel = 2\n" + (fleet.desk.root / "loop.toml").read_text()})
    hang(fleet, at=9)
    first = fleet.worker("a")
    waiting = fleet.begin("submit", shop, *SOON, "--parallel", "1", "--wait", "--json")
    wait_for(fleet.calls)
    # A worker reports an attempt's end only after it has pushed the record.
    wait_for(lambda: any(each["ending"] for each in fleet.status()[0].get("unjudged_attempts", ())), every=1)
    (fleet.out / "go").touch()
    (agent,) = fleet.hanging(1)
    spent(fleet, 0.5)
    first.kill()
    wait_for(lambda: is_gone(agent))

    fleet.worker("b")
    (run,) = fleet.desk.finish(waiting).json
    attempts = [(each["result"], each["ending"]) for each in run["turns"][0]["attempts"]]
    assert (run["outcome"], attempts) == ("passed", [("kept", "finished"), ("unchanged", "lost")])
    assert (fleet.calls(), run["usage"]["cost"]) == (["shop a 1"] * 2, 0.5)
