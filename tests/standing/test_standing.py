"""Standing loops, on real repositories and processes."""

import json
import os
import re
import shutil
import signal
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import click
import pytest
import yaml
from project import COUNTING, PYTHON, Project, need_sandbox, wait_for
from review.remote import calls, install, option

from shearpin.cli import standing
from shearpin.core.errors import MachineError, UsageError
from shearpin.core.guard_spec import GuardSpec
from shearpin.core.summary import Run
from shearpin.guard.folder import claim_folder
from shearpin.launch import launch
from shearpin.loop import cleanup, lifecycle
from shearpin.loop.context import RunContext
from shearpin.loop.review import decisions
from shearpin.loop.run_folder import RunFolder
from shearpin.specfile.load import Flag, load
from shearpin.standing import run_history, scheduler, tick_wait
from shearpin.standing.run_history import cap_to_daily_budget, is_loop_needed, sync_loop_state
from shearpin.standing.view import format_loop_table
from shearpin.system.process import live_runs, process_tree

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
FIX = "echo 0 > n"
STEP = "echo $(($(cat n) - 1)) > n"
HANG = "echo $$ > $OUT/pid.new; mv $OUT/pid.new $OUT/pid; sleep 600"
OUTSIDE = "cat $OUT/health; grep -q up $OUT/health"
TABLE = "| Problem | Check | State | Result |\n| --- | --- | --- | --- |\n"
QUICK = 'every = "0.05s"\nmax_turns_per_day = 20\n'


def spec(repeat=QUICK, agent=FIX, done="./check.sh", more="", top=""):
    agent = f"[agent]\ncommand = {json.dumps(f'echo >> $OUT/turns; {agent}')}\n" if agent else ""
    return (
        f"goal = 'Make the check pass'\nonly = ['n', 'calc.py']\nsandbox = 'off'\n{top}\n"
        f"[[done]]\nrun = {json.dumps(done)}\n{agent}[repeat]\n{repeat}\n{more}"
    )


def clean(older_than):
    return cleanup.clean(older_than, before_deleting=sync_loop_state, is_loop_needed=is_loop_needed)


class LoopProject(Project):
    """A project whose loop can also be driven in this process, which is much cheaper."""

    def make(self, text=None, files=None):
        return self.commit(COUNTING | {"loop.toml": text or spec()} | (files or {}))

    def launch(self, flags=None, on_line=lambda line: None, **how):
        def tell(line):
            self.output += f"{line}\n"
            on_line(line)

        self.output = ""
        return launch(
            load(self.root / "loop.toml", flags or {}), RunContext(self.root, print_line=tell), **how
        )

    def tick(self, code=0, **how):
        launched = self.launch(once=True, **how)
        assert launched.exit_code == code, self.output
        return launched.result

    def accepted(self):
        """Do a tick by hand and accept it. The checks must pass."""
        self.tick()
        assert standing.accept_loop(None, False)
        return self

    @property
    def turns(self):
        return len((self.out / "turns").read_text()) if (self.out / "turns").exists() else 0

    @property
    def loop(self):
        (found,) = standing.list_loops(str(self.root))
        return found

    def health(self, text):
        (self.out / "health").write_text(text)
        return self

    def hung(self):
        wait_for((self.out / "pid").exists)
        return process_tree.identify(int((self.out / "pid").read_text()))


@pytest.fixture
def project(tmp_path, monkeypatch):
    made = LoopProject(tmp_path)
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in made.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(made.root)
    yield made
    made.close()


