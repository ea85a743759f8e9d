"""The budget, the quota, `stop` and crashes hold for all of a turn's attempts."""

import os
import shutil
import signal
import time
from unittest import mock

import pytest
from agents.scripted_act import Act
from attempts.attempt_projects import (
    FIX_SHARE,
    MARKS,
    attempts,
    events,
    locate_journal,
    meet,
    prompt,
    results,
)
from project import wait_for

import shearpin
from shearpin.agents.protocol import Quota, Setback
from shearpin.core.fold import replay
from shearpin.core.usage import Usage
from shearpin.fleet.journal_rewind import ReportedSpend, rewind_journal
from shearpin.standing.daily_budget import collect_charges
from shearpin.system.process import process_tree

HANG = "exec sleep 300"


class ByAttempt:
    def __init__(self, name, *calls):
        self.name, self.calls, self.turns = name, calls, []

    def billing(self, env):
        return None

    def launch(self, turn):
        self.turns.append(turn)
        return shearpin.Launch(["sh", "-c", self.transcript(turn).script], turn.env)

    def transcript(self, turn):
        call = self.calls[(int(turn.env["SHEARPIN_ATTEMPT"]) - 1) % len(self.calls)]
        return Act(call.script, call.says, call.spend)


@pytest.fixture
def run(project):
    project.commit(MARKS)

    def go(*agents, **budget):
        done = shearpin.load(project.root / "loop.toml").done
        spec = shearpin.Spec(goal="Mend", done=done, parallel=2, sandbox="off", budget=budget)
        return shearpin.run(spec, agent=list(agents), cwd=project.root)

    with mock.patch.dict(os.environ, project.env, clear=True):
        yield go


def test_the_cost_that_is_left_is_divided_and_the_total_ends_every_attempt(run, project):
    agent = ByAttempt("a", Act(f"[ $SHEARPIN_TURN = 1 ] || {HANG}", spend=Usage(cost=1.5)))
    result = run(agent, max_cost=5)
    assert [turn.cost_left for turn in agent.turns] == [2.5, 2.5, 1, 1]
    assert (result.cause, result.usage.cost) == ("max-cost", 6)
    assert [each.ending for each in result.turns[1].attempts] == ["over budget"] * 2
    assert [charge.usage.cost for charge in collect_charges(events(project))] == [3, 3]


def test_the_budget_holds_while_an_observer_keeps_the_main_thread_busy(project):
    project.commit(MARKS)
    script = f"""echo $$ > $OUT/pid-$SHEARPIN_ATTEMPT; {meet(2)}; echo '{{"tokens": 6}}' > $SHEARPIN_USAGE; {HANG}"""
    seen = []

    def block_until_all_are_dead(event):
        if event.type == "attempt-spent" and event.usage.tokens and not seen:
            pids = [int(file.read_text()) for file in project.out.glob("pid-*")]
            seen.append(wait_for(lambda: not any(map(process_tree.identify, pids))))

    spec = shearpin.Spec(
        goal="Mend",
        done="test -e x",
        agent={"command": script},
        sandbox="off",
        parallel=2,
        budget={"max_tokens": 10},
    )
    with mock.patch.dict(os.environ, project.env, clear=True):
        result = shearpin.run(spec, on_event=block_until_all_are_dead, cwd=project.root)
    assert (result.cause, seen) == ("max-tokens", [True])


def test_near_the_end_of_the_budget_fewer_attempts_start(run):
    result = run(ByAttempt("a", Act(spend=Usage(tokens=10))), max_tokens=30)
    assert ([len(turn.attempts) for turn in result.turns], result.usage.tokens) == ([2, 1], 30)


def test_one_attempts_usage_limit_holds_back_its_agent_although_the_other_finishes_later(run):
    limited = Act(says={"setback": Setback("quota", "Limit", time.time() + 86_400)})
    first = ByAttempt("first", limited, Act(f"sleep 0.3; {FIX_SHARE}"))
    result = run(first, ByAttempt("second", Act(FIX_SHARE)))
    assert (result.outcome, len(first.turns)) == ("passed", 2)
    assert [(turn.agent, turn.free) for turn in result.turns] == [("first", False), ("second", False)]


def test_a_reserve_that_one_attempt_reports_ends_the_others_and_the_turn_is_withdrawn(run):
    reporting = Act(f"echo; {HANG}", {"quota": Quota(0.8, time.time() + 86_400)}, Usage(tokens=3))
    result = run(ByAttempt("a", reporting, Act(HANG, spend=Usage(tokens=4))), reserve="30%")
    assert (result.cause, result.turns, result.usage.tokens) == ("quota", [], 7)


def test_an_unusable_agent_is_retired_although_a_competitor_was_chosen(run, project):
    project.commit({"src/b.txt": "", "src/c.txt": "", "src/d.txt": "", "src/a.txt": "BAD\nBAD\n"})
    broken = ByAttempt("broken", Act(says={"fatal": "not logged in"}))
    result = run(
        ByAttempt("good", Act('sed "$SHEARPIN_TURN s/BAD/good/" src/a.txt > new; mv new src/a.txt')), broken
    )
    assert (result.outcome, len(result.turns), len(broken.turns)) == ("passed", 2, 1)


