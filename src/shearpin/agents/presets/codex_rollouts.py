"""This module reads rollouts, the logs that Codex keeps of its threads.

Codex's output does not show its quota or what a turn has spent so far. It also leaves out a command that
Codex's sandbox refused immediately. Only the rollouts show these things.
"""

from collections.abc import Callable
from pathlib import Path

from shearpin.agents.log_follower import LogFollower, find_paths
from shearpin.agents.meter import ModelRequest, UsageMeter, sum_usage
from shearpin.agents.protocol import Quota
from shearpin.core.lenient_json import JsonObject
from shearpin.core.usage import Usage

_TOKEN_KEYS = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")
MAX_THREADS = 256
MAIN_LIMIT = "codex"
"""The id of the account's general rate limit. It applies to every model that has no separate limit."""


class Rollouts:
    """Follows the log of one thread and the logs of its sub-agents.

    The sub-agents' logs are needed because the thread's own totals leave out what the sub-agents spend.
    """

    def __init__(self, home: Path, on_tool_output: Callable[[str], None]) -> None:
        self.thread_id = ""
        self.provider = ""
        self.quota: Quota | None = None
        self.used_credits = False
        self._has_credits = False
        self._model_has_separate_limit = False
        self._saw_other_limit = False
        self._home, self._on_tool_output = home, on_tool_output
        self._main: LogFollower | None = None
        self._model = ""
        self._meter, self._subagent_meter = UsageMeter("openai"), UsageMeter("openai")
        self._later_threads: dict[Path, LogFollower | None] = {}
        """The threads that began after the main one. A thread of another session maps to None."""

    def usage(self) -> Usage:
        return sum_usage(self._meter.usage(), self._subagent_meter.usage())

    @property
    def may_hide_credits(self) -> bool:
        """True if the account has paid credits, and the logs do not show whether Codex is spending them.

        Codex records only the last limit that the server sends, which may be another model's.
        """
        return self.quota is None and self._saw_other_limit and self._has_credits

    def read_new_records(self) -> bool:
        """Read the new records in every log. Return True if the model has answered since the last call."""
        before = self.usage().tokens
        self._find_logs()
        if self._main:
            for record in self._main.read_new_records():
                self._read_main(record.text("type"), record["payload"])
        for log in filter(None, list(self._later_threads.values())):
            self._read_later_thread(log)
        return self.usage().tokens != before

    def record_total(self, running_total: JsonObject) -> None:
        self._meter.record_running_total(_make_request(self._model, running_total))

    def _find_logs(self) -> None:
        if not self.thread_id:
            return
        # Codex keeps a folder for each day. Only the last few are searched, as there may be years of them.
        days = find_paths(self._home, "sessions/*/*/*")[-3:]
        for path in (path for day in days for path in find_paths(day, "rollout-*.jsonl")):
            if path.stem.endswith(self.thread_id):
                self._main = self._main or LogFollower(path)
            elif self._main and path.name > self._main.path.name and len(self._later_threads) < MAX_THREADS:
                # A log that began after the main one may be a sub-agent's. File names sort by start time, so
                # compare those.
                self._later_threads.setdefault(path, LogFollower(path))

    def _read_main(self, kind: str, payload: JsonObject) -> None:
        match kind:
            case "session_meta":
                self.provider = payload.text("model_provider")
            case "turn_context":
                self._model = payload.text("model")
            case "token_usage_record":
                self.record_total(payload["thread_token_usage"])
            case "response_item" if payload.text("type") == "function_call_output":
                self._on_tool_output(payload.text("output"))
            case "event_msg":
                # Current versions of Codex repeat the total here, after the tools have run. Read it anyway,
                # because older versions write no `token_usage_record`.
                self.record_total(payload["info"]["total_token_usage"])
                self._read_limits(payload["rate_limits"])

    def _read_limits(self, limits: JsonObject) -> None:
        """Update the quota from the rate limit that applies to the model in use.

        The server reports every limit of the account, so the limits of other models are ignored here.
        """
        if limits["credits"]:
            self._has_credits = limits["credits"].flag("has_credits") or limits["credits"].flag("unlimited")
        if self._model and limits.text("limit_name").lower() == self._model.lower():
            self._model_has_separate_limit = True
        elif self._model_has_separate_limit or limits.text("limit_id") not in ("", MAIN_LIMIT):
            self._saw_other_limit = True
            return
        if quota := _read_quota(limits, self._has_credits):
            self.quota = quota
            self.used_credits |= quota.overage

    def _read_later_thread(self, log: LogFollower) -> None:
        for record in log.read_new_records():
            kind, payload = record.text("type"), record["payload"]
            if kind == "session_meta" and payload.text("session_id") != self.thread_id:
                self._later_threads[log.path] = None
                return
            # Count only this thread's own records, because a forked thread's log may begin with a copy of the
            # parent thread's records.
            if kind == "token_usage_record" and log.path.stem.endswith(payload.text("thread_id")):
                request = _make_request(payload.text("model") or self._model, payload["usage"])
                self._subagent_meter.record(payload.text("response_id"), request)


def _make_request(model: str, usage: JsonObject) -> ModelRequest:
    all_input, cache_read, cache_write, output = (usage.count(key) or 0 for key in _TOKEN_KEYS)
    # Codex's input count includes the cached tokens, which `ModelRequest` counts separately.
    uncached_input = max(all_input - cache_read - cache_write, 0)
    return ModelRequest(model, uncached_input, cache_read, cache_write, output)


def _read_quota(limits: JsonObject, has_credits: bool) -> Quota | None:
    windows = (limits["primary"], limits["secondary"])
    # If both windows are full, wait for the one that resets later.
    fullest = max(
        windows, key=lambda w: (w.fraction("used_percent", 100) or 0, w.timestamp("resets_at") or 0)
    )
    used = fullest.fraction("used_percent", 100)
    if used is None:
        return None
    # If the quota is used up and the account has paid credits, report that credits are being spent
    # (`overage`). Codex spends them without saying so.
    return Quota(used, fullest.timestamp("resets_at"), overage=used == 1 and has_credits)