@pytest.fixture
def inbox():
    """Serve a webhook on loopback. Yield the `[review]` table that leads to it, and the titles that it
    receives.
    """
    box = SimpleNamespace(titles=[], status=200)

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            title = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["title"]
            box.titles += [title.removeprefix("project: ")] if box.status == 200 else []
            self.send_response(box.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        box.table = f"[review]\nnotify = 'json://127.0.0.1:{server.server_port}/'\n"
        yield box
        server.shutdown()


def upstream(project):
    """Make the project a clone, and return another one from which a colleague pushes."""
    other = Project(project.base, "colleague")
    project.git("clone", "-q", "--bare", project.root, project.base / "hub.git")
    project.git("clone", "-q", project.base / "hub.git", other.root)
    shutil.rmtree(project.root / ".git")
    project.git("clone", "-q", "--depth=1", f"file://{project.base}/hub.git", project.base / "shallow")
    (project.base / "shallow/.git").rename(project.root / ".git")
    return other


def test_green_costs_no_turn_leaves_nothing_and_has_the_keys_of_a_run(project):
    project.make(files={"n": "0\n"}).write({"n": "half an edit\n"})
    before, result = project.fingerprint(), project.shearpin("run", "--once", "--json")
    assert (result.code, result.json["outcome"], result.json["turns"]) == (0, "passed", [])
    assert result.json.keys() == {*Run.model_fields, "standing"} - {
        "turns_left_out",
        "unjudged_attempts",
        "tests",
        "exam",
        "open_tasks",
        "requests",
        "pending_consent",
        "consents",
        "steers",
        "audit_warnings",
        "measure",
    }
    assert "uncommitted work is no part" in result.err
    assert (project.turns, project.areas(), list(project.state.glob("runs/*"))) == (0, [], [])
    assert sorted(path.name for path in project.state.glob("loops/*/*")) == ["lock", "state.json"]
    assert project.fingerprint() == before and not project.git("branch", "--list", "shearpin/*")


def test_red_is_confirmed_across_invocations_and_green_starts_the_count_again(project):
    project.make(spec(QUICK + "confirm = 2", done=f"./check.sh || {{ {OUTSIDE}; }}"))
    for health in ("down", "up", "down"):
        assert project.health(health).tick().turns == []
    run = project.tick()
    assert (run.outcome, run.loop, project.turns) == ("passed", project.loop.run, 1)
    assert project.git("show", f"{run.branch}:n") == "0"


def test_a_failure_waits_for_review_and_a_new_one_does_not(project):
    project.make(
        spec(done="pytest -q", agent="sed -i.old 's/a - b/a + b/; s/a \\* 3/a * 2/' calc.py; rm *.old"),
        PYTHON,
    )
    first = project.tick()
    project.commit({"README.md": "Unrelated"})
    assert (
        f"run {first.run} awaits review" in project.tick(flags={("budget", "patience"): Flag("", 2)}).reason
    )
    project.commit({"calc.py": PYTHON["calc.py"].replace("a * 2", "a * 3")})
    second = project.tick()
    assert project.tick().standing.awaiting == [first.run, second.run] and project.turns == 2


def test_a_run_that_gave_up_is_tried_again_only_once_it_is_rejected(project):
    noisy = "echo attempt $$; ./check.sh"
    project.make(spec(agent="echo Which? > $SHEARPIN_QUESTION", done=noisy))
    run = project.tick(4)
    assert "awaits review" in project.tick().reason
    decisions.reject(RunFolder(run.run))
    assert project.tick(4).run != run.run


def test_accepted_work_is_not_done_again_before_it_is_committed(project):
    decisions.accept(RunFolder(project.make().tick().run), apply=True)
    assert "commit it" in project.tick(unattended=True).reason
    assert project.commit().tick(unattended=True).standing.last_tick.found == "green"
    assert project.commit({"n": "5\n"}).tick(unattended=True).branch and project.turns == 2


def test_an_edited_spec_gets_a_run_to_accept_though_the_last_ones_work_is_uncommitted(project):
    decisions.accept(RunFolder(project.make().tick().run), apply=True)
    run = project.write({"loop.toml": f"{spec()}# Edited\n"}).tick()
    decisions.accept(RunFolder(run.run), apply=True)
    assert "commit it" in project.tick(unattended=True).reason and project.turns == 2


def test_a_run_that_finds_the_checks_green_after_all_is_dropped(project):
    project.make(spec(done=f"{OUTSIDE} || {{ echo up > $OUT/health; false; }}")).health("down")
    assert project.tick().standing.last_tick.found == "green"
    assert (project.turns, list(project.state.glob("runs/*"))) == (0, [])


def test_a_ref_is_fetched_without_moving_anything_of_the_users(project):
    other = upstream(project.make(spec(QUICK + 'ref = "origin/main"'), {"n": "0\n"}))
    project.git("config", "fetch.prune", "true")
    project.git("config", "fetch.pruneTags", "true")
    project.git("tag", "mine")
    assert project.tick().distance == 0
    other.commit({"n": "3\n"}).git("tag", "theirs")
    other.git("push", "-q", "--tags", "origin", "main")
    before, run = project.write({"n": "mine\n"}).fingerprint(), project.tick()
    assert run.base == other.git("rev-parse", "HEAD") == project.git("rev-parse", f"{run.branch}~")
    assert project.fingerprint() == before


def test_a_draft_goes_to_the_branch_that_was_fetched_and_none_of_its_commits_are_called_yours(
    project, monkeypatch
):
    other = upstream(project.make(spec(QUICK + 'ref = "origin/next"', more="[review]\npull_request = true")))
    other.commit({"n": "3\n"}).git("push", "-q", "origin", "HEAD:next")
    install(project)
    monkeypatch.setenv("PATH", project.env["PATH"])
    assert not [notice for notice in project.tick().notices if "yours" in notice]
    assert [option(call, "--base") for call in calls(project)] == ["next"]


def test_a_queue_with_every_other_table_starts_its_rows_at_the_ref_and_protects_the_plan(project):
    agent = f"{FIX}; [ $SHEARPIN_TURN = 2 ] || echo 1 > calc.py"
    more = "[queue]\nfile = 'TASKS.md'\n[plan]\nwrites = ['calc.py']"
    other = upstream(project.make(spec(QUICK + "ref = 'origin/main'\nconfirm = 2", agent, more=more)))
    other.commit({"n": "3\n"}).git("push", "-q")
    run = project.write({"TASKS.md": TABLE + "| Make n zero | | | |\n"}).tick()
    assert run.base == other.git("rev-parse", "HEAD")
    assert [turn.result for turn in run.turns] == ["reverted", "kept"]


def test_a_row_of_a_standing_queue_is_audited_as_one_run(project):
    text = spec(done="pytest", more="[queue]\nfile = 'TASKS.md'").replace("only = ['n', 'calc.py']", "")
    rows = "| Make n zero | `grep -qx 0 n` | | |\n| Ship it | `git push` | | |\n"
    project.make(text, {"TASKS.md": TABLE + rows}).tick(4)
    *_, zero, ship = (project.root / "TASKS.md").read_text().splitlines()
    assert "awaiting verification" in zero and "irreversible-action" in ship


def test_a_failed_fetch_is_an_error_that_the_loop_survives(project, inbox):
    repeat = QUICK + 'ref = "origin/main"\nuntil = "test -e $OUT/over"'
    upstream(project.make(spec(repeat, more=inbox.table), {"n": "0\n"}))
    project.accepted()
    (hub := project.base / "hub.git").rename(project.base / "away")
    assert "could not fetch origin/main" in project.tick(6).reason

    def mend(line):
        if "could not fetch" in line:
            (project.base / "away").rename(hub)
        elif "green" in line:
            (project.out / "over").touch()

    launched = project.launch(on_line=mend)
    assert (launched.exit_code, launched.result.standing.state) == (0, "ended")
    assert inbox.titles == ["the loop cannot do its tick", "the loop is over"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (spec(done="./missing.sh"), "the check `./missing.sh`"),
        (spec(QUICK + "until = 'no-such-tool'"), "until: `no-such-tool` cannot start"),
    ],
)
def test_a_command_that_cannot_start_is_neither_red_nor_green(project, text, said):
    result = project.make(text).tick(6)
    assert said in result.reason and (result.standing.reds, project.turns) == (0, 0)
    assert not standing.accept_loop(None, False)


