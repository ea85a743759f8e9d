"""This module answers an event from the host, which is the interactive agent that runs the hook.

A stop is either allowed or blocked, which sends the agent back to work. A turn is open from its prompt until the agent
may stop. The command always exits 0 with one JSON object, because a host takes status 2 as a block.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from shearpin.core.errors import ShearpinError, UsageError
from shearpin.hook import history, policy
from shearpin.hook.command_line import HookCall, parse_call
from shearpin.hook.host_event import HostEvent, find_checkout, parse_event, read_input
from shearpin.hook.hosts import HOSTS, HookReply, format_reply
from shearpin.hook.state import HookConversation, HookFolder, HookResult, HookState
from shearpin.system.git.runner import Git, GitError

_SECONDS_UNTIL_ABANDONED = 15 * 60
_MAX_SECONDS_IN_RESERVE = 30
_Deadline = Callable[[], float]
"""A function that returns the time by which the host must be answered.

Working that out means reading the host's settings file, so it is put off until the time is needed.
"""


def main(arguments: list[str]) -> int:
    started = time.time()
    call = parse_call(arguments)
    if call.host not in HOSTS:
        print(
            "An agent runs this command itself. Set that up with `shearpin hook install HOST`.",
            file=sys.stderr,
        )
        return 1
    event = parse_event(read_input(), call.kind)
    try:
        reply = _answer(call, event, started)
    except Exception as error:
        from shearpin.hook.deadline import explain_error

        reply = HookReply()
        # An error at a prompt will happen again at the stop, so the person is told of it only then.
        if event.kind == "stop":
            reply = HookReply(to_person=policy.describe_not_judged(explain_error(error)))
    if reply.to_person and HOSTS[call.host].shows_standard_error:
        print(reply.to_person, file=sys.stderr)
    print(json.dumps(format_reply(HOSTS[call.host], event.kind or call.kind, reply)))
    return 0


def _answer(call: HookCall, event: HostEvent, started: float) -> HookReply:
    root = find_checkout(event, HOSTS[call.host])
    if root is None or event.kind is None or os.environ.get("SHEARPIN_RUN"):
        return HookReply()
    folder = HookFolder(root)
    if not folder.exists():
        # As a plugin of Claude Code, the hook runs in every repository. A home folder that is a repository of
        # dotfiles is not a project.
        if root == Path.home().resolve() or _is_under_a_run():
            return HookReply()
        if folder.path.resolve().is_relative_to(root):
            raise UsageError("Shearpin's state is in this repository; set SHEARPIN_HOME outside it")
    if event.kind == "settings":
        from shearpin.hook.settings_guard import review_change

        return review_change(folder, event)
    find_deadline = partial(_find_deadline, folder, call, event, started)
    if event.kind == "stop":
        return _answer_stop(folder, call, event, started, find_deadline)
    _note_start(folder, call, event, find_deadline)
    return HookReply()


def _is_under_a_run() -> bool:
    """Return whether this process belongs to one of Shearpin's runs, whose agent may have cleared SHEARPIN_RUN.

    Every job of a run descends from the run's keeper process. A command under `shearpin guard` does not count.
    """
    from shearpin.system import home
    from shearpin.system.process import live_runs, process_tree

    runs = [live for live in live_runs.list_live_runs() if home.classify_id(live.run) == "run"]
    keepers = {keeper for live in runs for keeper in live.keepers}
    return bool(keepers and keepers.intersection(process_tree.list_ancestors(os.getpid())))


def _note_start(folder: HookFolder, call: HookCall, event: HostEvent, find_deadline: _Deadline) -> None:
    """Take what has changed since the last turn as the person's work, unless an agent may have done it."""
    # Some hosts submit the reason for a block as a prompt, and start a session again in the middle of a turn.
    if policy.BLOCK_HEADING in event.prompt or event.source == "compact":
        return
    is_agent_at_work = folder.has_open_turn()
    conversation = HookConversation(is_open=True, transcript=event.transcript)
    if event.kind == "prompt":
        folder.save_conversation(event.conversation, conversation)
    if is_agent_at_work:
        return
    with folder.lock(find_deadline):
        state = folder.load()
        if state and _is_unchanged(folder):
            now = history.read_position(folder.root)
            folder.save(state._replace(position=history.accept_position(state.position, now)))
        else:
            from shearpin.hook.deadline import run_until

            run_until(find_deadline(), lambda: _examine(folder, call, is_stop=False))
            state = folder.load()
    if state and event.kind == "prompt":
        folder.save_conversation(event.conversation, conversation._replace(start_tree=state.seen))


