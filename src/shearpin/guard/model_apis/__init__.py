"""This package reads and edits the requests and replies of each model API, as far as the guard needs to."""

from shearpin.guard.model_apis.anthropic import AnthropicMessages
from shearpin.guard.model_apis.base import ModelApi
from shearpin.guard.model_apis.gemini import Gemini
from shearpin.guard.model_apis.openai_completions import ChatCompletions
from shearpin.guard.model_apis.openai_responses import Responses


def find_model_api(path: str) -> type[ModelApi] | None:
    """Return the API of a request's path. The provider is no guide, since providers serve each other's APIs."""
    for api in (AnthropicMessages, ChatCompletions, Responses, Gemini):
        if api.path_pattern.search(path):
            return api
    return None
