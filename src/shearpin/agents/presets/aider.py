"""This is the preset for aider.

aider's output is meant for people, and it exits with 0 whatever happened. So its analytics
log is read instead.
"""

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
from shearpin.system.user_files import read_text_or_empty

AGENT = KNOWN_AGENTS["aider"]
LOG = "aider.jsonl"
TAGS_CACHE = ".aider.tags.cache.v4"
_MAX_BANNER_BYTES = 16_000
"""This much of the start of the output is kept, because the banner that aider prints there names the model.
"""
LONG_REPLY = 8000
"""More bytes of output than this during one request must be a reply, and not a banner or an error message."""
BYTES_PER_TOKEN = 4
# The providers are in the order in which aider tries their keys when no model is named. Each has a pattern
# for aider's short names of its models.
PROVIDERS = {
    "openrouter": "openrouter/",
    "anthropic": "claude|sonnet|opus|haiku",
    "deepseek": "deepseek|r1",
    "openai": r"gpt-|o\d|4o",
    "gemini": "gemini|flash",
}
TEMPORARY_ERRORS = (
    "APIConnectionError",
    "APIError",
    "BadGatewayError",
    "InternalServerError",
    "RateLimitError",
    "ServiceUnavailableError",
    "Timeout",
)

# This captures the model in a line of aider's banner, such as `Main model: gpt-4o with diff edit format`.
_MODEL = re.compile(rb"^(?:Main model|Model): (\S+) with ", re.MULTILINE)
# This captures the class and the message of an error such as `litellm.RateLimitError: ...`, over several lines.
_ERROR = re.compile(r"^litellm\.(\w+): (.*(?:\n[\s{}].*)*)", re.MULTILINE)
_BAD_KEY = re.compile(r"AuthenticationError|API key not valid|API_KEY_INVALID|api_key client option")
_QUOTA_SPENT = re.compile(r"exceeded your current quota|credit balance|insufficient (balance|credits)", re.I)
# aider prints these lines before a reply, and after each reply.
_BETWEEN_REPLIES = re.compile(r"^(?:Added .* to the chat\.|Tokens: .* received\..*)$", re.MULTILINE)


class AiderReader(PresetTranscript):
    program = "aider"
    login_advice = "Set a valid key for its model, such as OPENAI_API_KEY or ANTHROPIC_API_KEY"

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._log = LogFollower(turn.exchange / LOG)
        self._meter = UsageMeter()
        self._banner = b""
        self._answers = 0
        self._is_awaiting_reply = False
        self._uncounted_bytes = 0
        self._output_monitor = PlainOutputMonitor()

    @property
    def runaway(self) -> str | None:
        return self._output_monitor.runaway

    def feed(self, data: bytes, *, stderr: bool) -> None:
        """Take output without parsing it. Standard output holds the model's text, so nothing in it is an event."""
        if stderr:
            self._stderr.add(data)
            return
        self._stdout.add(data)
        self._output_monitor.add(data)
        self._uncounted_bytes += len(data)
        self._banner += data[: _MAX_BANNER_BYTES - len(self._banner)]

    def usage(self) -> Usage:
        for event in self._log.read_new_records():
            self._handle_event(event)
        if self._is_awaiting_reply and self._uncounted_bytes > LONG_REPLY:
            # Estimate the tokens from the output's length. aider logs nothing for a reply that hit the
            # model's limit, and may continue such a reply for ever.
            estimate = ModelRequest(
                self._read_model_name(),
                uncached_input=0,
                cache_read=0,
                cache_write=0,
                output=self._uncounted_bytes // BYTES_PER_TOKEN,
            )
            self._meter.record(str(self._answers + 1), estimate)
        return self._meter.usage()

    def _handle_event(self, event: JsonObject) -> None:
        match event.text("event"):
            case "message_send_starting":
                self._has_seen_event = self._is_awaiting_reply = True
                self._set_activity("Thinking")
            case "message_send":
                self._count_request(event["properties"])
            case "message_send_exception":
                self._is_awaiting_reply = False
                self._note_failure(event["properties"].text("exception"), "unknown")
            case "oauth_flow_initiated":
                # With no key at all, aider waits for someone to sign in with a browser.
                self._note_failed_login()

    def _count_request(self, answer: JsonObject) -> None:
        self._note_answer()
        self._is_awaiting_reply = False
        self._answers += 1
        self._set_activity("Editing")
        self._uncounted_bytes = 0
        sent, received = answer.count("prompt_tokens") or 0, answer.count("completion_tokens") or 0
        # A cost of 0 is treated as unknown, so that the meter estimates it.
        cost = answer.cost("cost") or None
        request = ModelRequest(
            self._read_model_name(),
            uncached_input=sent,
            cache_read=0,
            cache_write=0,
            output=received,
            cost=cost,
        )
        self._meter.record(str(self._answers), request)

    def _read_model_name(self) -> str:
        """Return the model that aider's banner names.

        The log cannot be used for this. It omits a model's name if aider does not know the model's price,
        which is just when Shearpin needs the name to estimate the cost.
        """
        if match := _MODEL.search(self._banner):
            return match[1].decode(errors="replace")
        return ""

    def _handle_exit(self, status: int | None) -> None:
        *earlier, rest = _BETWEEN_REPLIES.split(self._stdout.get_raw_text())
        if self._answered and earlier and not self._failure_explained:
            self._set_last_words(earlier[-1])
        # Believe an error in the output only after a request that got no answer. Otherwise the model may have
        # quoted it.
        if not self._is_awaiting_reply:
            return
        if errors := _ERROR.findall(rest):
            self._handle_error(*errors[-1])
        elif status is not None:
            self._set_last_words(rest)
            self.warning = (
                "aider's last reply was cut short, so its usage could only be estimated from its length"
            )

    def _handle_error(self, name: str, cause: str) -> None:
        if _BAD_KEY.search(f"{name} {cause}"):
            self._note_failed_login()
        elif _QUOTA_SPENT.search(cause):
            self._note_failure(cause, "quota")
        elif name == "NotFoundError":
            self._note_failure(cause, self._classify_status(404))
        elif name in ("BadRequestError", "ContextWindowExceededError"):
            self._note_failure(cause, "bad request")
        elif name in TEMPORARY_ERRORS:
            self._note_failure(cause, "overload")
        else:
            self._note_failure(cause, "unknown")


