"""The model APIs, as far as the guard needs to know them."""

from shearpin.guard.wires.anthropic import Messages
from shearpin.guard.wires.completions import ChatCompletions
from shearpin.guard.wires.gemini import Gemini
from shearpin.guard.wires.responses import Responses
from shearpin.guard.wires.wire import Wire


def wire_for(path: str) -> type[Wire] | None:
    """By the path and not by the provider, since providers serve each other's APIs."""
    return next(
        (wire for wire in (Messages, ChatCompletions, Responses, Gemini) if wire.path.search(path)), None
    )