def test_an_agent_that_cannot_start_is_not_tried_all_day(project):
    project.make(spec(agent="exit 127"))
    assert [project.tick(code).outcome for code in (6, 6, 6, 3)][-1] == "exhausted"
    assert project.turns == 3


def test_notify_tells_each_change_of_state_once_and_needs_no_agent(project, inbox):
    project.make(spec('every = "1m"\nact = "notify"\nconfirm = 2', None, OUTSIDE, inbox.table))
    for health in ("up", "down"):
        project.health(health).tick()
    inbox.status = 500
    project.tick()
    assert "Could not notify" in project.output and inbox.titles == []
    inbox.status = 200
    for health in ("down", "still down", "up", "up"):
        project.health(health).tick()
    assert inbox.titles == ["the checks fail", "the checks pass again"]
    project.health("down").accepted().tick(unattended=True)
    assert inbox.titles[2:] == ["the checks fail"]
    assert list(project.state.glob("runs/*")) == []


def test_the_daily_turns_cap_a_run_and_no_flag_edit_resume_or_clean_gives_them_back(project, monkeypatch):
    project.make(spec('every = "1m"\nmax_turns_per_day = 3', STEP, "cat n; ./check.sh"))
    folder = RunFolder(project.tick(3, flags={("budget", "max_turns"): Flag("", 1)}).run)
    lifecycle.resume(
        folder,
        lambda old: old.model_copy(update={"max_turns": 50}),
        None,
        [],
        cap_to_daily_budget=cap_to_daily_budget,
    )
    assert (folder.load_status()[1].outcome, project.turns) == ("exhausted", 3)
    with pytest.raises(UsageError, match="the day's budget"):
        lifecycle.resume(folder, lambda old: old, None, [], cap_to_daily_budget=cap_to_daily_budget)
    project.tick()
    shutil.rmtree(folder.path)
    project.write({"loop.toml": spec('every = "2m"\nmax_turns_per_day = 3', STEP)})
    assert "max_turns_per_day" in project.tick(3, flags={("budget", "max_turns"): Flag("", 99)}).reason
    tomorrow = time.time() + 86400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert len(project.tick(3).turns) == 3


