"""This module sends requests to the model, counts what they cost, and explains the server's errors."""

import os
import re
import time
from collections.abc import Sequence

from pydantic_ai import exceptions, models
from pydantic_ai.direct import model_request_sync
from pydantic_ai.messages import ModelMessage, ModelResponse, ThinkingPart
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from shearpin.agents.builtin.job import PROVIDERS, BuiltinSettings, find_key_variable, find_server_url
from shearpin.agents.child_events import EndTurn, emit_event, emit_spend
from shearpin.agents.meter import ModelRequest, UsageMeter
from shearpin.agents.reader import BAD_REQUESTS
from shearpin.core.text import one_line

TIMEOUT = 3600.0
"""The seconds allowed for one request. A local model can be this slow, and `turn_timeout` is the real limit."""
LONG_WAIT = 60.0
"""A rate limit that lasts for more seconds than this counts as a spent quota."""
_SHORTEST_SECRET = 12
"""Shorter keys are not masked. Local servers take keys such as "ollama", which also occur in ordinary text."""


# This matches "tool", "tools" or "function calling", but not inside a model's name such as `llama3-groq-tool-use`.
_MENTIONS_TOOLS = re.compile(r"(?<![\w:/-])(tools?|function.call\w*)(?![a-z:-])", re.I)


class NoTools(Exception):
    """The server refuses tools, or the model will not call them."""


class ContextTooLong(EndTurn):
    """The conversation does not fit the model's context."""


class ModelClient:
    def __init__(self, settings: BuiltinSettings) -> None:
        self.settings = settings
        self._key_variable = find_key_variable(settings, os.environ)
        # The libraries require some key, so a server that needs none gets the word "none".
        self._key = os.environ[self._key_variable].strip() if self._key_variable else "none"
        self._model = _connect(settings, self._key, find_server_url(settings, os.environ))
        self._meter = UsageMeter(settings.provider.removesuffix("-responses"))
        self._answer_count = 0
        self._token_limit = settings.max_output_tokens

    def ask(self, messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition] = ()) -> ModelResponse:
        reply = self._request(messages, tools)
        with_thinking = self.settings.max_output_tokens + self.settings.thinking_tokens
        if self._token_limit < with_thinking and _has_thought(reply):
            # The model thought without being asked, and thinking counts against the request's limit. Raise
            # the limit for the rest of the turn, and ask again if this reply was truncated.
            was_truncated = self.was_truncated(reply)
            self._token_limit = with_thinking
            if was_truncated:
                return self._request(messages, tools)
        return reply

    def _request(self, messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition]) -> ModelResponse:
        if self._answer_count >= self.settings.max_requests:
            raise EndTurn(
                "warning", f"the model was cut off after {self._answer_count} requests (--max-requests)"
            )
        emit_event("doing", "Thinking")
        limits = ModelSettings(max_tokens=self._token_limit, timeout=TIMEOUT)
        if tools and self.settings.provider in ("anthropic", "openrouter"):
            # Ask for prompt caching. The other providers cache without being asked.
            limits["cache"] = True
        offer = models.ModelRequestParameters(function_tools=list(tools))
        try:
            reply = model_request_sync(
                self._model, messages, model_settings=limits, model_request_parameters=offer
            )
        except exceptions.AgentRunError as error:
            if tools and not self._answer_count and _refuses_tools(error):
                raise NoTools(f"the server refuses tools for {self.settings.model}") from None
            raise self._explain_error(error) from None
        self._record_usage(reply)
        if reply.text:
            # The parent process shows the text of a `said` event as the model's message, and checks the text
            # of a `prose` event for endless repetition.
            emit_event("said", self.mask_key(reply.text))
            emit_event("prose", self.mask_key(reply.text))
        return reply

    def was_truncated(self, reply: ModelResponse) -> bool:
        # Check the token count too, because some servers report an ordinary stop when a reply with a tool
        # call hits the cap.
        return reply.finish_reason == "length" or reply.usage.output_tokens >= self._token_limit

    def mask_key(self, text: str) -> str:
        if len(self._key) < _SHORTEST_SECRET:
            return text
        return text.replace(self._key, "[key]")

    def _record_usage(self, reply: ModelResponse) -> None:
        self._answer_count += 1
        used = reply.usage
        uncached_input_tokens = max(used.input_tokens - used.cache_read_tokens - used.cache_write_tokens, 0)
        name = reply.model_name or self.settings.model
        request = ModelRequest(
            name, uncached_input_tokens, used.cache_read_tokens, used.cache_write_tokens, used.output_tokens
        )
        if not request.tokens:
            emit_event("warning", "the server did not say how many tokens a request used")
        self._meter.record(str(self._answer_count), request)
        emit_spend(self._meter.usage())

    def _explain_error(self, error: exceptions.AgentRunError) -> EndTurn:
        provider, name = self.settings.provider, self.settings.model
        cause = f"{provider}:{name}: {one_line(self.mask_key(_read_error_message(error)), 300)}"
        retry_after_seconds = getattr(error, "retry_after", None)
        resets_at = time.time() + retry_after_seconds if retry_after_seconds else None
        # A rejected request is fatal only if the model has not answered yet. An earlier answer proves that
        # the settings work, and a fresh turn may well send a request that is accepted.
        rejection = EndTurn(
            "warning" if self._answer_count else "fatal", f"the request was rejected by {cause}"
        )
        match error:
            case exceptions.ModelAuthenticationError() if not self.settings.sends_key:
                variable = PROVIDERS[provider].url_variable
                remedy = "use openai:NAME and OPENAI_BASE_URL"
                if variable:
                    remedy = f"set {variable} to its address too"
                return EndTurn(
                    "fatal",
                    f"the server in base_url wants a key, and is not {provider}'s. To send it yours, {remedy}",
                )
            case exceptions.ModelAuthenticationError():
                # The server's own words are left out, since they may quote a part of the key.
                advice = "To send a key, name the model as openai:NAME, and set OPENAI_API_KEY"
                if key_name := self._key_variable or next(iter(PROVIDERS[provider].key_variables), None):
                    advice = f"Set a valid {key_name}"
                return EndTurn("fatal", f"{provider} refused the key for {name}. {advice}")
            case exceptions.ModelNotFoundError() if self._answer_count:
                return EndTurn("overload", cause)
            case exceptions.ModelNotFoundError():
                return EndTurn(
                    "unavailable", f"no such model: {cause}. Check --model, and --base-url if you gave one"
                )
            case exceptions.ModelContextWindowExceededError():
                return ContextTooLong(
                    rejection.kind,
                    f"the context is too small for this task: {cause}",
                )
            case exceptions.ModelQuotaExceededError():
                return EndTurn("quota", cause, resets_at)
            case exceptions.ModelRateLimitError() if retry_after_seconds and retry_after_seconds > LONG_WAIT:
                return EndTurn("quota", cause, resets_at)
            case exceptions.ModelRateLimitError():
                return EndTurn("overload", cause, resets_at)
            case exceptions.ModelConnectionError():
                return EndTurn("overload", f"cannot reach the server of {cause}")
            case exceptions.ModelUnavailableError() | exceptions.ModelServerError():
                return EndTurn("overload", cause, resets_at)
            case exceptions.ModelHTTPError() if error.status_code not in BAD_REQUESTS:
                return EndTurn("overload" if self._answer_count else "unavailable", rejection.text)
        return rejection


