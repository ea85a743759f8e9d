"""The model APIs, as far as the guard needs to know them."""

from shearpin.guard.model_apis.anthropic import AnthropicMessages
from shearpin.guard.model_apis.base import ModelApi
from shearpin.guard.model_apis.gemini import Gemini
from shearpin.guard.model_apis.openai_completions import ChatCompletions
from shearpin.guard.model_apis.openai_responses import Responses


def find_model_api(path: str) -> type[ModelApi] | None:
    """By the path and not by the provider, since providers serve each other's APIs."""
    return next(
        (wire for wire in (AnthropicMessages, ChatCompletions, Responses, Gemini) if wire.path.search(path)),
        None,
    )
