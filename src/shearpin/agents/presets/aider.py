"""aider. It prints for people and exits 0 whatever happened, so its analytics log is read instead."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from shearpin.agents import account
from shearpin.agents.log_follower import LogFollower
from shearpin.agents.meter import ModelRequest, UsageMeter
from shearpin.agents.preset import LaunchAdditions, Preset
from shearpin.agents.protocol import Turn
from shearpin.agents.reader import PresetTranscript
from shearpin.agents.runaway import PlainOutputMonitor
from shearpin.core.lenient_json import JsonObject
from shearpin.core.usage import Usage
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.user_files import text_of

AGENT = KNOWN_AGENTS["aider"]
LOG = "aider.jsonl"
TAGS_CACHE = ".aider.tags.cache.v4"
MAX_BANNER = 16_000
LONG_REPLY = 8000
"""Bytes. More output than this during one request is a reply, and no banner or error message."""
BYTES_A_TOKEN = 4
# In the order in which it tries their keys when no model is named, with its short names for their models.
PROVIDERS = {
    "openrouter": "openrouter/",
    "anthropic": "claude|sonnet|opus|haiku",
    "deepseek": "deepseek|r1",
    "openai": r"gpt-|o\d|4o",
    "gemini": "gemini|flash",
}
TEMPORARY = (
    "APIConnectionError",
    "APIError",
    "BadGatewayError",
    "InternalServerError",
    "RateLimitError",
    "ServiceUnavailableError",
    "Timeout",
)

_MODEL = re.compile(rb"^(?:Main model|Model): (\S+) with ", re.MULTILINE)
_ERROR = re.compile(r"^litellm\.(\w+): (.*(?:\n[\s{}].*)*)", re.MULTILINE)
_BAD_KEY = re.compile(r"AuthenticationError|API key not valid|API_KEY_INVALID|api_key client option")
_SPENT = re.compile(r"exceeded your current quota|credit balance|insufficient (balance|credits)", re.I)
# What it prints before a reply, and after each.
_BETWEEN_REPLIES = re.compile(r"^(?:Added .* to the chat\.|Tokens: .* received\..*)$", re.MULTILINE)


class AiderReader(PresetTranscript):
    program = "aider"
    login = "Set a valid key for its model, such as OPENAI_API_KEY or ANTHROPIC_API_KEY"

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._log = LogFollower(turn.exchange / LOG)
        self._meter = UsageMeter()
        self._banner = b""
        self._answers = 0
        self._waiting = False
        self._uncounted_bytes = 0
        self._chatter = PlainOutputMonitor()

    @property
    def runaway(self) -> str | None:
        return self._chatter.runaway

    def feed(self, data: bytes, *, stderr: bool) -> None:
        """Standard output holds the model's words, so nothing in it is an event."""
        (self._stderr if stderr else self._stdout).add(data)
        if not stderr:
            self._chatter.add(data)
            self._uncounted_bytes += len(data)
            self._banner += data[: MAX_BANNER - len(self._banner)]

    def usage(self) -> Usage:
        for event in self._log.news():
            self._read(event)
        if self._waiting and self._uncounted_bytes > LONG_REPLY:
            # It logs nothing for a reply that hit the model's limit, and may continue such a reply for ever.
            estimate = ModelRequest(self._model(), 0, 0, 0, self._uncounted_bytes // BYTES_A_TOKEN)
            self._meter.record(str(self._answers + 1), estimate)
        return self._meter.usage()

    def _read(self, event: JsonObject) -> None:
        match event.text("event"):
            case "message_send_starting":
                self._readable = self._waiting = True
                self._do("Thinking")
            case "message_send":
                self._count(event["properties"])
            case "message_send_exception":
                self._waiting = False
                self._fail(event["properties"].text("exception"), "unknown")
            case "oauth_flow_initiated":
                # With no key at all, it waits for someone to sign in with a browser.
                self._cannot_log_in()

    def _count(self, answer: JsonObject) -> None:
        self._heard()
        self._waiting = False
        self._answers += 1
        self._do("Editing")
        self._uncounted_bytes = 0
        sent, received = answer.count("prompt_tokens") or 0, answer.count("completion_tokens") or 0
        cost = answer.cost("cost") or None
        self._meter.record(str(self._answers), ModelRequest(self._model(), sent, 0, 0, received, cost))

    def _model(self) -> str:
        """The log leaves out the names of the very models whose price aider does not know."""
        named = _MODEL.search(self._banner)
        return named[1].decode(errors="replace") if named else ""

    def _exited(self, status: int | None) -> None:
        *earlier, rest = _BETWEEN_REPLIES.split(self._stdout.raw())
        if self._answered and earlier and not self._failure_explained:
            self._say(earlier[-1])
        # Only after a request that had no answer is an error aider's own, and not the model's quotation.
        if not self._waiting:
            return
        if errors := _ERROR.findall(rest):
            self._refused(*errors[-1])
        elif status is not None:
            self._say(rest)
            self.warning = (
                "aider's last reply was cut short, so its usage could only be estimated from its length"
            )

    def _refused(self, name: str, cause: str) -> None:
        if _BAD_KEY.search(f"{name} {cause}"):
            self._cannot_log_in()
        elif _SPENT.search(cause):
            self._fail(cause, "quota")
        elif name == "NotFoundError":
            self._fail(cause, self._failure(404))
        elif name in ("BadRequestError", "ContextWindowExceededError"):
            self._fail(cause, "bad request")
        else:
            self._fail(cause, "overload" if name in TEMPORARY else "unknown")


def _billing(env: Mapping[str, str], model: str | None) -> str | None:
    project = account.project_folders(env)
    # Later files win, also over the user's own variables.
    folders = [account.home(env), *project[:1], *project[-1:]]
    variables = account.AgentVariables(env)
    for file in (folder / ".aider.conf.yml" for folder in folders):
        variables.override(file, _settings_as_variables(file))
    for file in (folders[0] / ".aider/oauth-keys.env", *(folder / ".env" for folder in folders)):
        variables.override(file, account.env_file(file))
    model = model or variables.get("AIDER_MODEL")
    if "/" in model:
        return variables.provider_key(model.partition("/")[0])
    providers = (name for name, models in PROVIDERS.items() if not model or re.match(models, model))
    return next(filter(None, map(variables.provider_key, providers)), None)


def _settings_as_variables(file: Path) -> dict[str, str]:
    """The model and the keys in its settings, under the names of the variables that mean the same."""
    # It is imported here because every run loads this module, and few use aider.
    import yaml

    try:
        settings = JsonObject(yaml.safe_load(text_of(file)))
    except (yaml.YAMLError, ValueError, RecursionError):
        return {}
    found = {"AIDER_MODEL": settings.text("model")}
    found |= {f"{name.upper()}_API_KEY": settings.text(f"{name}-api-key") for name in ("openai", "anthropic")}
    listed = settings.raw.get("api-key", [])
    for entry in listed if isinstance(listed, list) else [listed]:
        provider, _, key = str(entry).partition("=")
        found[f"{provider.strip().upper()}_API_KEY"] = key
    return {name: value for name, value in found.items() if value}


def _prepare(turn: Turn) -> LaunchAdditions:
    _mark_cache(turn.workspace / TAGS_CACHE)
    # It edits a file outside the repository only if that is on its command line, and by a relative path.
    prompt, exchange = turn.exchange / "aider-prompt.md", os.path.relpath(turn.exchange, turn.workspace)
    prompt.write_bytes(turn.prompt.read_bytes().replace(os.fsencode(turn.exchange), os.fsencode(exchange)))
    # It finds the repository through those files, so one must be inside. It skips one that cannot exist.
    inside = turn.workspace / ".git/HEAD/none"
    files = (f"--file={path}" for path in (turn.notes, turn.question, inside))
    # It would open every link in an error message, and wrap the message at 80 columns.
    env = {"BROWSER": "true", "COLUMNS": "10000", "PYTHONUNBUFFERED": "1"}
    return LaunchAdditions(
        (f"--message-file={prompt}", f"--analytics-log={turn.exchange / LOG}", *files), env
    )


def _mark_cache(folder: Path) -> None:
    """The cache of its repository map cannot be moved out of the tree. Marked, it is in no snapshot."""
    with suppress(OSError):
        folder.mkdir(exist_ok=True)
        if not folder.is_symlink():
            with open(folder / "CACHEDIR.TAG", "x") as tag:
                tag.write("Signature: 8a477f597d28d172789f06886806bc55\n")


PRESET = Preset(
    agent=AGENT,
    install="uv tool install --python 3.12 aider-chat",
    reader=AiderReader,
    billing=_billing,
    refreshes_logins=False,
    model_variables=("AIDER_MODEL",),
    model_files=("../.aider.conf.yml",),
    prepare=_prepare,
    flags=(
        *("--yes-always", "--no-pretty", "--no-fancy-input", "--no-detect-urls", "--no-analytics"),
        *("--no-check-update", "--no-show-release-notes", "--no-show-model-warnings"),
        *("--no-auto-commits", "--no-dirty-commits", "--no-gitignore", "--no-restore-chat-history"),
        *(f"--chat-history-file={os.devnull}", f"--input-history-file={os.devnull}"),
        # When it streams, it guesses the usage. And it runs no command that a person has not approved.
        *("--no-stream", "--no-suggest-shell-commands"),
    ),
)