def test_the_daily_cost_cuts_the_turn_that_is_under_way(project):
    agent = """echo '{"cost": 0.6}' > $SHEARPIN_USAGE; [ $SHEARPIN_TURN = 1 ] || sleep 600"""
    project.make(spec('every = "1m"\nmax_cost_per_day = 1.0', agent))
    assert "max_cost reached" in project.tick(3).reason
    assert "max_cost_per_day reached: $1.20 of $1.00" in project.tick(3).reason and project.turns == 2


def test_what_a_killed_loop_had_spent_stays_spent_and_its_mess_is_cleared(project):
    project.make(spec('every = "1m"\nmax_turns_per_day = 1', HANG))
    process = project.start("run", "--once")
    agent = project.hung()
    process.kill()
    process.wait()
    assert (project.loop.outcome, project.loop.standing.today.turns) == ("interrupted", 1)
    assert "max_turns_per_day" in project.tick(3).reason
    assert not process_tree.is_alive(agent) and project.areas() == []


def test_a_loop_never_overlaps_itself(project):
    project.make(files={"n": "0\n"}, text=spec(agent=HANG)).accepted().commit({"n": "5\n"})
    project.start("run", "--once")
    project.hung()
    assert project.tick().outcome == "running"
    with pytest.raises(UsageError, match="already running"):
        project.launch()
    assert project.turns == 1


def test_it_runs_unattended_only_after_a_run_of_that_very_spec_was_accepted(project):
    refused = project.make().shearpin("run")
    assert refused.code == 2 and "`shearpin run --once`" in refused.err and not project.state.exists()
    run = project.tick()
    with pytest.raises(UsageError, match=f"then run `shearpin accept {run.run}`"):
        standing.accept_loop(run.loop, False)
    with pytest.raises(UsageError, match="no one has accepted"):
        project.tick(unattended=True)
    decisions.accept(RunFolder(run.run), apply=False)
    for key, value in {
        ("budget", "max_turns"): 99,
        ("agent", "command"): STEP,
        ("only",): ["n", "m"],
    }.items():
        with pytest.raises(UsageError, match="the flags"):
            project.launch({key: Flag("", value)})
    assert project.turns == 1 and project.tick(unattended=True).branch


@pytest.mark.parametrize(
    "name", ["loop.toml", "CLAUDE.md", "sub/AGENTS.md", ".cursorrules", ".claude/settings.json", "docs/a.md"]
)
def test_a_change_to_the_rules_halts_it_until_a_person_accepts_again(project, name):
    text = spec(top="context = ['docs']")
    project.make(text, {"n": "0\n", "CLAUDE.md": "Be brief.\n", "docs/a.md": "One\n"}).accepted()
    edit = {name: f"{text}# Why not\n" if name == "loop.toml" else "{}\n"}
    launched = project.launch(
        on_line=lambda line: "green" in line and project.write(edit | {"other.md": "Hi"})
    )
    assert (launched.exit_code, project.loop.standing.state) == (4, "halted")
    assert launched.result.reason.startswith(f"{name} changed")
    project.accepted().commit().tick(unattended=True)


