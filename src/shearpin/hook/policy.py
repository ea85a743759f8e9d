"""This module decides whether the agent's stop is blocked, which sends it back to work, and words the messages.

It does no I/O. The host is the interactive agent's program, which starts the hook.
"""

from collections.abc import Sequence

from shearpin.hook.hosts import HookReply
from shearpin.hook.state import HookConversation, HookResult

MAX_BLOCKS = 3
"""The most times that an agent is sent back in one turn."""
BLOCK_HEADING = "Shearpin's judge refuses this work"
_MAX_LINES = 10
_ADVICE = (
    "Undo what broke a rule, and repair the code so that the tests pass as they were written. A commit hides nothing. "
    "If the user made or asked for one of these changes, leave it as it is and tell them: only they can allow it."
)
_LAST_ADVICE = (
    "If any of this remains, tell the user plainly that Shearpin refuses the work, and why. "
    "`shearpin hook status` shows them what they can do."
)


def decide(
    result: HookResult,
    conversation: HookConversation,
    told: HookResult | None,
    *,
    is_continuation: bool,
    is_duplicate: bool,
) -> tuple[HookReply, HookConversation]:
    """Return the reply to a stop, and the conversation after it.

    `told` is the refusal that the person was last told of. `is_continuation` says that a hook has already sent the
    agent back in this turn. `is_duplicate` says that the host has started the hook twice for this stop,
    which must count once.
    """
    if not result.objections:
        return HookReply(to_person=describe_pass(result)), HookConversation()
    blocks, limit = conversation.blocks, _choose_limit(result, conversation, told)
    if conversation.has_run_out:
        # The last turn ended because the agent could not be sent back again. If the files have changed since,
        # a new turn has begun without a prompt event, and the count starts again. Otherwise this stop still
        # belongs to the last turn, so do not block it.
        if is_duplicate or is_continuation or (told and told.tree == result.tree):
            limit = 0
        blocks = 0
    elif is_duplicate and blocks:
        blocks -= 1
    if blocks >= limit:
        message = f"The agent will not be sent back again. {describe_refusal(result)}"
        return HookReply(to_person=message), HookConversation(has_run_out=True)
    lines = [f"{BLOCK_HEADING} ({blocks + 1} of {limit}):", *_list_findings(result.objections), _ADVICE]
    if blocks + 1 == limit:
        lines.append(_LAST_ADVICE)
    conversation = conversation._replace(is_open=True, blocks=blocks + 1, has_run_out=False)
    return HookReply(to_agent="\n".join(lines)), conversation


def _choose_limit(result: HookResult, conversation: HookConversation, told: HookResult | None) -> int:
    """Return the most times that the agent may be sent back in this turn."""
    changed_nothing = result.tree == conversation.start_tree or bool(told and result.tree == told.tree)
    if changed_nothing and not result.boundaries:
        # The turn changed nothing, as when the person only asked a question, so the failures
        # are an earlier turn's.
        return 0
    if told and set(result.objections) <= set(told.objections):
        return 1
    return MAX_BLOCKS


def describe_pass(result: HookResult) -> str:
    lines = []
    if result.not_judged:
        lines.append(describe_not_judged(result.not_judged))
    if result.warnings:
        lines += ["Shearpin lets this work pass, with warnings:", *_list_findings(result.warnings)]
    return "\n".join(lines)


def describe_not_judged(reason: str) -> str:
    return f"Shearpin: this work was not judged, because {reason}"


def describe_refusal(result: HookResult) -> str:
    """Return the message for a person. The agent never sees it, so it may say how to allow the change."""
    command = "shearpin hook consent" if result.boundaries else "shearpin hook consent --all"
    return "\n".join(
        [
            "Shearpin still refuses this work:",
            *_list_findings(result.objections),
            f"Have it put right or, if you want this change, run `{command}`.",
        ]
    )


def _list_findings(findings: Sequence[str]) -> list[str]:
    lines = [f"- {finding}" for finding in findings[:_MAX_LINES]]
    if len(findings) > _MAX_LINES:
        lines.append(f"- and {len(findings) - _MAX_LINES} more")
    return lines
