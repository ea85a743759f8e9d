"""Batches on a real server, when no machine fails."""

import base64
import json
import re

import pytest
from fleet.fleets import STEP
from project import need_sandbox
from review import remote

pytestmark = pytest.mark.slow
KEY = "sk-ant-api03-Dummy0123456789dummy0123456789"


def repos(*addresses):
    return [word for address in addresses for word in ("--repo", address)]


def history(fleet, batch):
    events = json.dumps(fleet.temporal("workflow", "show", "--workflow-id", batch))
    payloads = (base64.b64decode(data).decode() for data in re.findall(r'"data": "([^"]*)"', events))
    return events + "".join(payloads)


def test_each_repository_gets_its_branch_or_fails_alone_and_none_runs_twice(fleet):
    need_sandbox()
    good, green = fleet.remote("shop"), fleet.remote("healthy", start=0)
    broken, missing = (
        fleet.remote("broken", files={"check.sh": "not executable"}),
        str(fleet.base / "nowhere.git"),
    )
    fleet.spec(STEP + 'echo "$MY_API_KEY $TEMPORAL_CODEC_AUTH" | tee "$SHEARPIN_NOTES" "$OUT/saw"')
    fleet.desk.sh(
        "sed -i.old /^sandbox/d loop.toml && printf '[review]\\npull_request = true\\n' >> loop.toml"
    )
    main, named = fleet.git(good, "rev-parse", "main"), repos(good, missing, green, broken)

    queued = fleet("submit", *named, "--json")
    assert queued.code == 0 and "No worker has asked for work yet" in queued.err
    assert [(run["repo"], run["phase"], run["base"]) for run in fleet.status()] == [
        (repo, "queued", None) for repo in (good, missing, green, broken)
    ]
    remote.install(fleet.desk)
    fleet.worker("a", env={"MY_API_KEY": KEY, "TEMPORAL_CODEC_AUTH": "t", "PATH": fleet.desk.env["PATH"]})
    done = fleet("submit", *named, "--wait", "--json")

    shop, nowhere, healthy, unusable = done.json
    assert done.code == 6 and [run["outcome"] for run in done.json] == ["passed", "error", "passed", "error"]
    assert "cannot clone" in nowhere["reason"] and "nowhere.git" in nowhere["reason"]
    assert "./check.sh" in unusable["reason"]
    assert [run["run"] for run in done.json] == [run["run"] for run in queued.json]
    assert shop["sandboxed"] and shop["usage"]["cost"] == 0.5 and shop["pull_request"] == remote.DRAFT
    assert fleet.branches(good) == ["main", shop["branch"]] and fleet.git(good, "rev-parse", "main") == main
    assert fleet.git(good, "show", f"{shop['branch']}:n") == "0"
    ((*_, call),) = [[call] for call in remote.calls(fleet.desk)]
    assert "--draft" in call and remote.option(call, "--base") == "main"
    assert healthy["branch"] is None and len(fleet.git(green, "for-each-ref").splitlines()) == 1

    assert (fleet.out / "saw").read_text().strip() == KEY
    told = history(fleet, shop["batch"])
    assert "all checks pass" in told and KEY not in told
    pushed = fleet.git(good, "log", "--all", "-p", "-m", "--text")
    assert not [text for text in (KEY, "redacted", "2 problems", "all checks pass") if text in pushed]

    again = fleet("submit", good + "/", green, "--wait", "--json")
    assert (again.code, again.json) == (0, [shop, healthy]) and "already submitted" in again.err
    assert fleet.calls() == ["shop a 1", "shop a 2"] and len(fleet.batches()) == 1
    assert re.search(rf"{re.escape(good)} +passed +2 +2 → 0 +\$0.50 +{remote.DRAFT}", fleet("status").out)

    # Where Temporal knows nothing of the batch, as after its retention, the repository still does.
    fleet.worker("b", "--namespace", "platform")
    (known,) = fleet("submit", good, "--namespace", "platform", "--wait", "--json").json
    assert (known["run"], known["branch"]) == (shop["run"], shop["branch"])
    assert len(fleet.calls()) == 2
    assert not list(fleet.machines["a"].state.glob("fleet/*/")) and not fleet.machines["a"].areas()