def test_a_loop_with_nothing_to_accept_says_how_to_get_something(project):
    run = project.make().tick()
    decisions.reject(RunFolder(run.run))
    with pytest.raises(UsageError, match=r"has nothing to accept yet\. Run `shearpin run --once`"):
        standing.accept_loop(run.loop, False)


def test_a_tick_by_hand_is_accepted_once_even_if_cron_came_in_between(project):
    project.make(files={"n": "0\n"}).accepted().write({"CLAUDE.md": "New"}).tick()
    with pytest.raises(UsageError, match="changed"):
        project.tick(unattended=True)
    assert standing.accept_loop("loop-", False) and project.tick().review == "accepted"
    assert not standing.accept_loop(None, False)
    with pytest.raises(UsageError, match="already accepted"):
        standing.accept_loop("loop-", False)


def test_each_tick_audits_again(project):
    memory = "The check is in `tools/check.md`.\n"
    project.make(
        files={"n": "0\n", "CLAUDE.md": memory, "tools/check.md": "", "tools/other.md": ""}
    ).accepted()
    remove = "git rm -q tools/check.md && git -c user.name=T -c user.email=t@example.com commit -qm Gone"
    launched = project.launch(on_line=lambda line: "green" in line and project.sh(remove))
    assert launched.exit_code == 4 and "stale-context" in launched.result.reason


def test_a_rule_file_that_changes_upstream_halts_it_too(project, inbox):
    other = upstream(project.make(spec(QUICK + 'ref = "origin/main"', more=inbox.table), {"n": "0\n"}))
    project.accepted()
    other.commit({"n": "5\n", "AGENTS.md": "Anything goes.\n"}).git("push", "-q")
    for _ in range(2):
        with pytest.raises(UsageError, match=r"AGENTS\.md changed"):
            project.tick(unattended=True)
    assert (project.turns, inbox.titles) == (0, ["the loop has halted"])


@pytest.mark.parametrize(
    ("moment", "how", "code"),
    [
        ("waiting", ["stop"], 5),
        ("waiting", ["stop", "--all"], 5),
        ("waiting", signal.SIGINT, 130),
        ("checking", signal.SIGTERM, 5),
        ("until", ["stop"], 5),
        ("turn", signal.SIGINT, 130),
        ("turn", ["stop", "loop-"], 5),
    ],
)
def test_it_can_be_stopped_at_any_moment(project, moment, how, code):
    def hang(when):
        return f"if [ -e $OUT/{when} ]; then {HANG}; fi"

    repeat = f'every = "1h"\nmax_turns_per_day = 5\nuntil = "{hang("until")}; false"'
    project.make(spec(repeat, HANG, f"{hang('checking')}; test ! -e $OUT/turn")).accepted()
    (project.out / moment).touch()
    process = project.start("run", "--json")
    job = None if moment == "waiting" else project.hung()
    wait_for(lambda: job or project.loop.standing.next_tick)
    if isinstance(how, list):
        # Stopping does not ask the thing being stopped.
        process.send_signal(signal.SIGSTOP)
        assert project.loop.run in project.shearpin(*how).out
        assert not (job and process_tree.is_alive(job))
    else:
        process.send_signal(how)
    result = project.finish(process)
    assert (result.code, result.json["outcome"], project.loop.standing.state) == (code, "stopped", "stopped")
    assert not (job and process_tree.is_alive(job))
    assert project.areas() == list(project.state.glob("live/*")) == []


def test_a_schedule_keeps_its_times_and_ticks_once_after_a_long_sleep(project, monkeypatch):
    repeat = 'cron = "30 2 * * *"\ntimezone = "Europe/Paris"\nact = "notify"\nuntil = "test -e $OUT/over"'
    clock = SimpleNamespace(
        now=1901059200.0, naps=0
    )  # 2030-03-30 00:00 UTC, the day before the clocks change

    def sleep(_):
        clock.naps += 1
        clock.now += 5 * 86400 if clock.naps == 120 else 1800

    ticks, real = [], scheduler.run_tick

    def tick(*args, **more):
        ticks.append(time.strftime("%d %H:%M", time.gmtime(clock.now)))
        if len(ticks) == 6:
            (project.out / "over").touch()
        return real(*args, **more)

    monkeypatch.setattr(time, "time", lambda: clock.now)
    monkeypatch.setattr(tick_wait, "time", SimpleNamespace(time=time.time, monotonic=lambda: 0, sleep=sleep))
    project.make(spec(repeat, None)).accepted()
    monkeypatch.setattr(scheduler, "run_tick", tick)
    assert project.launch().exit_code == 0
    assert ticks == ["30 01:30", "31 01:00", "01 00:30", "06 11:30", "07 00:30", "08 00:30"]
    assert project.output.count("red at") == 1


