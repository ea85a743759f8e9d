"""The logs that Codex keeps of its threads. Nothing else shows its quota, or what a live turn has spent."""

from pathlib import Path

from shearpin.agents.log_follower import LogFollower, find
from shearpin.agents.meter import ModelRequest, UsageMeter, total
from shearpin.agents.protocol import Quota
from shearpin.core.lenient_json import JsonObject
from shearpin.core.usage import Usage

# In the order of `ModelRequest`, but the first bucket includes the next two.
BUCKETS = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")
MAX_THREADS = 256
MAIN_LIMIT = "codex"
"""The id of the limit that a model draws on unless it has one of its own."""


class Rollouts:
    """One thread, and those of its sub-agents, which its totals leave out."""

    def __init__(self, home: Path) -> None:
        self.thread = ""
        self.provider = ""
        self.quota: Quota | None = None
        self.used_credits = False
        self._has_credits = False
        self._has_limit_of_its_own = False
        self._saw_other_limit = False
        self._home = home
        self._main: LogFollower | None = None
        self._model = ""
        self._meter, self._subagent_meter = UsageMeter("openai"), UsageMeter("openai")
        self._later: dict[Path, LogFollower | None] = {}
        """The threads that began after the main one. None for those of another session."""

    def usage(self) -> Usage:
        return total(self._meter.usage(), self._subagent_meter.usage())

    @property
    def may_hide_credits(self) -> bool:
        """Codex records only the last limit that the server sends, which may be another model's."""
        return self.quota is None and self._saw_other_limit and self._has_credits

    def follow(self) -> bool:
        """Read what is new. True if the model has answered since the last call."""
        before = self.usage().tokens
        self._discover()
        for record in self._main.news() if self._main else ():
            self._read_main(record.text("type"), record["payload"])
        for log in filter(None, list(self._later.values())):
            self._read_later(log)
        return self.usage().tokens != before

    def count(self, running_total: JsonObject) -> None:
        self._meter.reach(_request(self._model, running_total))

    def _discover(self) -> None:
        # A folder for each day. Only the last few are searched, as there may be years of them.
        days = find(self._home, "sessions/*/*/*")[-3:] if self.thread else []
        for path in (path for day in days for path in find(day, "rollout-*.jsonl")):
            if path.stem.endswith(self.thread):
                self._main = self._main or LogFollower(path)
            elif self._main and path.name > self._main.path.name and len(self._later) < MAX_THREADS:
                # A name is the time, and then an id that also sorts by time.
                self._later.setdefault(path, LogFollower(path))

    def _read_main(self, kind: str, payload: JsonObject) -> None:
        match kind:
            case "session_meta":
                self.provider = payload.text("model_provider")
            case "turn_context":
                self._model = payload.text("model")
            case "token_usage_record":
                self.count(payload["thread_token_usage"])
            case "event_msg":
                # The same total, only after the tools have run. Older versions write nothing else.
                self.count(payload["info"]["total_token_usage"])
                self._read_limits(payload["rate_limits"])

    def _read_limits(self, limits: JsonObject) -> None:
        """The server reports every limit of the account, also those of models that are not in use."""
        if limits["credits"]:
            self._has_credits = limits["credits"].flag("has_credits") or limits["credits"].flag("unlimited")
        if self._model and limits.text("limit_name").lower() == self._model.lower():
            self._has_limit_of_its_own = True
        elif self._has_limit_of_its_own or limits.text("limit_id") not in ("", MAIN_LIMIT):
            self._saw_other_limit = True
            return
        if quota := _quota(limits, self._has_credits):
            self.quota = quota
            self.used_credits |= quota.overage

    def _read_later(self, log: LogFollower) -> None:
        for record in log.news():
            kind, payload = record.text("type"), record["payload"]
            if kind == "session_meta" and payload.text("session_id") != self.thread:
                self._later[log.path] = None
                return
            # A forked thread may begin with a copy of its parent's records.
            if kind == "token_usage_record" and log.path.stem.endswith(payload.text("thread_id")):
                request = _request(payload.text("model") or self._model, payload["usage"])
                self._subagent_meter.record(payload.text("response_id"), request)


def _request(model: str, usage: JsonObject) -> ModelRequest:
    sent, cache_read, cache_write, output = (usage.count(name) or 0 for name in BUCKETS)
    return ModelRequest(model, max(sent - cache_read - cache_write, 0), cache_read, cache_write, output)


def _quota(limits: JsonObject, has_credits: bool) -> Quota | None:
    windows = (limits["primary"], limits["secondary"])
    # Of two that are full, the later one to reset is the one to wait for.
    fullest = max(windows, key=lambda w: (w.share("used_percent", 100) or 0, w.moment("resets_at") or 0))
    if (used := fullest.share("used_percent", 100)) is None:
        return None
    # It goes on to credits without a word.
    return Quota(used, fullest.moment("resets_at"), overage=used == 1 and has_credits)
