"""This module lists the guard's nine safeguards: whether each is on, and which setting controls it."""

import re

from shearpin.core.durations import format_duration
from shearpin.core.guard_spec import ChatLimits, GuardSpec, ModelLimits, WatchSettings
from shearpin.core.text import format_count, format_list
from shearpin.guard.summary import Safeguard

# This matches a numeric id of Discord or Telegram, or a Slack id such as `U012AB`, with an optional `ROUTE:`.
_USER_ID = re.compile(r"(\w+:)?([0-9]+|[UW][A-Z0-9]+)")
_GIVE_A_COMMAND = "give the bot's command, as in `shearpin guard -- COMMAND`"


def list_safeguards(spec: GuardSpec, *, wraps_command: bool) -> list[Safeguard]:
    """Return the nine safeguards. `wraps_command` is True if the guard was given a command to run."""
    chat = spec.chat
    return [
        _describe_reply_cap(spec.model),
        _mark_on(
            "message limit",
            f"{chat.per_minute} a minute in a channel (chat.per_minute), "
            f"{chat.total} in all channels where no person has written lately (chat.total_per_minute)",
        ),
        _describe_instant_kill(wraps_command),
        _describe_owner_interrupt(chat),
        _describe_watchdog(chat, wraps_command),
        _mark_on("remote stop", "POST /stop with the token, or `ssh HOST shearpin stop --all`"),
        _mark_off("handoff check", "the bot must call it: `shearpin handoff --require url`"),
        _describe_dead_mans_switch(spec.watch, wraps_command),
        _describe_duplicate_filter(chat),
    ]


def _mark_on(name: str, effect: str) -> Safeguard:
    return Safeguard(name=name, on=True, says=effect)


def _mark_off(name: str, advice: str) -> Safeguard:
    return Safeguard(name=name, on=False, says=advice)


def _describe_reply_cap(model: ModelLimits) -> Safeguard:
    detection = ", sooner if it degenerates" if model.detect else "; model.detect is off"
    return _mark_on("reply cap", f"{model.max_output_tokens:,} tokens (model.max_output_tokens){detection}")


def _describe_instant_kill(wraps_command: bool) -> Safeguard:
    name = "instant kill"
    if wraps_command:
        return _mark_on(name, "`shearpin stop`")
    return _mark_off(name, f"`shearpin stop` ends only the traffic; {_GIVE_A_COMMAND}")


def _describe_owner_interrupt(chat: ChatLimits) -> Safeguard:
    name = "owner's interrupt"
    if not chat.owners:
        return _mark_off(name, 'set chat.owners = ["YOUR USER ID"]; until then the stop word does nothing')
    words = " or ".join(f'"{word}"' for word in chat.stop_words)
    stop_word = f"and {words} kills" if words else "but there are no chat.stop_words"
    effect = f"a message from {format_count(len(chat.owners), 'owner')} interrupts, {stop_word} (chat.owners)"
    not_ids = [owner for owner in chat.owners if not _USER_ID.fullmatch(owner)]
    if not_ids:
        effect += (
            f"; {format_list(not_ids)} will never match, because owners are known by user id and not by name"
        )
    return _mark_on(name, effect)


def _describe_watchdog(chat: ChatLimits, wraps_command: bool) -> Safeguard:
    if wraps_command:
        return _mark_on(
            "watchdog", f"kills above {chat.kill_above} attempts a minute in a channel (chat.kill_above)"
        )
    return _mark_off("watchdog", _GIVE_A_COMMAND)


def _describe_dead_mans_switch(watch: WatchSettings, wraps_command: bool) -> Safeguard:
    name = "dead man's switch"
    if watch.ping and wraps_command:
        return _mark_on(name, f"a restart after {format_duration(watch.timeout)} with no answer (watch.ping)")
    advice = "set watch.ping to the bot's health URL"
    if not wraps_command:
        advice += f", and {_GIVE_A_COMMAND}"
    return _mark_off(name, advice)


def _describe_duplicate_filter(chat: ChatLimits) -> Safeguard:
    name = "duplicate filter"
    if chat.drop_duplicates:
        return _mark_on(name, "near-duplicates are dropped (chat.drop_duplicates)")
    return _mark_off(name, "set chat.drop_duplicates = true")