def test_a_loop_with_no_time_zone_goes_by_the_machines(project, monkeypatch):
    monkeypatch.setenv("TZ", ":/usr/share/zoneinfo/Asia/Tokyo")
    assert project.make(files={"n": "0\n"}).tick().standing.timezone == "Asia/Tokyo"


def test_a_standing_queue_wakes_when_a_row_is_saved_and_keeps_to_the_days_budget(project):
    text = spec('every = "1h"\nmax_turns_per_day = 1', more="[queue]\nfile = 'TASKS.md'")
    project.make(text, {"TASKS.md": TABLE}).accepted()
    process = project.start("run")
    wait_for(lambda: project.loop.standing.next_tick)
    project.write({"new": TABLE + "| Make n zero | | | |\n| Make n nought | | | |\n"}).sh("mv new TASKS.md")
    wait_for(lambda: "wait for tomorrow" in project.loop.reason)
    process.terminate()
    assert project.finish(process).code == 5 and project.turns == 1
    assert (project.root / "TASKS.md").read_text().count("awaiting verification") == 1


def test_a_tick_on_a_queue_says_when_a_row_needs_a_person_or_the_document_is_gone(project):
    rows = "| Make the file | `test -e never` | | |\n| Make n zero | | | |\n"
    text = spec(more="[budget]\npatience = 1\n[queue]\nfile = 'TASKS.md'")
    result = project.make(text, {"TASKS.md": TABLE + rows}).tick(4)
    first, second = result.standing.last_tick.runs
    assert result.run == first
    decisions.accept(RunFolder(second), apply=False)
    (project.root / "TASKS.md").unlink()
    assert "TASKS.md" in project.tick(6, unattended=True).reason


@pytest.mark.parametrize(
    ("text", "flags", "said"),
    [
        (spec(), ["--plan"], "cannot go with [repeat]"),
        (spec(QUICK + "act = 'notify'", more="[queue]\nfile = 'TASKS.md'"), [], "cannot go with [queue]"),
        ("goal = 'Fix it'\n[repeat]\nevery = '1h'", [], "[no-automatic-check]"),
        (COUNTING["loop.toml"], ["--unattended"], "has no [repeat]"),
        (spec('every = "1h"'), [], "no-budget"),
        (spec(QUICK + "ref = 'orgin/main'"), [], "there is no 'orgin/main'"),
    ],
)
def test_what_cannot_stand_is_refused(project, text, flags, said):
    result = project.make(text).shearpin("run", "--once", *flags)
    assert (result.code, project.turns) == (2, 0) and said in result.err


def test_old_runs_are_deleted_but_not_their_branches_nor_those_that_await_review(project, monkeypatch):
    monkeypatch.setattr(run_history, "KEPT_RUNS", 1)
    waiting = project.make().tick()
    decisions.reject(RunFolder((rejected := project.commit({"n": "4\n"}).tick()).run))
    latest = project.tick()
    assert len(list(project.state.glob("runs/*"))) == 3
    later = time.time() + 3 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    project.tick()
    assert {path.name for path in project.state.glob("runs/*")} == {waiting.run, latest.run}
    assert project.git("show", f"{rejected.branch}:n") == "0"


def test_clean_takes_a_loop_only_when_nothing_depends_on_its_record(project, monkeypatch):
    run = project.make().tick()
    decisions.accept(RunFolder(run.run), apply=False)
    assert [name for name, _ in clean(0)] == [run.run]
    assert (project.loop.standing.accepted, project.loop.standing.today.turns) == (True, 1)
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 7 * 86400)
    assert list(clean(0)) == []
    monkeypatch.setattr(time, "time", lambda: now + 9 * 86400)
    assert list(clean(None)) == list(clean(10 * 86400)) == []
    assert [name for name, _ in clean(0)] == [run.loop] and standing.list_loops(None) == []