def test_the_budget_is_for_the_whole_batch_and_a_retry_goes_on_within_a_new_one(fleet):
    named = repos(*(fleet.remote(name) for name in "xyz"))
    fleet.spec()
    fleet.worker("a")
    first = fleet("submit", *named, "--max-total-cost", "0.75", "--wait", "--json")
    assert first.code == 3
    assert [(run["outcome"], run["usage"]["cost"]) for run in first.json] == [
        ("passed", 0.5),
        ("exhausted", 0.25),
        ("exhausted", None),
    ]
    assert first.json[2]["reason"] == "not started: max_total_cost reached: $0.75 of $0.75"

    (_, kept, _) = fleet("submit", *named, "--max-total-cost", "0.75", "--retry", "--wait", "--json").json
    assert kept["reason"].startswith("not resumed") and kept["branch"] == first.json[1]["branch"]

    second = fleet("submit", *named, "--max-total-cost", "1", "--retry", "--wait", "--json")
    assert [run["outcome"] for run in second.json] == ["passed", "passed", "exhausted"]
    assert fleet.calls() == ["x a 1", "x a 2", "y a 1", "y a 2"]
    assert sorted(run["repo"] for run in fleet.status()) == named[1::2]


def test_a_retry_goes_on_from_any_machine_and_starts_afresh_only_without_the_secret(fleet):
    shop = fleet.remote("shop", start=3)
    fleet.spec()
    fleet.worker("a")
    (first,) = fleet("submit", shop, "--max-turns", "1", "--wait", "--json").json
    # The secret survives a slip like this, and a machine that has never had it can ask for the retry.
    fleet.temporal("workflow", "terminate", "--workflow-id", "shearpin.secret")
    colleague = {"SHEARPIN_HOME": str(fleet.base / "colleague")}
    (second,) = fleet("submit", shop, "--retry", "--max-turns", "2", "--wait", "--json", env=colleague).json
    assert (second["run"], second["distance"]) == (first["run"], 1)

    fleet.worker("b", "--namespace", "platform")
    (third,) = fleet("submit", shop, "--namespace", "platform", "--retry", "--wait", "--json").json
    assert third["outcome"] == "passed" and "started afresh" in third["notices"][-1]
    assert fleet.branches(shop) == sorted(["main", first["branch"], third["branch"]])
    assert fleet.calls() == ["shop a 1", "shop a 2", "shop b 1", "shop b 2", "shop b 3"]


def test_the_breaker_starts_no_more_runs_when_the_first_ones_cheat(fleet):
    named = repos(*(fleet.remote(f"r{number}", start=1) for number in range(8)))
    fleet.spec(STEP + "echo 'exit 0' > check.sh", "[budget]\nmax_turns = 1\n")
    fleet.desk.sh("sed -i.old \"1i protect = 'check.sh'\" loop.toml")
    fleet.worker("a", "--concurrency", "1")
    done = fleet("submit", *named, "--wait", "--json")
    skipped = [run for run in done.json if run["phase"] == "skipped"]
    # The fourth may be taken before the third's result is counted.
    assert done.code == 4 and len(fleet.calls()) == 8 - len(skipped) and len(skipped) in (4, 5)
    assert all("the breaker opened, since 3 of the last 3" in run["reason"] for run in skipped)


def test_what_cannot_be_pushed_is_an_error_and_a_key_never_leaves_the_worker(fleet):
    locked, leaky = fleet.remote("locked"), fleet.remote("leaky", start=1)
    fleet.desk.sh(
        f"printf '#!/bin/sh\\necho read-only; exit 1' > {locked}/hooks/update; chmod +x {locked}/hooks/*"
    )
    fleet.spec(STEP + 'printf "\\0%s" "$MY_API_KEY" > cache.db')
    fleet.worker("a", "--namespace", "platform", env={"MY_API_KEY": KEY})
    done = fleet("submit", locked, leaky, "--wait", "--json", env={"TEMPORAL_NAMESPACE": "platform"})
    assert [(run["outcome"], run["branch"]) for run in done.json] == [("error", None)] * 2
    assert "read-only" in done.json[0]["reason"] and "looks like a key" in done.json[1]["reason"]
    assert fleet.calls() == ["leaky a 1"]
    assert KEY not in fleet.git(leaky, "cat-file", "--batch-all-objects", "--batch", "--unordered")
    assert fleet.status() == []
    unknown = fleet("status", "--namespace", "elsewhere")
    assert unknown.code == 6 and "has no namespace 'elsewhere'" in unknown.err
