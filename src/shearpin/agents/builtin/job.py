"""This module reads and checks the built-in agent's provider, model and options, before any turn starts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import PositiveInt

from shearpin.core.durations import parse_duration
from shearpin.core.errors import MachineError, UsageError
from shearpin.core.record import Record
from shearpin.core.spec import AgentSpec
from shearpin.core.text import one_line
from shearpin.guard.routes import MODELS


@dataclass(frozen=True)
class ModelProvider:
    key_variables: tuple[str, ...] = ()
    """The variables that may hold the provider's API key."""
    url_variable: str = ""
    default_url: str | None = None
    guarded_by: str = "OPENAI_BASE_URL"
    """The base-URL variable through which the guard, Shearpin's proxy, takes this provider's traffic."""
    provider_url: str = ""
    """The provider's server. If this is empty, it is the server that `guarded_by` usually stands for."""


PROVIDERS = {
    "anthropic": ModelProvider(("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL", guarded_by="ANTHROPIC_BASE_URL"),
    "openai": ModelProvider(("OPENAI_API_KEY",), "OPENAI_BASE_URL"),
    "openai-responses": ModelProvider(("OPENAI_API_KEY",), "OPENAI_BASE_URL"),
    "google": ModelProvider(
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"), "GOOGLE_GEMINI_BASE_URL", guarded_by="GOOGLE_GEMINI_BASE_URL"
    ),
    "openrouter": ModelProvider(("OPENROUTER_API_KEY",), provider_url="https://openrouter.ai/api/v1"),
    "ollama": ModelProvider((), "OLLAMA_BASE_URL", "http://127.0.0.1:11434/v1"),
}
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_OPTIONS = {
    "--edits": "auto|tools|fences",
    "--max-output-tokens": "N",
    "--max-requests": "N",
    "--command-timeout": "TIME",
}


class BuiltinSettings(Record):
    provider: str
    model: str
    base_url: str | None = None
    sends_key: bool = True
    """True if the provider's key is meant for this server, and so may be sent to it."""
    edits: Literal["auto", "tools", "fences"] = "auto"
    """How the model changes files: by calling tools, or by writing whole files in code fences.

    `auto` tries tools first.
    """
    max_output_tokens: PositiveInt = 4000
    thinking_tokens: int = 16_000
    """The tokens allowed on top of `max_output_tokens` for a model that thinks.

    This is 0 if the user has given `--max-output-tokens`.
    """
    max_requests: PositiveInt = 60
    command_timeout: float = 300.0
    """The seconds for which one of the model's commands may run."""


class BuiltinJob(Record):
    """What the built-in agent's child process needs for one turn."""

    settings: BuiltinSettings
    workspace: Path
    exchange: Path
    """The folder outside the project through which the prompt and the notes pass."""


def read_settings(spec: AgentSpec, env: Mapping[str, str]) -> BuiltinSettings:
    provider, _, model = (spec.model or "").partition(":")
    if provider not in PROVIDERS or not model:
        given = f', not "{one_line(spec.model)}"' if spec.model else ""
        raise UsageError(
            f"the built-in agent needs --model PROVIDER:NAME, as in anthropic:claude-sonnet-4-5{given}. "
            f"The providers are {', '.join(PROVIDERS)}; for any other server, use openai:NAME with --base-url"
        )
    if spec.base_url and not re.match(r"https?://[^/\s]", spec.base_url):
        raise UsageError("base_url must be an http or https address, as in http://127.0.0.1:11434/v1")
    settings = BuiltinSettings(
        provider=provider,
        model=model,
        base_url=spec.base_url,
        sends_key=_may_send_key(spec.base_url, provider, env),
    )
    for name, value in _split_options(spec.args):
        settings = _apply_option(settings, name, value)
        if name == "--max-output-tokens":
            settings = settings.model_copy(update={"thinking_tokens": 0})
    if not find_key_variable(settings, env) and not find_server_url(settings, env):
        raise MachineError(
            f"the built-in agent has no key for {provider}. Set {PROVIDERS[provider].key_variables[0]}, "
            "or name a local server with --base-url"
        )
    return settings


def find_key_variable(settings: BuiltinSettings, env: Mapping[str, str]) -> str | None:
    """Return the variable that holds the key to send, or None if no key will be sent."""
    if not settings.sends_key:
        return None
    return next(filter(env.get, PROVIDERS[settings.provider].key_variables), None)


def _may_send_key(base_url: str | None, name: str, env: Mapping[str, str]) -> bool:
    """Return whether the provider's key may be sent to `base_url`.

    A key may go to its provider, to the server in the provider's URL variable, or to a proxy on the loopback address.
    """
    if base_url is None:
        return True
    provider = PROVIDERS[name]
    provider_url = find_provider_url(provider)
    return _parse_host(base_url) in (
        *_LOOPBACK,
        _parse_host(provider_url),
        _parse_host(env.get(provider.url_variable) or provider_url),
    )


def find_provider_url(provider: ModelProvider) -> str:
    return provider.provider_url or next(
        route.origin for route in MODELS.values() if provider.guarded_by in route.variables
    )


def _parse_host(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        raise UsageError("the model's server must be an address such as http://127.0.0.1:11434/v1") from None


def find_server_url(settings: BuiltinSettings, env: Mapping[str, str]) -> str | None:
    """Return the address of the model's server, or None for the provider's own."""
    provider = PROVIDERS[settings.provider]
    return settings.base_url or env.get(provider.url_variable) or provider.default_url


def _split_options(args: tuple[str, ...]) -> list[tuple[str, str]]:
    """Pair each option with its value, from `--name=value` or `--name value`. A missing last value is empty."""
    words = [word for arg in args for word in arg.split("=", 1)]
    return list(zip(words[::2], [*words[1::2], ""], strict=False))


def _apply_option(settings: BuiltinSettings, name: str, text: str) -> BuiltinSettings:
    if name not in _OPTIONS:
        known = ", ".join(f"{option}={kind}" for option, kind in _OPTIONS.items())
        raise UsageError(f'the built-in agent has no option "{one_line(name)}". It takes {known}')
    try:
        value = parse_duration(text) if _OPTIONS[name] == "TIME" else text
        field_name = name.removeprefix("--").replace("-", "_")
        return BuiltinSettings.model_validate(settings.model_dump() | {field_name: value})
    except ValueError:
        raise UsageError(
            f'the built-in agent takes {name}={_OPTIONS[name]}, not "{one_line(text)}"'
        ) from None