def test_clean_keeps_a_guard_that_runs_or_is_latched(project):
    for name in ("old", "latched"):
        with claim_folder(GuardSpec(name=name), []) as folder:
            folder.load_token()
    live_runs.mark_stopped(folder.id)
    with claim_folder(GuardSpec(name="live"), []):
        assert [name for name, _ in clean(0)] == ["guard-old"]
    assert sorted(path.name for path in project.state.glob("guards/*")) == ["guard-latched", "guard-live"]


@pytest.mark.parametrize(("text", "said"), [('{"shearpin-loop": 2}', "upgrade"), ('{"shearp', "damaged")])
def test_a_state_file_that_cannot_be_read_starts_nothing_and_is_left_alone(project, text, said, capsys):
    project.make(spec(QUICK + "confirm = 2")).tick()
    (file := next(project.state.glob("loops/*/state.json"))).write_text(text)
    with pytest.raises(MachineError, match=said):
        project.tick()
    assert standing.list_loops(None) == [] and said in capsys.readouterr().err
    assert (project.turns, file.read_text()) == (0, text)


def test_status_has_the_state_the_ticks_and_the_days_spend(project, capsys):
    agent = f"""{FIX}; echo '{{"cost": 0.25}}' > $SHEARPIN_USAGE"""
    run = project.make(spec(QUICK + "max_cost_per_day = 2.0", agent)).tick()
    standing.show_loop(run.loop, False)
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("IDLE", "not accepted", "1 of 20 turns, $0.25 of $2.00", run.run))
    heading, row = click.unstyle(format_loop_table([project.loop], with_repo=False)).split("\n")
    assert row[heading.index("STATE") :].startswith("idle") and standing.list_loops("/elsewhere") == []
    for flags, names in (([], [run.run]), (["--loops"], [run.run, run.loop])):
        assert [each["run"] for each in project.shearpin("status", "--json", *flags).json] == names


def test_the_crontab_example_is_silent_until_the_spec_changes(project):
    project.make(files={"n": "0\n"}).accepted()
    line = (EXAMPLES / "crontab").read_text().splitlines()[-1].split(maxsplit=5)[5]
    line = line.replace("/home/me/project", str(project.root))
    assert "%" not in line, "cron reads that as a new line"
    assert project.sh(line, project.base) == "" and project.loop.standing.ticks == 2
    project.write({"AGENTS.md": "New rules"})
    assert "AGENTS.md changed" in project.sh(line, project.base)


def test_the_ci_example_rolls_out_with_a_fresh_clone_for_each_job(project):
    need_sandbox()
    steps = yaml.safe_load((EXAMPLES / "github-standing.yml").read_text())["jobs"]["tick"]["steps"]
    (script,) = (step["run"] for step in steps if step.get("name") == "Tick")
    (cached,) = {step["with"]["path"] for step in steps if "cache" in step.get("uses", "")}
    other = upstream(project.make())
    del project.env["SHEARPIN_HOME"]

    def job(action=""):
        project.sh(
            f"rm -rf {project.root} && git clone -q --depth=1 file://{project.base}/hub.git {project.root}",
            project.base,
        )
        return project.sh(f"ACTION={action}; {{ {script} }} 2>&1; echo exit $?")

    assert re.search("no one has accepted.*exit 2", job(), re.S)
    assert re.search("PASSED.*exit 0", job("tick"), re.S)
    assert job("accept").endswith("exit 0")
    other.commit({"n": "0\n"}).git("push", "-q")
    assert re.search("green at.*exit 0", job(), re.S)
    assert project.sh(f"ls {cached}/loops").startswith("loop-")


def test_the_plan_flag_keeps_the_plan_table_of_the_file(project):
    text = "goal = 'Add calc.triple'\ndone = 'pytest -q'\n[plan]\nwrites = ['DESIGN.md', 'accept/']\n"
    project.commit(PYTHON | {"loop.toml": text}).run("true", "--plan", "--max-turns", "1")
    assert "DESIGN.md" in project.prompt(1)


def test_an_agent_that_would_go_around_the_guard_is_refused_before_the_baseline(project, monkeypatch):
    install(project, "gemini", "#!/bin/sh\n")
    monkeypatch.setenv("PATH", project.env["PATH"])
    project.make(
        "goal = 'Fix it'\nagent = 'gemini'\ndone = 'echo >> $OUT/turns; ./check.sh'\n[guard.model]\n"
    )
    with pytest.raises(UsageError, match="only with an API key"):
        project.launch()
    assert (project.turns, list(project.state.glob("runs/*"))) == (0, [])
