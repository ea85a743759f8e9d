"""Which of the limits that Claude Code and Codex report is the quota of the plan in use."""

import pytest
from agents.replay import load_recording, make_reader, play
from agents.test_billing import CODEX_PLAN, log_in

from shearpin.agents.protocol import Quota

SOON, NEXT_WEEK, NEXT_MONTH = 2_000_000_000, 2_000_400_000, 2_002_000_000
LOW = {
    "five_hour": {"utilization": 0.05, "resetsAt": SOON},
    "seven_day": {"utilization": 0.1, "resetsAt": NEXT_WEEK},
}
FULL = {"utilization": 1, "resetsAt": SOON}
SPENT_CREDITS = {"rateLimitType": "overage", "utilization": 1, "resetsAt": NEXT_MONTH}


def claude(folder, *reports):
    events = [{"type": "system", "subtype": "init", "apiKeySource": "none", "model": "claude-sonnet-4-5"}]
    events += [{"type": "rate_limit_event", "rate_limit_info": report} for report in reports]
    return play(make_reader("claude", folder), [{"out": event} for event in events], folder)


@pytest.mark.parametrize("flag", ["isUsingOverage", "overageInUse"])
def test_either_of_claudes_flags_means_that_credits_are_spent(flag, tmp_path):
    on_credits = {"status": "allowed", "isUsingOverage": False, flag: True}
    assert claude(tmp_path, on_credits).quota.overage
    back_on_plan = claude(tmp_path, on_credits, {"status": "allowed"})
    assert (back_on_plan.quota.overage, back_on_plan.usage().subscription) == (False, False)


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ({"status": "allowed_warning", **SPENT_CREDITS, "unifiedWindows": LOW}, Quota(0.1, NEXT_WEEK)),
        ({"status": "allowed_warning", **SPENT_CREDITS}, Quota()),
        (
            {"status": "rejected", **SPENT_CREDITS, "unifiedWindows": LOW | {"five_hour": FULL}},
            Quota(1, SOON),
        ),
        (
            {"unifiedWindows": LOW | {"overage": FULL, "seven_day_overage_included": FULL}},
            Quota(0.1, NEXT_WEEK),
        ),
        ({"unifiedWindows": LOW | {"seven_day_opus": FULL}}, Quota(0.1, NEXT_WEEK)),
        ({"unifiedWindows": LOW | {"seven_day_sonnet": FULL}}, Quota(1, SOON)),
        (
            {"rateLimitType": "seven_day_opus", "unifiedWindows": LOW | {"seven_day_opus": FULL}},
            Quota(1, SOON),
        ),
    ],
)
def test_credits_and_other_models_windows_are_not_claudes_quota(report, expected, tmp_path):
    transcript = claude(tmp_path, report)
    assert (transcript.quota, transcript.usage().subscription) == (expected, True)


def limit(identifier, used, name=None, credits=None):
    window = {"used_percent": used, "resets_at": SOON}
    return {"limit_id": identifier, "limit_name": name, "primary": window, "credits": credits}


def codex(folder, *limits):
    log_in(folder / "home", CODEX_PLAN)
    entries = load_recording("codex", "quota", folder)
    (recorded,) = (entry for entry in entries if "rate_limits" in str(entry))
    entries.remove(recorded)
    for each in limits:
        payload = recorded["line"]["payload"] | {"rate_limits": each}
        entries.append({"file": recorded["file"], "line": {"type": "event_msg", "payload": payload}})
    transcript = play(make_reader("codex", folder), entries, folder)
    transcript.finish(0)
    return transcript


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ([limit("codex", 97), limit("codex_other", 0, "GPT-Spark")], Quota(0.97, SOON)),
        ([limit("codex_other", 100), limit(None, 20)], Quota(0.2, SOON)),
        ([limit("codex_other", 30, "GPT-5.5"), limit("codex", 97)], Quota(0.3, SOON)),
        ([limit("codex_other", 0, "GPT-Spark")], None),
        ([limit("codex", 99, credits={"has_credits": True}), limit("codex", 100)], Quota(1, SOON, True)),
    ],
)
def test_codexs_quota_is_the_limit_that_its_model_draws_on(limits, expected, tmp_path):
    assert codex(tmp_path, *limits).quota == expected


@pytest.mark.parametrize("has_credits", [False, True])
def test_codexs_spend_counts_as_billed_when_it_may_be_on_credits_unseen(has_credits, tmp_path):
    transcript = codex(tmp_path, limit("codex_other", 0, "GPT-Spark", {"has_credits": has_credits}))
    assert (transcript.usage().subscription, bool(transcript.warning)) == (not has_credits, has_credits)