def _has_thought(reply: ModelResponse) -> bool:
    counted = any(map(reply.usage.details.get, ("reasoning_tokens", "thinking_tokens", "thoughts_tokens")))
    return counted or any(isinstance(part, ThinkingPart) for part in reply.parts)


def _read_error_message(error: exceptions.AgentRunError) -> str:
    body = getattr(error, "body", None)
    while isinstance(body, dict):
        body = body.get("error") or body.get("message")
    if isinstance(body, str) and body:
        return body
    return error.message


def _refuses_tools(error: exceptions.AgentRunError) -> bool:
    # Search the message, because there is no specific status for refusing tools. Ollama and vLLM answer 400,
    # OpenRouter 404 and llama.cpp 500.
    refused = isinstance(error, exceptions.ModelHTTPError) and error.status_code in (400, 404, 422, 500, 501)
    return refused and bool(_MENTIONS_TOOLS.search(_read_error_message(error)))


def _connect(settings: BuiltinSettings, key: str, url: str | None) -> models.Model:
    # Only the library that is needed is imported, because each takes seconds to load.
    name = settings.model
    if settings.provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        # Remove `/v1`, because Anthropic's library adds it.
        origin = url and url.rstrip("/").removesuffix("/v1")
        return AnthropicModel(name, provider=AnthropicProvider(api_key=key, base_url=origin))
    if settings.provider == "google":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel(name, provider=GoogleProvider(api_key=key, base_url=url))
    if settings.provider == "openrouter":
        from pydantic_ai.models.openrouter import OpenRouterModel
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        return OpenRouterModel(name, provider=OpenRouterProvider(api_key=key, base_url=url))
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(api_key=key, base_url=url)
    if settings.provider == "openai-responses" or not url:
        return OpenAIResponsesModel(name, provider=provider)
    # Send the cap as `max_completion_tokens` only to OpenAI's own models, which reject the older
    # `max_tokens`. Not every other server knows the new name.
    profile = OpenAIModelProfile(
        openai_chat_supports_max_completion_tokens=bool(re.match(r"gpt-\d|o\d", name))
    )
    return OpenAIChatModel(name, provider=provider, profile=profile)