def _answer_stop(
    folder: HookFolder, call: HookCall, event: HostEvent, started: float, find_deadline: _Deadline
) -> HookReply:
    if event.was_aborted:
        # The person has stopped the agent. The turn stays open, so its work is judged at the next stop.
        _open_turn(folder, event)
        return HookReply()
    with folder.lock(find_deadline):
        state, conversation = folder.load(), folder.load_conversation(event.conversation)
        result = state.current_result if state else None
        if not state or not result or not _is_result_still_valid(folder, result):
            _open_turn(folder, event)
            state, result = _judge(folder, call, find_deadline())
        reply, next_conversation = policy.decide(
            result,
            conversation,
            state.told,
            is_continuation=event.is_continuation,
            # A host may start the hook twice for one stop. If an answer was recorded after this process
            # started, the other copy has already answered this stop.
            is_duplicate=started < conversation.answered_at <= time.time(),
        )
        if not reply.to_agent:
            folder.save(_end_turn(folder, state, result, conversation))
        next_conversation = next_conversation._replace(
            is_open=next_conversation.is_open or event.has_background_agents,
            answered_at=time.time(),
            transcript=event.transcript,
        )
        _forget_ended_conversations(folder, has_passed=not result.objections)
        folder.save_conversation(event.conversation, next_conversation)
    return reply


def _open_turn(folder: HookFolder, event: HostEvent) -> None:
    conversation = folder.load_conversation(event.conversation)
    folder.save_conversation(event.conversation, conversation._replace(is_open=True))


def _end_turn(
    folder: HookFolder, state: HookState, result: HookResult, conversation: HookConversation
) -> HookState:
    """Return the state to save once the agent may stop. `told` is the refusal that the person has been shown."""
    if result.objections:
        return state._replace(told=result)
    if result.not_judged and result.reference != result.tree:
        return state
    now = history.read_position(folder.root)
    position = history.accept_position(state.position, now, saw_turn_start=bool(conversation.start_tree))
    # The person is told of a warning only once.
    return state._replace(position=position, result=HookResult(result.reference, result.tree), told=None)


def _forget_ended_conversations(folder: HookFolder, *, has_passed: bool) -> None:
    """Drop the conversations that have gone quiet. If the files passed, also drop those that had been
    blocked.

    An interrupted turn would otherwise stay open for ever. Its work has just been judged with the rest of
    the files, so it is safe to forget.
    """
    for path, conversation in folder.list_conversations().items():
        last_activity = path.stat().st_mtime
        with suppress(OSError, ValueError):
            last_activity = max(last_activity, os.path.getmtime(conversation.transcript))
        if time.time() - last_activity > _SECONDS_UNTIL_ABANDONED or (has_passed and conversation.blocks):
            path.unlink()


def _is_result_still_valid(folder: HookFolder, result: HookResult) -> bool:
    if result.is_partial or not _is_unchanged(folder):
        return False
    return not (result.failures and _has_new_environment(folder))


def _has_new_environment(folder: HookFolder) -> bool:
    """Return whether packages or other ignored files have arrived since the last snapshot. They may cure a failure."""
    git = Git.for_private_directory(folder.store, folder.root, folder.index)
    names = git.read_fields("ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard")
    names += filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    paths = [folder.root / name for name in names]
    paths += [packages for path in paths for packages in path.glob("lib/*/site-packages")]
    last_snapshot_time = folder.index.stat().st_mtime
    return any(path.exists() and path.stat().st_mtime > last_snapshot_time for path in paths)


def _is_unchanged(folder: HookFolder) -> bool:
    """Return whether the user's files are those that were last seen. Nothing in the user's `.git` can hide a change."""
    if not folder.index.exists():
        return False
    git = Git.for_private_directory(folder.store, folder.root, folder.index)
    try:
        return not git("ls-files", "--modified", "--others", "--exclude-standard")
    except GitError:
        return False


def _find_deadline(folder: HookFolder, call: HookCall, event: HostEvent, started: float) -> float:
    from shearpin.hook.settings_file import read_timeout

    timeout = read_timeout(folder.root, HOSTS[call.host], event.kind or call.kind)
    # Leave time to end the checks, and allow for the start of this process.
    return started + timeout - min(timeout / 4, _MAX_SECONDS_IN_RESERVE)


def _judge(folder: HookFolder, call: HookCall, deadline: float) -> tuple[HookState, HookResult]:
    from shearpin.hook.deadline import run_until

    try:
        run_until(deadline, lambda: _examine(folder, call, is_stop=True))
    except (ShearpinError, TimeoutError) as error:
        state = folder.load()
        if not (state and state.current_result and state.current_result.is_partial):
            raise
        # The checks gave no result. Keep the findings that were made without running them. After a timeout,
        # mark the result as final for these files, because judging them again would miss the deadline too.
        is_late = isinstance(error, TimeoutError) and _is_unchanged(folder)
        folder.save(
            state._replace(
                result=state.current_result._replace(not_judged=str(error), is_partial=not is_late)
            )
        )
    state = folder.load()
    assert state and state.current_result
    return state, state.current_result


def _examine(folder: HookFolder, call: HookCall, *, is_stop: bool) -> None:
    """Take a snapshot and, at a stop, judge it. The slow imports happen here, in the child process."""
    from shearpin.hook import slow_work

    if is_stop:
        slow_work.examine_stop(folder, call)
    else:
        slow_work.examine_start(folder, call)