def _describe_billing(env: Mapping[str, str], model: str | None) -> str | None:
    project = account.list_project_folders(env)
    # Read the home folder, the repository's root and the folder where aider starts. Later files win, also
    # over the user's own variables.
    folders = [account.find_home(env), *project[:1], *project[-1:]]
    variables = account.AgentVariables(env)
    for file in (folder / ".aider.conf.yml" for folder in folders):
        variables.override(file, _read_settings_as_variables(file))
    for file in (folders[0] / ".aider/oauth-keys.env", *(folder / ".env" for folder in folders)):
        variables.override(file, account.read_env_file(file))
    model = model or variables.get("AIDER_MODEL")
    if "/" in model:
        return variables.describe_provider_key(model.partition("/")[0])
    providers = (name for name, models in PROVIDERS.items() if not model or re.match(models, model))
    return next(filter(None, map(variables.describe_provider_key, providers)), None)


def _read_settings_as_variables(file: Path) -> dict[str, str]:
    """Return the model and the keys in an aider settings file, under the names of the equivalent variables."""
    # yaml is imported here because every run loads this module, and few runs use aider.
    import yaml

    try:
        settings = JsonObject(yaml.safe_load(read_text_or_empty(file)))
    except (yaml.YAMLError, ValueError, RecursionError):
        return {}
    variables = {"AIDER_MODEL": settings.text("model")}
    variables |= {
        f"{name.upper()}_API_KEY": settings.text(f"{name}-api-key") for name in ("openai", "anthropic")
    }
    entries = settings.raw.get("api-key", [])
    if not isinstance(entries, list):
        entries = [entries]
    for entry in entries:
        provider, _, key = str(entry).partition("=")
        variables[f"{provider.strip().upper()}_API_KEY"] = key
    return {name: value for name, value in variables.items() if value}


def _prepare(turn: Turn) -> LaunchAdditions:
    _mark_cache(turn.workspace / TAGS_CACHE)
    # Let aider edit the notes, the summary and the question, which are outside the repository. It does that only for a
    # file on its command line, and only by a relative path, so make the prompt's paths relative too.
    prompt, exchange = turn.exchange / "aider-prompt.md", os.path.relpath(turn.exchange, turn.workspace)
    prompt.write_bytes(turn.prompt.read_bytes().replace(os.fsencode(turn.exchange), os.fsencode(exchange)))
    # Add a dummy path inside the repository, because aider finds the repository from the files on its command
    # line. No file can exist at this path, so aider then skips it.
    dummy_path = turn.workspace / ".git/HEAD/none"
    files = (f"--file={path}" for path in (turn.notes, turn.summary, turn.question, dummy_path))
    # Without these variables, aider opens every link in an error message, and wraps the message at 80
    # columns. `true` is the program that does nothing.
    env = {"BROWSER": "true", "COLUMNS": "10000", "PYTHONUNBUFFERED": "1"}
    return LaunchAdditions(
        (f"--message-file={prompt}", f"--analytics-log={turn.exchange / LOG}", *files), env
    )


def _mark_cache(folder: Path) -> None:
    """Tag the cache of aider's repository map so that no snapshot includes it. It cannot be moved out of the tree."""
    with suppress(OSError):
        folder.mkdir(exist_ok=True)
        if not folder.is_symlink():
            with open(folder / "CACHEDIR.TAG", "x") as tag:
                # The Cache Directory Tagging Specification fixes this signature.
                tag.write("Signature: 8a477f597d28d172789f06886806bc55\n")


PRESET = Preset(
    agent=AGENT,
    install="uv tool install --python 3.12 aider-chat",
    reader=AiderReader,
    billing=_describe_billing,
    model_variables=("AIDER_MODEL",),
    # This path is relative to aider's folder, `~/.aider`.
    model_files=("../.aider.conf.yml",),
    prepare=_prepare,
    flags=(
        *("--yes-always", "--no-pretty", "--no-fancy-input", "--no-detect-urls", "--no-analytics"),
        *("--no-check-update", "--no-show-release-notes", "--no-show-model-warnings"),
        *("--no-auto-commits", "--no-dirty-commits", "--no-gitignore", "--no-restore-chat-history"),
        *(f"--chat-history-file={os.devnull}", f"--input-history-file={os.devnull}"),
        # Turn streaming off, because aider only guesses the usage of a streamed reply. Turn suggested
        # commands off, because aider runs none that a person has not approved.
        *("--no-stream", "--no-suggest-shell-commands"),
    ),
)