@pytest.mark.parametrize(
    ("cut", "env"), [("stop", {}), ("crash", {}), ("crash of all", {"SHEARPIN_NO_SUBREAPER": "1"})]
)
def test_no_attempt_survives_and_their_work_is_judged_on_resume(project, cut, env):
    project.commit(MARKS)
    escape = (
        f"setsid sleep 300 & echo $! $$ > $OUT/new-$$; mv $OUT/new-$$ $OUT/pids-$SHEARPIN_ATTEMPT; {HANG}"
    )
    agent = f"{FIX_SHARE}; echo '{{\"tokens\": 5}}' > $SHEARPIN_USAGE; [ $SHEARPIN_ATTEMPT = 1 ] || {{ {escape}; }}"
    supervisor = project.start("run", "--agent-cmd", agent, "--parallel", "3", "--sandbox", "off", env=env)
    wait_for(lambda: len(list(project.out.glob("pids-*"))) == 2)
    wait_for(lambda: "attempt-ended" in locate_journal(project).read_text())
    jobs = [
        process_tree.identify(int(pid))
        for file in project.out.glob("pids-*")
        for pid in file.read_text().split()
    ]
    # The end of attempt 1 has killed nothing of the others.
    assert all(map(process_tree.is_alive, jobs))
    endings = [each["ending"] for each in project.shearpin("status", "--json").json[0]["unjudged_attempts"]]
    assert endings == ["finished", None, None]

    if cut == "stop":
        project.shearpin("stop")
        assert not any(map(process_tree.is_alive, jobs))
        assert project.finish(supervisor).code == 5
    elif cut == "crash":
        supervisor.kill()
        wait_for(lambda: not any(map(process_tree.is_alive, jobs)))
    else:
        family = process_tree.find_family([process_tree.identify(supervisor.pid)]) - set(jobs)
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in family:
                process_tree.send_signal(process, number)
    supervisor.wait()
    run = project.shearpin("resume", "--json", env=env)
    assert not any(map(process_tree.is_alive, jobs))
    assert (run.code, results(run), run.json["usage"]["tokens"]) == (0, ["kept"] * 3, 15), run.err
    assert not project.areas()


@pytest.mark.slow
def test_a_crash_after_each_event_of_the_attempts_resumes_to_the_same_end(project):
    project.commit(MARKS)
    noting = f"{FIX_SHARE}; echo note $SHEARPIN_ATTEMPT > $SHEARPIN_NOTES; echo '{{\"tokens\": 5}}' > $SHEARPIN_USAGE"
    flags = [
        "--measure",
        "cat src/* | wc -c",
        "--figure",
        r"(\d+)",
        "--better",
        "higher",
        "--exact",
        "--target",
        "20",
    ]
    whole = project.run(noting, "--parallel", "2", "--sandbox", "off", *flags)
    assert whole.code == 0, whole.err
    path, types = locate_journal(project), [event.type for event in events(project)]
    lines = path.read_text().splitlines(keepends=True)
    shutil.copytree(path.parent, project.out / "saved")
    header_lines = len(lines) - len(types)
    new_types = {kind for kind in types if kind.startswith(("attempt", "candidate"))}
    assert len(new_types) == 7
    for kind in sorted(new_types | {"turn-ended"}):
        shutil.rmtree(path.parent)
        shutil.copytree(project.out / "saved", path.parent)
        project.git("branch", "-D", whole.json["branch"])
        path.write_text("".join(lines[: header_lines + types.index(kind) + 1]))
        run = project.shearpin("resume", "--json")
        assert (run.code, run.json["measure"]["best"]) == (0, 20), (kind, run.err)
        assert {"note 1", "note 2"} & set((path.parent / "notes.md").read_text().splitlines()), kind


def test_advice_reaches_every_attempt_of_the_next_turn(project):
    project.commit(MARKS)
    waiting = "touch $OUT/ready; until [ -e $OUT/go ]; do sleep 0.02; done"
    supervisor = project.start("run", "--agent-cmd", attempts({"1.*": waiting}, FIX_SHARE), "--parallel", "2")
    wait_for((project.out / "ready").exists)
    assert project.shearpin("steer", "-m", "Mind the gap").code == 0
    (project.out / "go").touch()
    assert project.finish(supervisor).code == 0
    assert all("Mind the gap" in prompt(project, 2, number) for number in (1, 2))


def test_a_fleets_next_worker_keeps_the_attempts_that_ended_and_all_that_was_spent(run, project):
    run(ByAttempt("a", Act(FIX_SHARE, spend=Usage(tokens=10))))
    whole = events(project)
    cut = whole[: [event.type for event in whole].index("attempt-ended") + 1]
    commits, reported = set(replay(cut).steps[-1].list_candidate_commits()), ReportedSpend(Usage(tokens=35))

    state = replay(rewind_journal(cut, commits, reported))
    endings = sorted(each.end.ending for each in state.steps[1].attempts)
    assert (endings, state.usage.tokens) == (["finished", "lost"], 35)
    state = replay(rewind_journal(cut, set(), reported))
    assert (state.turns, state.usage.tokens) == ((), 35)
